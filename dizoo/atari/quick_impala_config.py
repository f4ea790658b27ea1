"""One recipe for any game on a CPU, in under an hour: IMPALA with replay, on small frames. `-e GAME` picks the game."""

STEPS = 2_500_000

main_config = dict(
    max_env_step=STEPS,
    log_env_steps=20_000,
    env=dict(
        type="atari",
        env_id="Breakout",
        frame_size=42,
        terminal_on_life_loss=True,
        collector_env_num=16,
        evaluator_env_num=8,
        n_evaluator_episode=8,
    ),
    policy=dict(
        type="impala",
        discount_factor=0.97,  # a short horizon has less noise, which matters most in a short run
        unroll_len=10,
        random_collect_size=2_000,
        model=dict(
            encoder="small", strip_pooling=[2], image_feature_size=128, pixel_centering=True, image_layer_norm=True
        ),
        collect=dict(n_sample=16),
        learn=dict(
            batch_size=16,
            update_per_collect=3,
            optimizer="muon",
            learning_rate=dict(start=9e-4, end=5e-5, decay=STEPS),
            lambda_=0.85,
            upgo_weight=0.5,
            adv_norm=True,
            value_weight=4.0,
            entropy_weight=dict(start=0.02, end=0.005, decay=STEPS),
        ),
        eval=dict(evaluator=dict(eval_env_steps=250_000, deterministic=False)),
        other=dict(replay_buffer=dict(replay_buffer_size=1024)),
    ),
)
