"""Whether SAC learns as well in bf16 as in fp32, on HalfCheetah. Without bf16 in hardware, torch emulates it.

python benchmarks/precision.py [fp32] [bf16] [--seeds 0 1 2 3 4] [--jobs 2]
"""

import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import EPISODES, ding, evaluate, machine, overrides, score_cells, trial_options

TASK = ["-c", "dizoo/mujoco/sac_config.py", "-e", "halfcheetah"]
KEYS = {
    "max_env_step": 50_000,
    "threads": 1,
    "env.n_evaluator_episode": 5,
    "policy.random_collect_size": 5000,
    "policy.learn.learning_rate": 1e-3,
    "policy.learn.batch_size": 128,
}
PRECISIONS, SEEDS = ("fp32", "bf16"), (0, 1, 2, 3, 4)


def measure(precision: str, seed: int, folder: Path) -> float:
    run = folder / precision / f"seed{seed}"
    ding(*TASK, "-s", seed, "--exp-name", run, *overrides(KEYS | {"policy.learn.precision": precision}))
    return evaluate(run, EPISODES)["return_mean"]


def main() -> None:
    options = trial_options(__doc__, SEEDS)
    chosen = [precision for precision in PRECISIONS if options.names == [""] or precision in options.names]
    print(f"{machine()}\n\n| Precision | Each seed | Mean | Standard error |\n|---|---|---|---|")
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = {name: [pool.submit(measure, name, seed, options.runs) for seed in options.seeds] for name in chosen}
        for precision, futures in jobs.items():
            scores = [future.result() for future in futures]
            error = f"{statistics.stdev(scores) / len(scores) ** 0.5:.0f}" if len(scores) > 1 else ""
            print(f"| {precision} | {score_cells(scores)} | {error} |", flush=True)


if __name__ == "__main__":
    main()
