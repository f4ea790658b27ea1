"""The quick recipe for one network on eight games, on a CPU. Its score is the human-normalised mean."""

from ding.config.files import merge
from dizoo.atari.impala_multitask_config import GAMES
from dizoo.atari.quick_impala_config import main_config as quick

STEPS = 5_000_000

main_config = merge(
    quick,
    dict(
        exp_name="runs/atari_quick_multitask_impala",
        max_env_step=STEPS,
        env=dict(
            env_id=GAMES,
            collector_env_num=8 * len(GAMES),
            evaluator_env_num=len(GAMES),
            n_evaluator_episode=2 * len(GAMES),
        ),
        policy=dict(
            random_collect_size=1_000 * len(GAMES),
            model=dict(image_feature_size=192, backgrounds=len(GAMES)),
            # A batch has 8 sequences of each game. With 2, noise makes the policy settle before it has learned.
            collect=dict(n_sample=8 * len(GAMES)),
            learn=dict(
                batch_size=8 * len(GAMES),
                learning_rate=dict(start=1e-3, end=5e-5, decay=STEPS),
                entropy_weight=dict(start=0.03, end=0.01, decay=STEPS),
            ),
            eval=dict(evaluator=dict(eval_env_steps=1_000_000)),
            other=dict(replay_buffer=dict(replay_buffer_size=4096)),
        ),
    ),
)
