"""The quick recipe for one network on eight games, on a CPU. Its score is the human-normalised mean."""

from ding.config.files import merge
from dizoo.atari.impala_multitask_config import GAMES
from dizoo.atari.quick_impala_config import main_config as quick

main_config = merge(
    quick,
    dict(
        exp_name="runs/atari_quick_multitask_impala",
        env=dict(env_id=GAMES, evaluator_env_num=len(GAMES), n_evaluator_episode=2 * len(GAMES)),
        policy=dict(model=dict(image_feature_size=192), eval=dict(evaluator=dict(eval_env_steps=500_000))),
    ),
)
