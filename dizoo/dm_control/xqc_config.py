"""XQC for dm_control's tasks on a CPU, as tuned on MuJoCo's HalfCheetah. `-e DOMAIN_TASK` picks the task.

Each action is held for 2 steps, so an episode has 500 env steps, and the budget is 100,000 of the simulator's.
"""

from ding.config.files import merge
from dizoo.mujoco.xqc_config import main_config as mujoco

main_config = merge(
    mujoco, dict(max_env_step=50_000, env=dict(type="dm_control", env_id="walker-run", action_repeat=2))
)
