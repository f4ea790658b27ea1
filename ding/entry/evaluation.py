"""Scoring a stored run, a baseline, or both on the same episodes."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ding.build.baselines import Baseline, BaselineSource, baseline_config, play, play_both
from ding.build.checks import check_sizes, evaluator_class
from ding.build.device import device_for
from ding.build.games import build_evaluator
from ding.build.parts import build_policy, load_agent, seed_global_generators
from ding.build.stored import reopen
from ding.build.threads import limited_threads
from ding.config import Config
from ding.config.files import ConfigSource, RawConfig
from ding.config.idle import warn_of_keys_idle_in_evaluation
from ding.config.overrides import own_parts
from ding.policy import Policy
from ding.run.checkpoint import Checkpoint
from ding.run.locks import holding_file
from ding.run.progress import Display
from ding.utils.errors import InputError
from ding.utils.seeding import derive_seed
from ding.worker import Evaluation

log = logging.getLogger("ding")


def eval(
    input_cfg: ConfigSource | None = None,
    seed: int = 0,
    env_setting: Any = None,
    model: Any = None,
    *,
    load_path: str | Path | None = None,
    episodes: int | None = None,
    replay_path: str | Path | None = None,
    baseline: BaselineSource | None = None,
) -> Evaluation:
    """Evaluates a trained agent, a baseline, or both, on episodes that training never saw.

    Args:
        input_cfg: A config file or dict that names the run's own code again, as in `ding.load`. For a baseline alone,
            it gives the env.
        seed: The same seed always gives the same episodes.
        env_setting: Your own env class or factory, in place of the config's env.
        model: Your own encoder, if the run used one.
        load_path: The agent's run directory or checkpoint.
        episodes: How many episodes to play. None means `env.n_evaluator_episode`.
        replay_path: A folder in which to save a video of each episode.
        baseline: "random", or a function from an observation to an action. Without `load_path`, it is evaluated in
            place of an agent.

    Returns:
        An Evaluation, with `return_mean`, each episode's return in `returns`, and more metrics in `figures`. With both
        `load_path` and `baseline` it is a Comparison, which also has `baseline` and `difference`.
    """
    checkpoint, config = open_players(
        load_path, baseline, input_cfg, seed, lambda raw: own_parts(raw, env_setting, model)
    )
    if baseline is not None:
        return evaluate_baseline(Baseline(baseline), checkpoint, config, episodes, replay_path)
    assert checkpoint is not None
    return evaluate(checkpoint, config, episodes, replay_path)


def open_players(
    load_path: str | Path | None,
    baseline: BaselineSource | None,
    own: ConfigSource | None,
    seed: int,
    change: Callable[[RawConfig], RawConfig],
) -> tuple[Checkpoint | None, Config]:
    """The agent's checkpoint, if there is an agent, and the config to play by."""
    if load_path is not None:
        return reopen(load_path, own, seed, change)
    if baseline is None:
        raise InputError("say which policy to run: a trained agent as load_path=..., or a baseline as baseline=...")
    return None, baseline_config(own, seed, change)


def evaluate_baseline(
    baseline: Baseline,
    checkpoint: Checkpoint | None,
    config: Config,
    episodes: int | None,
    replay_path: str | Path | None = None,
) -> Evaluation:
    """With a checkpoint, its agent plays the same episodes, and the result is a `Comparison`."""
    videos = None if replay_path is None else Path(replay_path).expanduser().absolute()
    with playing(config, episodes) as (count, stack):
        if videos is not None:
            stack.enter_context(holding_file(videos / "episodes"))
        if checkpoint is None:
            evaluation = play(baseline, config, count, videos, paired=False)[0]
        else:
            warn_of_keys_idle_in_evaluation(checkpoint.config, config, "env")
            evaluation = play_both(stored_agent(checkpoint, config), baseline, config, count, videos)
        if videos is not None:
            log.info("the videos are in the folder %s", videos)
    return evaluation


def evaluate(
    checkpoint: Checkpoint, config: Config, episodes: int | None, replay_path: str | Path | None = None
) -> Evaluation:
    own = config.policy.eval.evaluator
    videos = None if replay_path is None else Path(replay_path).expanduser().absolute()
    evaluates_on = evaluator_class(own, config.env).evaluates_on
    if evaluates_on == "dataset":
        own = own.model_copy(update={"type": None})
    with ready_to_play(checkpoint, config, episodes) as (policy, count, stack):
        warn_of_keys_idle_in_evaluation(checkpoint.config, config, evaluates_on)
        if videos is not None:
            stack.enter_context(holding_file(videos / "episodes"))
        evaluator = build_evaluator(policy, config.env, own, count, stack, videos)
        evaluation = evaluator.evaluate(derive_seed(config.seed, "fresh"))
        if videos is not None:
            log.info("the videos are in the folder %s", videos)
    assert evaluation is not None
    return evaluation


@contextlib.contextmanager
def ready_to_play(
    checkpoint: Checkpoint, config: Config, episodes: int | None
) -> Iterator[tuple[Policy, int, contextlib.ExitStack]]:
    """The stored policy, the number of episodes, and a stack for its envs."""
    with playing(config, episodes) as (count, stack):
        yield stored_agent(checkpoint, config), count, stack


@contextlib.contextmanager
def playing(config: Config, episodes: int | None) -> Iterator[tuple[int, contextlib.ExitStack]]:
    """The number of episodes, and a stack for the envs."""
    if episodes is not None and episodes < 1:
        raise InputError(f"episodes should be at least 1, not {episodes}")
    if config.env.absent:
        raise InputError(
            "this run had no env; name one to play in with -e (in Python, env_setting=...), or estimate its return "
            "from a dataset with --data FILE (in Python, ding.entry.estimate)"
        )
    episodes = episodes or config.env.n_evaluator_episode
    played = config.env.model_copy(update={"n_evaluator_episode": episodes})
    check_sizes(config.model_copy(update={"env": played}), training=False)
    with _running(config) as stack:
        yield episodes, stack


@contextlib.contextmanager
def _running(config: Config) -> Iterator[contextlib.ExitStack]:
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.chdir("."))  # an env may change the working directory
        stack.enter_context(Display())
        stack.enter_context(limited_threads())
        seed_global_generators(config.seed)
        yield stack


def stored_agent(checkpoint: Checkpoint, config: Config) -> Policy:
    policy = build_policy(config.policy, checkpoint.spec, device_for(config, checkpoint.spec), config.seed)
    load_agent(policy, checkpoint)
    return policy
