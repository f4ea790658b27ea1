"""The main command on seeds 0 to 4: when it stops, and what its best checkpoint scores on 20 fresh episodes.

python benchmarks/pong.py [--curve docs/pong.png]
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from common import DING, ROOT, evaluate, machine, metrics, result
from matplotlib.figure import Figure

SEEDS = (0, 1, 2, 3, 4)


def draw(runs: list[Path], file: Path) -> None:
    figure = Figure(figsize=(7, 3.2), layout="constrained")
    axes = figure.subplots()
    for seed, run in zip(SEEDS, runs):
        lines = metrics(run)
        played = [line for line in lines if "collect/return_mean" in line]
        episodes = np.array([line["collect/episodes"] for line in played])
        totals = episodes * [line["collect/return_mean"] for line in played]
        smooth = [np.convolve(values, np.ones(3))[: len(played)] for values in (totals, episodes)]
        (curve,) = axes.plot([line["env_step"] / 1000 for line in played], smooth[0] / smooth[1], label=f"seed {seed}")
        scored = [(line["env_step"] / 1000, line["eval/return_mean"]) for line in lines if "eval/return_mean" in line]
        axes.scatter(*zip(*scored), color=curve.get_color(), s=22)
    axes.axhline(18, color="grey", linewidth=0.8, linestyle=":")
    axes.set(xlabel="thousands of env steps", ylabel="score", ylim=(-22, 22))
    axes.set_title("Pong: training games (lines) and evaluations (dots)", loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(file, dpi=130)


def train_watching_memory(seed: int, run: Path) -> list[float]:
    """The resident megabytes of the main command, ten times a second."""
    command = [*DING, "-m", "serial", "-c", "dizoo/atari/impala_config.py", "-s", str(seed), "--exp-name", run]
    process, memory = psutil.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL), []
    while process.poll() is None:
        memory.append(process.memory_info().rss / 1e6)
        time.sleep(0.1)
    return memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curve", type=Path, help="where to draw the learning curves")
    parser.add_argument("--runs", type=Path, help="where to keep the runs")
    options = parser.parse_args()
    folder = options.runs or Path(tempfile.mkdtemp(prefix="ding-pong-"))
    print(f"{machine()}\n\n| Seed | Stopped by | Env steps | Wall time | Of which evaluation | Score | Peak memory |")
    print("|" + "---|" * 7, flush=True)
    runs, steps, times = [folder / f"seed{seed}" for seed in SEEDS], [], []
    for seed, run in zip(SEEDS, runs):
        start = time.monotonic()
        memory = train_watching_memory(seed, run)
        seconds, end = time.monotonic() - start, result(run)
        steps.append(end["env_step"])
        times.append(seconds)
        evaluating = sum(line.get("seconds/evaluation", 0) for line in metrics(run)) / seconds
        print(
            f"| {seed} | {end['stop_reason']} | {end['env_step']:,} | {seconds:.0f} s | {evaluating:.0%} "
            f"| {evaluate(run, 20)['return_mean']:.1f} | {max(memory):.0f} MB |",
            flush=True,
        )
    print(f"\nThe medians are {np.median(steps):,.0f} env steps and {np.median(times):.0f} s.")
    if options.curve:
        draw(runs, options.curve)


if __name__ == "__main__":
    main()
