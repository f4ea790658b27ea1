"""IQL, ReBRAC, Decision Transformer and RLPD, each beside what it should beat, on seeds 0, 1 and 2.

    python benchmarks/offline.py [NAME ...] [--jobs 2] [--runs FOLDER] [--seeds 0 1 2]

A score is the best checkpoint's mean over 100 fresh episodes. A part of a name, such as `maze` or `/dt`, picks all that
contain it. The datasets are recorded into the folder of the runs, unless they are there already.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import recordings
from common import EPISODES, SEEDS, machine, result, score_cells, trial_options
from from_data import quieten

from ding.build.stored import reopen
from ding.config import load_config
from ding.config.overrides import apply_overrides
from ding.entry.evaluation import evaluate
from ding.entry.training import train


class Trial(NamedTuple):
    data: str  # a function of recordings.py
    method: str  # a policy, perhaps followed by a remark
    budget: int  # env steps; updates, offline
    keys: dict
    asked: tuple[float, ...] = ()  # the returns that a Decision Transformer is asked for


def task(env_id: str, episodes: int, every: int) -> dict:
    return {
        "env.env_id": env_id,
        "env.manager.type": "base",
        "env.n_evaluator_episode": episodes,
        "env.evaluator_env_num": episodes,
        "policy.eval.evaluator.eval_env_steps": every,
    }


def falling(rate: float, updates: int) -> dict:
    return {"policy.learn.learning_rate": {"start": rate, "end": rate / 10, "decay": updates}}


MAZE = task(f"{Path(__file__).resolve().with_name('point_maze.py')}:PointMaze", 20, 2000)
MAZE |= {"policy.model": {"encoder_hidden_size_list": [128, 128], "obs_norm": True}, "policy.learn.batch_size": 256}
MAZE |= falling(3e-3, 4000)
MAZE_VALUES = MAZE | {"env.reward_scale": 10, "policy.discount_factor": 0.98, "policy.learn.target_theta": 0.1}
HOPPER = task("Hopper-v5", 3, 2000) | {
    "policy.other.replay_buffer.replay_buffer_size": 250_000,
    "env.reward_scale": 0.1,
    "policy.nstep": 3,
    "policy.discount_factor": 0.995,
    "policy.model.encoder_hidden_size_list": [128, 128],
    "policy.learn.critic_bc_weight": 0.001,
    "policy.learn.target_theta": 0.05,
    "policy.learn.actor_bc_weight": 0.15,
    **falling(1e-3, 20_000),
}
# Decision Transformer is evaluated once, at the end, so its best checkpoint is its last.
SEQUENCES = {"policy.unroll_len": 4, "policy.model.token_size": 32, "policy.learn.batch_size": 64} | falling(3e-3, 2000)
PENDULUM = task("Pendulum-v1", 20, 100) | {"env.stop_value": -200, "policy.discount_factor": 0.98}
PENDULUM |= {"policy.random_collect_size": 100}
TRIALS = [
    Trial("maze_trips", "iql", 4000, MAZE_VALUES | {"policy.learn.expectile": 0.9, "policy.learn.beta": 10}),
    Trial("maze_trips", "rebrac", 4000, MAZE_VALUES | {"policy.learn.actor_bc_weight": 0.05}),
    Trial("maze_trips", "bc", 4000, MAZE),
    Trial("hopper_medium", "rebrac", 20_000, HOPPER),
    Trial("hopper_medium", "bc", 30_000, task("Hopper-v5", 10, 3000)),
    Trial("cartpole_mixed", "dt", 2000, task("CartPole-v1", 1, 2000) | SEQUENCES, (100, 200, 300, 400, 500)),
    Trial("pendulum_mixed", "rlpd", 10_000, PENDULUM),
    Trial("pendulum_mixed", "sac", 10_000, PENDULUM),
    Trial("pendulum_mixed", "sac, 4 updates a step", 10_000, PENDULUM | {"policy.learn.update_per_collect": 4}),
]


def measure(trial: Trial, data: list[str], seed: int, folder: Path) -> dict[str, float]:
    """Its figures, by name."""
    policy, name = trial.method.partition(",")[0], f"{trial.data}_{trial.method}".replace(",", "").replace(" ", "_")
    keys = {"exp_name": str(folder / name / f"seed{seed}"), "seed": seed, "threads": 1, "max_env_step": trial.budget}
    keys |= {} if policy == "sac" else {"policy.collect.data_path": data}
    run = train(load_config({"policy": {"type": policy}}, keys | trial.keys)).run_directory

    def score(changes: dict) -> float:
        own = {"env": {"env_id": trial.keys["env.env_id"]}}
        changes = changes | {"env.evaluator_env_num": 20}
        return evaluate(*reopen(run, own, 0, lambda raw: apply_overrides(raw, changes)), EPISODES).return_mean

    if trial.asked:
        return {f"return, asked for {wanted}": score({"policy.target_return": wanted}) for wanted in trial.asked}
    if goal := trial.keys.get("env.stop_value"):
        return {f"env steps to {goal}": result(run)["env_step"], "return": score({})}
    return {"return": score({})}


def main() -> None:
    options = trial_options(__doc__, SEEDS)
    folder, seeds = options.runs, ", ".join(map(str, options.seeds))
    trials = [trial for trial in TRIALS if any(part in f"{trial.data}/{trial.method}" for part in options.names)]
    print(f"{machine()}\n\n| Data | Method | Budget | Figure | Seeds {seeds} | Mean |\n|{'---|' * 6}", flush=True)
    quieten()
    made = {name: getattr(recordings, name)(folder) for name in dict.fromkeys(trial.data for trial in trials)}
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn"), quieten) as pool:
        jobs = [[pool.submit(measure, x, made[x.data].paths, seed, folder) for seed in options.seeds] for x in trials]
        for trial, futures in zip(trials, jobs):
            figures = [future.result() for future in futures]
            for name in figures[0]:
                cells = score_cells([each[name] for each in figures])
                print(f"| {trial.data} | {trial.method} | {trial.budget:,} | {name} | {cells} |", flush=True)
    print("", *(f"{name}: {data.description}" for name, data in made.items()), sep="\n")


if __name__ == "__main__":
    main()
