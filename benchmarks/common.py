"""Running the `ding` command as a user would, and reading what it leaves."""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from timing import TimedProcess

ROOT = Path(__file__).resolve().parent.parent
DING = [sys.executable, "-m", "ding"]
SEEDS, EPISODES = (0, 1, 2), 100
WORKLOADS = ("pong", "ppo", "dqn", "sac_small", "sac")


def ding(*arguments: object) -> str:
    """Returns stdout. Progress is shown only if the command fails."""
    done = subprocess.run([*DING, *map(str, arguments)], capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        sys.exit(f"ding {' '.join(map(str, arguments))} ended with {done.returncode}:\n{done.stderr}")
    return done.stdout


def overrides(keys: dict[str, object]) -> list[str]:
    return [part for key, value in keys.items() for part in ("-o", f"{key}={json.dumps(value)}")]


def workload_file(name: str) -> Path:
    return ROOT / f"benchmarks/workloads/{name}.yaml"


def timed_ding(
    arguments: Sequence[object], keys: dict[str, object], environment: dict[str, str] | None = None
) -> TimedProcess:
    """A run whose budget is so long that `compile: auto` compiles it. It writes no checkpoint while it is timed."""
    keys = {"max_env_step": 10**9, "checkpoint_seconds": 10**6} | keys
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, ROOT / "benchmarks/timed_ding.py", *arguments, *overrides(keys)]
    return TimedProcess(command, {"PYTHONPATH": path} | (environment or {}))


def timed_peer(python: str, *arguments: object) -> TimedProcess:
    """The arguments are those of peers.py."""
    found = shutil.which(python) or sys.exit(f"{python} is not a program")
    return TimedProcess([Path(found).absolute(), ROOT / "benchmarks/peers.py", *arguments])


def ratios(own: Sequence[float], theirs: Sequence[float]) -> str:
    """The median of the pairs' ratios, and each of them."""
    each = [first / second for first, second in zip(own, theirs)]
    return f"{statistics.median(each):.2f} ({', '.join(f'{ratio:.2f}' for ratio in each)})"


def result(run: Path) -> dict:
    return json.loads((run / "result.json").read_text())


def metrics(run: Path) -> list[dict]:
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def evaluate(run: Path, episodes: int, *arguments: object) -> dict:
    """The best checkpoint, on episodes that training never saw."""
    return json.loads(ding("-m", "eval", "--load-path", run, "--episodes", episodes, "--json", *arguments))


def machine() -> str:
    import torch

    from ding.model.hardware import choose_dtype
    from ding.utils.machine import core_count

    bf16 = choose_dtype("auto", torch.device("cpu")) is torch.bfloat16
    capability = torch.backends.cpu.get_cpu_capability()
    return f"{core_count()} cores, {platform.machine()} {capability}, {'' if bf16 else 'no '}bf16"


def trial_options(description: str | None, seeds: Sequence[int] = ()) -> argparse.Namespace:
    """Of a learning benchmark: `names`, `jobs`, `runs` and, if it has default ones, `seeds`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", default=[""])
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--runs", type=Path, help="where to keep the runs")
    if seeds:
        parser.add_argument("--seeds", type=int, nargs="+", default=seeds)
    options = parser.parse_args()
    options.runs = options.runs or Path(tempfile.mkdtemp(prefix="ding-benchmark-"))
    return options


def score_cells(scores: Sequence[float], small_digits: int = 2) -> str:
    """Each seed's score, and their mean."""
    digits = small_digits if max(map(abs, scores)) <= 1 else 0
    return f"{', '.join(f'{score:.{digits}f}' for score in scores)} | {statistics.mean(scores):.{digits}f}"


def success_rate(run: Path) -> float:
    from ding import load

    agent, successes = load(run), 0
    env = agent.make_env()
    for episode in range(EPISODES):
        obs, info = env.reset(seed=episode)
        while "success" not in info:
            obs, _, _, _, info = env.step(agent.act(obs))
        successes += info["success"]
    return successes / EPISODES
