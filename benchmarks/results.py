"""The board on 100 long runs, the intervals' coverage, and a search that starts from a bad learning rate.

    python benchmarks/results.py [board] [intervals] [tune]

The board's runs take 6 GB of disk, and it needs Chromium.
"""

import json
import shutil
import sys
import time
from pathlib import Path

from common import EPISODES, ROOT, ding, evaluate, metrics, overrides, score_cells, trial_options

from ding.report.board.app import create_app

sys.path.append(str(ROOT))
from tests.report.browser import chromium, served
from tests.report.test_statistics import DISTRIBUTIONS, coverage

RUNS, LINES = 100, 100_000


def time_opening(folder: Path, case: str) -> None:
    with served(folder) as address, chromium() as browser:
        page, start = browser.new_page(), time.monotonic()
        page.goto(address)
        page.locator("#runs .run").nth(RUNS - 1).wait_for()
        listed = time.monotonic() - start
        page.locator(".line").first.wait_for(state="attached")
        drawn = time.monotonic() - start
        print(f"{case}, the list of {RUNS} runs opens in {listed:.2f} s, and a run's curves in {drawn:.2f} s")


def board(folder: Path) -> None:
    ding("-e", "CartPole-v1", "-p", "ppo", "--env-step", 3000, "--exp-name", first := folder / "run0")
    line, *_, metrics_at_end = metrics(first)
    lines = [json.dumps(line | {"env_step": 100 * at, "seconds": at}) + "\n" for at in range(LINES + 10)]
    (first / "metrics.jsonl").write_text("".join(lines[:LINES]))
    for number in range(1, RUNS):
        shutil.copytree(first, folder / f"run{number}")
    time_opening(folder, "with no evaluation")  # the worst case: each whole file is searched for one
    evaluation = metrics_at_end | {"env_step": 100 * (LINES - 1), "seconds": LINES - 1}
    for run in folder.iterdir():
        with (run / "metrics.jsonl").open("a") as file:
            file.write(json.dumps(evaluation) + "\n")
    time_opening(folder, "with a recent evaluation")
    client = create_app(folder).test_client()
    client.get("/api/curves?run=run0")
    with (first / "metrics.jsonl").open("a") as file:
        file.write("".join(lines[LINES:]))
    start = time.monotonic()
    client.get("/api/curves?run=run0")
    print(f"ten more lines of {len(line)} keys refresh them in {time.monotonic() - start:.2f} s")
    shutil.rmtree(folder)


def intervals(folder: Path) -> None:
    for name, distribution in DISTRIBUTIONS.items():
        print(f"| {name} | {' | '.join(f'{coverage(distribution, count):.1%}' for count in (3, 5, 10, 30))} |")


def tune(folder: Path) -> None:
    bad = ["-e", "CartPole-v1", "-p", "ppo", "--env-step", 15_000, *overrides({"policy.learn.learning_rate": 1e-7})]
    print(ding("-m", "tune", *bad, "--trials", 16, "--exp-name", folder / "search"))
    seeds = "-s", 0, "-s", 1, "-s", 2
    ding(*bad, *seeds, "--exp-name", folder / "as given")
    ding("-c", folder / "search/best_config.yaml", *seeds, "--exp-name", folder / "tuned")
    for name in ("as given", "tuned"):
        runs = sorted((folder / name).glob("seed*"))
        print(f"| {name} | {score_cells([evaluate(run, EPISODES)['return_mean'] for run in runs])} |")


if __name__ == "__main__":
    options = trial_options(__doc__)
    for part in (board, intervals, tune):
        if any(name in part.__name__ for name in options.names):
            part(options.runs / part.__name__)
