"""The collector, policy and buffer of a run from stored data alone."""

import logging
from typing import Any

import numpy as np

from ding.build.checks import check_sizes, evaluator_class
from ding.build.device import device_for
from ding.build.parts import Training, build_buffer, build_policy, log_size
from ding.build.stored_data import StoredData, blank_steps
from ding.config import Config
from ding.data import Steps
from ding.data.feed import Feed
from ding.envs import EnvSpec
from ding.envs.managers.manager import open_envs
from ding.envs.source import make_source
from ding.policy import Policy
from ding.utils.seeding import derive_seed
from ding.worker.collectors.dataset import DatasetCollector

log = logging.getLogger("ding")

_LARGE_REWARD = 30
_STREAMED_USES = 4  # of a step, on average, in each pass through a dataset that is larger than the buffer


def from_data(config: Config, data: StoredData) -> Training:
    if config.env.is_data:
        source: Any = make_source(config.env)
        spec, feed = source.spec(), source.feed(derive_seed(config.seed, "data"))
        data.checksums.append(source.checksum)
        policy = _offline_policy(config, spec)
        return _fed(config, policy, feed, _blank(policy))
    on_dataset: dict[str, tuple[Any, int]] = {
        name: (evaluator_class(own, env), own.fqe_updates)
        for name, (own, env) in config.evaluators().items()
        if evaluator_class(own, env).evaluates_on == "dataset"
    }
    dataset = data.open(config.policy.collect.data_path, _env_spec(config))
    held_out = data.hold_out(dataset, config.policy.collect.held_out if on_dataset else 0)
    policy = _offline_policy(config, dataset.spec)
    dataset, added_fields = policy.prepare_dataset(dataset)
    blank, evaluators = _blank(policy) | added_fields, {}
    feed = data.feed(dataset, ~held_out)
    if not policy.imitates:
        _warn_of_large_rewards(feed, config.env.reward_scale)
    training = _fed(config, policy, feed, blank)
    for name, (evaluator, updates) in on_dataset.items():
        feeds = data.feed(dataset, ~held_out), data.feed(dataset, held_out if held_out.any() else ~held_out)
        evaluators[name] = evaluator(training.policy, training.plan, blank, *feeds, updates)
    return training._replace(evaluators=evaluators)


def _warn_of_large_rewards(feed: Feed, scale: float) -> None:
    """With no env to play in, nothing else would show that the values are too large for the critic to fit."""
    rows = feed.piece(0)
    size = float(np.abs(rows["reward"][~rows["first"]]).sum() / max((~rows["first"]).sum(), 1))
    if size > _LARGE_REWARD:
        log.warning(
            "the rewards that the policy learns from have a mean size of about %s, and networks fit such large values "
            "badly; set env.reward_scale to about %.1g, even if the run has no env",
            f"{size:,.0f}",
            scale / size,
        )


def _offline_policy(config: Config, spec: EnvSpec) -> Policy:
    check_sizes(config, spec)
    policy = build_policy(config.policy, spec, device_for(config, spec), config.seed)
    policy.clock.offline = True
    return policy


def _fed(config: Config, policy: Policy, feed: Feed, blank: Steps) -> Training:
    cfg, seed, plan = config.policy, config.seed, policy.plan(1)
    batch = cfg.learn.batch_size * (1 if plan.window.folded else plan.window.length)
    kind = "fifo" if feed.use_once else cfg.other.replay_buffer.type or plan.buffer
    rows = 2 * batch if feed.use_once else max(plan.capacity, batch)
    capacity = feed.capacity_for(rows, plan.window)
    in_memory = feed.rows <= rows and not feed.use_once
    buffer = build_buffer(kind, cfg.other.replay_buffer, policy, blank, 1, capacity, plan.window, seed, in_memory)
    log.info("%s from data %s, on %s", cfg.type, "in memory" if in_memory else "on disk", policy.device)
    log_size(kind, buffer)
    pace = 0 if in_memory else batch / (1 if feed.use_once else _STREAMED_USES)
    first = feed.fill(0 if feed.use_once else rows, blank, plan.window)
    return Training(DatasetCollector(feed, blank, pace), policy, plan, buffer, first_rollouts=first)


def _blank(policy: Policy) -> Steps:
    return blank_steps(policy.spec, policy.recurrent_size)


def _env_spec(config: Config) -> EnvSpec | None:
    if config.env.absent:
        return None
    with open_envs(make_source(config.env), 1) as envs:
        return envs.spec.sides[0] if envs.spec.sides else envs.spec
