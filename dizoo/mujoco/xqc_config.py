"""XQC for MuJoCo's tasks on a CPU, tuned for 50,000 steps of HalfCheetah. `-e TASK` picks the task."""

main_config = dict(
    max_env_step=100_000,
    env=dict(env_id="HalfCheetah-v5", collector_env_num=1, n_evaluator_episode=5),
    policy=dict(
        type="xqc",
        random_collect_size=2500,
        learn=dict(batch_size=128, learning_rate=dict(start=1e-3, end=2e-4, decay=50_000), target_theta=0.01),
        eval=dict(evaluator=dict(eval_env_steps=5000)),
        other=dict(replay_buffer=dict(replay_buffer_size=100_000)),
    ),
)
