"""IMPALA learns Pong in minutes on a laptop's CPU: small frames with the background taken out, and replay."""

from easydict import EasyDict

main_config = EasyDict(
    exp_name="runs/pong_impala",
    max_env_step=1_000_000,
    log_env_steps=5_000,
    env=dict(
        env_id="PongNoFrameskip-v4",
        frame_size=42,
        crop_rows=[34, 194],  # the court: each new score would otherwise look like a new game
        collector_env_num=16,
        evaluator_env_num=8,
        n_evaluator_episode=8,
        stop_value=19,
    ),
    policy=dict(
        unroll_len=10,
        random_collect_size=2_000,
        model=dict(
            encoder="small", strip_pooling=[1, 2], image_feature_size=128, pixel_centering=True, image_layer_norm=True
        ),
        collect=dict(n_sample=16),
        learn=dict(
            batch_size=16,
            update_per_collect=4,
            optimizer="muon",
            learning_rate=dict(type="linear", start=1.4e-3, end=4e-4, decay=300_000),
            lambda_=0.9,
            upgo_weight=0.5,
            adv_norm=True,
            value_weight=4.0,  # the critic teaches the encoder while the policy gradient is still mostly noise
            # A winning shot has to be exact, so the entropy bonus fades.
            entropy_weight=dict(type="linear", start=0.02, end=0.002, decay=200_000),
        ),
        eval=dict(evaluator=dict(eval_env_steps=40_000, start_return=14)),
        other=dict(replay_buffer=dict(replay_buffer_size=4096)),
    ),
)
create_config = EasyDict(env=dict(type="atari"), policy=dict(type="impala"))
