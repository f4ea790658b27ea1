# What docs/scoreboard.md says besides the records in scores.jsonl.

# By config, and then by env. The page names the sources.
published:
  atari/quick_impala:
    Boxing: MR.Q, 95 at 1M steps
    Breakout: MR.Q, 26 at 1M steps
  box2d/bipedalwalker_sac:
    BipedalWalker-v3: RL Zoo, 298 at 500k steps
  box2d/lunarlander_dqn:
    LunarLander-v3: RL Zoo, 154 at 100k steps
  classic_control/mountaincar_dqn:
    MountainCar-v0: RL Zoo, -101 at 120k steps
  classic_control/mountaincarcontinuous_sac:
    MountainCarContinuous-v0: RL Zoo, 95 at 50k steps
  dm_control/xqc:
    walker-run: XQC at full size, 661
  minatar/pqn:
    breakout: DQN, about 10 at 5M steps
    space_invaders: DQN, about 44 at 5M steps
  mujoco/sac:
    HalfCheetah-v5: SAC, 4,212 at 50k steps
  mujoco/tqc:
    HalfCheetah-v5: SAC, 4,212 at 50k steps
  mujoco/xqc:
    HalfCheetah-v5: XQC at full size, 6,754 at 50k steps

# For the configs with no record. Each goes under the first remark that has a pattern for it.
remarks:
  "These have scores in [Benchmarks](benchmarks.md).":
    - atari/impala
    - atari/pong_rainbow
    - bitflip/*
    - box2d/lunarlander_ppo
    - bsuite/memory_len_r2d2
    - classic_control/acrobot_*
    - classic_control/cartpole_*
    - classic_control/pendulum_*
    - connect_four/*
    - dm_control/sac
    - gobigger/*
    - gym_hybrid/*
    - gym_soccer/*
    - image_classification/digits_bc
    - matrix_games/*
    - minatar/ppo
    - minigrid/*
    - mpe/*
    - mujoco/hopper_ppo
    - overcooked/*
    - popgym/*
    - slime_volley/*
  "These need your own data, and have only been checked to start well.":
    - atari/dqfd
    - atari/r2d3
    - d4rl/*
    - image_classification/imagenet_bc
    - mujoco/gail_ppo
  "These have a paper's settings, and need a GPU or days on a CPU. They have only been checked to start well.":
    - atari/[!q]*
    - atari/qrdqn
    - mujoco/*mbpo
    - mujoco/xqc_paper
    - procgen/*
  "These are only tested to train for a few updates.":
    - "*"
