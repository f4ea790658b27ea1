"""Single parts of a run, each from its section of the config."""

import logging
import random
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from ding.build.action_bounds import UnboundedActionsError
from ding.config import BufferConfig, PolicyConfig
from ding.data import Buffer, Replay, Rollout, Steps, Window
from ding.data.ring import Ring
from ding.envs import EnvSpec
from ding.model.network import require_own_networks_used, require_privileged_critic
from ding.model.trainable import seeded_weights
from ding.policy import Plan, Policy
from ding.registry import BUFFER_REGISTRY, POLICY_REGISTRY
from ding.run.checkpoint import Checkpoint
from ding.utils.errors import InputError
from ding.utils.machine import format_bytes
from ding.utils.seeding import derive_seed
from ding.utils.tree import leaves
from ding.worker.collectors.base import Collector
from ding.worker.evaluators.base import Evaluator

log = logging.getLogger("ding")


class Training(NamedTuple):
    """The parts that depend on where a run's steps come from."""

    collector: Collector
    policy: Policy
    plan: Plan
    buffer: Replay
    evaluators: Mapping[str, Evaluator] = {}  # those that use the training dataset, by name
    acts_meanwhile: bool = False  # acting takes some of this machine's cores during learning
    first_rollouts: Iterable[Rollout] | None = None  # of a dataset; they fill the buffer before the first update


def build_policy(cfg: PolicyConfig, spec: EnvSpec, device: torch.device, seed: int) -> Policy:
    policy_class = POLICY_REGISTRY.get(cfg.type)
    if not _serves(policy_class, spec):
        able = [name for name in POLICY_REGISTRY.summaries() if _could_replace(POLICY_REGISTRY.get(name), cfg, spec)]
        others = f"these can: {', '.join(able)}" if able else "no other policy can"
        if policy_class.for_teams != bool(spec.team):
            whom = "a team of agents" if spec.team else "a single agent"
            raise InputError(f"{cfg.type} can't play {whom}; {others}")
        form = policy_class.form_for(spec)
        kind = spec.action.kind if spec.action.bounded else f"unbounded {spec.action.kind}"
        problem = f"{cfg.type} can't take {kind} actions, {spec.action_space}"
        if reason := form.why_not(spec):
            problem += f": {reason}"
        elif spec.action.kind in form.action_kinds:
            raise UnboundedActionsError(problem, others)
        raise InputError(f"{problem}; {others}")
    _check_declared_shapes(cfg, spec)
    if spec.team and cfg.model.critic_only_keys:
        raise InputError(
            "policy.model.critic_only_keys is for a single agent. A team's critic reads the env's state(), which its "
            "agents never see, so put those entries there"
        )
    with seeded_weights(seed):
        policy = policy_class.form_for(spec)(cfg, spec, device, seed)
    require_own_networks_used(policy, cfg.model, cfg.type)
    require_privileged_critic(policy, cfg.model, cfg.type)
    return policy


def load_weights(policy: Policy, checkpoint: Checkpoint) -> None:
    checkpoint.spec.require_fit(policy.spec, "the env")
    try:
        policy.load_weights(checkpoint.weights())
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:300]
        raise InputError(f"the weights in {checkpoint.path} don't fit this policy and model: {detail}") from None


def load_agent(policy: Policy, checkpoint: Checkpoint) -> None:
    """Makes the policy act as it did when the checkpoint was written."""
    load_weights(policy, checkpoint)
    policy.load_attributes(checkpoint.attributes())
    policy.clock.env_step, policy.clock.train_iter = checkpoint.header["env_step"], checkpoint.header["train_iter"]


def build_buffer(
    kind: str,
    cfg: BufferConfig,
    policy: Policy,
    blank: Steps,
    lanes: int,
    capacity: int,
    window: Window,
    seed: int,
    refilled: bool = False,
) -> Buffer:
    ignore_done = policy.cfg.learn.ignore_done
    ring = Ring(
        blank,
        lanes,
        capacity,
        window,
        policy.spec.frame_stack,
        refilled=refilled,
        ignores_terminals=ignore_done,
        frame_padding=policy.spec.frame_padding,
    )
    return BUFFER_REGISTRY.get(kind)(ring, cfg, policy.clock, derive_seed(seed, "buffer"))


def log_size(kind: str, buffer: Buffer) -> None:
    log.info("buffer: %s, %s steps, %s", kind, f"{buffer.ring.capacity:,}", format_bytes(buffer.ring.nbytes))


def seed_global_generators(seed: int) -> None:
    """For the user's envs and encoders; ding's own parts each have a generator."""
    for seed_with in (random.seed, np.random.seed, torch.manual_seed):
        seed_with(derive_seed(seed, "global"))


def _could_replace(policy_class: type[Policy], cfg: PolicyConfig, spec: EnvSpec) -> bool:
    own = policy_class.Config
    suits_data = own.data_use == cfg.data_use if cfg.collect.data_path else not own.needs_data
    return suits_data and _serves(policy_class, spec)


def _serves(policy_class: type[Policy], spec: EnvSpec) -> bool:
    policy_class = policy_class.form_for(spec)
    return (
        policy_class.for_teams == bool(spec.team)
        and spec.action.kind in policy_class.action_kinds
        and (spec.action.bounded or not policy_class.needs_bounded_actions)
        and not policy_class.why_not(spec)
    )


def _check_declared_shapes(cfg: PolicyConfig, spec: EnvSpec) -> None:
    found = {
        "obs_shape": [space.shape or (getattr(space, "n", 1),) for space in leaves(spec.obs).values()],
        "action_shape": [spec.action.choices + ((spec.action.reals,) if spec.action.reals else ())],
    }
    for key, shapes in found.items():
        declared = getattr(cfg.model, key)
        if declared is not None and [tuple(np.atleast_1d(declared))] != shapes:
            actual = ", ".join(str(tuple(map(int, shape))) for shape in shapes)
            raise InputError(f"policy.model.{key} is {declared}, but the env's is {actual}; leave the key out")
