"""Starting a run from another's weights: whichever of its networks and normalisers fit."""

import dataclasses
import json
import logging
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from ding.build.actor_outputs import Outputs, UnfitError, Weights, converted_actor, donor_class, outputs_of
from ding.build.earlier_runs import continuing
from ding.build.inherited_defaults import defaults_from, with_defaults
from ding.build.stored import stored_config
from ding.config import Config
from ding.config.changes import changes, is_same, without_paths
from ding.config.files import RawConfig
from ding.config.inherited import EPS, as_preset
from ding.model import Network, TargetNetwork
from ding.model.backgrounds import Backgrounds
from ding.model.moments import RunningMoments
from ding.policy import Policy
from ding.policy.offline.iql import IQL
from ding.policy.policy_gradient.actor_critic import ActorCritic
from ding.run.checkpoint import Checkpoint
from ding.utils.errors import InputError

log = logging.getLogger("ding")

# These keys of policy.model change what a network computes, and not the shapes of its weights.
_UNSEEN_IN_SHAPES = "activation", "attention_heads", "memory_heads"
_OF_THE_DATASET = ("actor.best_return",)  # these describe the new run's data, and are not learned
_PLAIN_NAMES = {"log_alpha": "the temperature", "returns": "the value normaliser"}


def donors_own_config(donor: Checkpoint, policy: str | None) -> RawConfig:
    """For a command that names no config. Another `policy` keeps only the env."""
    raw = stored_config(donor)[0]
    if policy not in (None, raw["policy"]["type"]):
        return {"env": raw["env"]}
    return raw | {"policy": as_preset(raw["policy"])}


def config_for_donor(config: Config, donor: Checkpoint) -> Config:
    """The config of a new run that starts from these weights."""
    config = continuing(config, donor, resumes=False)
    inherited = with_defaults(config, defaults_from(donor, config))
    if found := changes(config.to_dict(), inherited):
        values = ", ".join(f"{change.key}={json.dumps(change.new)}" for change in found)
        log.info("since the run starts from loaded weights, these are its defaults: %s", values)
    return inherited


def load_donor(policies: Sequence[Policy], donor: Checkpoint, config: Config) -> None:
    """Gives each of the run's policies what fits, and says what that is."""
    _require_same_spaces(donor, policies[0])
    weights = donor.weights()
    reports = [_load(policy, weights, donor, config) for policy in policies]
    log.info("from %s (%s): %s", donor.path, donor.config["policy"]["type"], reports[0])
    _report_exploration(policies[0], donor, config)


def _require_same_spaces(donor: Checkpoint, policy: Policy) -> None:
    """A dataset's values don't show whether the env's observations are integers, or whether it has masks."""
    spec, own = donor.spec, policy.spec
    if spec.guessed:
        spec = dataclasses.replace(spec, masked=own.masked)
        if isinstance(spec.obs, spaces.Box) and isinstance(own.obs, spaces.Box) and spec.obs.shape == own.obs.shape:
            is_scaled = own.obs.dtype == np.uint8 and not policy.cfg.model.obs_norm
            if spec.obs.dtype.kind == "f" and not is_scaled:
                spec = dataclasses.replace(spec, observation_space=own.observation_space)
    spec.require_fit(own, "the env")
    if spec.guessed and spec.table and not own.guessed:
        spec.table.warn_of_unlisted_labels()


def _load(policy: Policy, weights: Weights, donor: Checkpoint, config: Config) -> str:
    own = policy.weights()
    weights = weights | {name: own[name].copy() for name in _OF_THE_DATASET if name in own and name in weights}
    if "log_alpha" in own.keys() & weights.keys() and _sets_a_new_temperature(donor, config):
        weights["log_alpha"] = own["log_alpha"].copy()
    conflicts = [text for key, text in _model_changes(donor, config).items() if key in _UNSEEN_IN_SHAPES]
    keeps_actions = (
        donor.spec.action.matches(policy.spec.action) or outputs_of(type(policy), policy.spec) is Outputs.SQUASHED
    )
    if keeps_actions and not _difference(weights, own):
        if conflicts:
            log.warning("the loaded policy will not act as it did, since %s", "; ".join(conflicts))
        policy.load_weights(weights)
        if isinstance(first_actor := getattr(policy, "first_actor", None), TargetNetwork):
            first_actor.update()
        return f"loaded all of it: {_listed(_parts(weights))}"
    offered, needed, taken, left = _parts(weights), _parts(own), dict[str, Weights](), dict[str, str]()
    places = _places(donor, policy, offered, needed)
    targets = {name: part for name, part in policy.named_children() if isinstance(part, TargetNetwork)}
    for name, part in offered.items():
        if all(key.startswith("network.") for key in part) and name not in needed.keys() - targets.keys():
            continue  # a target network
        try:
            if (place := places.get(name)) is None:
                raise UnfitError(f"{policy.cfg.type} has no use for it")
            if conflicts:
                raise UnfitError("; ".join(conflicts))
            part = converted_actor(part, donor, policy) if name == "actor" else part
            if difference := _difference(part, needed[place]):
                raise UnfitError(difference)
            taken[name] = part
        except UnfitError as error:
            left[name] = str(error)
    # Frozen statistics and the cloning loss are there to keep a loaded actor, and would cripple a new one.
    needs_actor = policy.cfg.model.freeze_obs_norm or hasattr(policy, "first_actor")
    if not any(_is_network(policy, places[name]) for name in taken) or ("actor" in left and needs_actor):
        raise _refusal(donor, config, left)
    if "constants" in taken.get("actor", ()) and config.inheritance.is_given("policy.model.initial_std"):
        taken["actor"]["constants"] = needed["actor"]["constants"]
    loaded = {f"{places[name]}.{key}".rstrip("."): array for name in taken for key, array in taken[name].items()}
    statistics = _statistics_for_new_networks(policy, loaded)
    policy.load_weights(own | statistics | loaded)
    for target in targets.values():
        target.update()
    if "actor" in left:
        log.warning("the actor starts untrained, since %s", left["actor"])
    took = [name if places[name] == name else f"{name} as {places[name]}" for name in taken]
    took += ["the observation normaliser"] * bool(_statistics(policy.actor) and "actor" in taken)
    new = [name for name in needed if name not in targets and name not in map(places.get, taken)]
    reasons = ", ".join(f"{_listed([name])} ({reason})" for name, reason in left.items())
    return (
        f"loaded {_listed(took)}"
        + f"; not loaded: {reasons}" * bool(reasons)
        + f"; new: {_listed(new)}" * bool(new)
        + "; the target networks start as copies" * bool(targets)
    )


def _sets_a_new_temperature(donor: Checkpoint, config: Config) -> bool:
    """The donor's own value of the key doesn't count, so that its config can be used again."""
    is_new = getattr(config.policy.learn, "alpha", None) != donor.config["policy"]["learn"].get("alpha")
    return is_new and config.inheritance.is_given("policy.learn.alpha")


def _parts(weights: Weights) -> dict[str, Weights]:
    """By the policy's attribute. A lone parameter has the empty name within its part."""
    parts: dict[str, Weights] = {}
    for name, array in weights.items():
        part, _, rest = name.partition(".")
        parts.setdefault(part, {})[rest] = array
    return {name: parts[name] for name in sorted(parts)}


def _places(
    donor: Checkpoint, policy: Policy, offered: dict[str, Weights], needed: dict[str, Weights]
) -> dict[str, str]:
    """For each of the donor's parts that has a use here, the part of this policy that has the same job."""
    places, source = {name: name for name in offered if name in needed}, donor_class(donor)
    if isinstance(policy, ActorCritic) and not (source and issubclass(source, ActorCritic)):
        places.pop("critic", None)  # it values actions, where this one values states
        if source and issubclass(source, IQL) and "critic" in needed:
            places["state_value"] = "critic"
    if "returns" in offered and "returns" not in needed:
        places.pop("critic", None)  # its values are in the units of that normaliser
    if not getattr(policy.cfg.learn, "auto_alpha", True):
        places.pop("log_alpha", None)
    if outputs_of(type(policy), policy.spec) is Outputs.SQUASHED and not _has_same_range(donor, policy):
        places.pop("critic", None)  # it reads actions in other units
    return places


def _difference(theirs: Weights, ours: Weights) -> str | None:
    """The first reason why these weights can't take the place of those."""
    for name in sorted(theirs.keys() | ours.keys(), key=lambda name: (name in theirs and name in ours, name)):
        if name not in theirs or name not in ours:
            return f"only the {'loaded' if name in theirs else 'new'} one has {name}"
        if theirs[name].shape != ours[name].shape:
            return f"{name or 'it'} has the shape {list(theirs[name].shape)}, not {list(ours[name].shape)}"
    return None


def _is_network(policy: Policy, name: str) -> bool:
    return any(key.startswith(f"{name}.") for key, _ in policy.named_parameters())


def _statistics(network: object) -> list[str]:
    """The names of a network's input statistics, within it."""
    modules = network.named_modules() if isinstance(network, Network) else ()
    statistics = [(name, part) for name, part in modules if isinstance(part, RunningMoments | Backgrounds)]
    return [f"{name}.{key}" for name, part in statistics for key in part.state_dict()]


def _statistics_for_new_networks(policy: Policy, loaded: Weights) -> Weights:
    """Those of the loaded actor, for each network that reads the same observations."""
    return {
        f"{name}.{key}": loaded[f"actor.{key}"]
        for name, network in policy.named_children()
        if isinstance(network, Network) and not (network.is_critic and policy.cfg.model.critic_only_keys)
        for key in _statistics(network)
        if f"actor.{key}" in loaded and loaded[f"actor.{key}"].shape == network.get_buffer(key).shape
    }


def _model_changes(donor: Checkpoint, config: Config) -> dict[str, str]:
    """A sentence for each key of policy.model that has another value here."""
    old, new = (without_paths(each, config)["policy"]["model"] for each in (donor.config, config.to_dict()))
    return {
        key: f"policy.model.{key} was {old[key]!r}, and is now {new[key]!r}"
        for key in new
        if key in old and key != "freeze_obs_norm" and not is_same(old[key], new[key])
    }


def _refusal(donor: Checkpoint, config: Config, left: dict[str, str]) -> InputError:
    lines = [f"{_listed([name])}: {reason}" for name, reason in left.items()]
    if differing := _model_changes(donor, config):
        lines += differing.values()
    return InputError(f"the weights in {donor.path} don't fit this policy and model:\n" + "\n".join(lines))


def _has_same_range(donor: Checkpoint, policy: Policy) -> bool:
    return np.allclose(donor.spec.action.scaling[:2], policy.spec.action.scaling[:2])


def _report_exploration(policy: Policy, donor: Checkpoint, config: Config) -> None:
    if outputs_of(type(policy), policy.spec) is Outputs.SQUASHED and not _has_same_range(donor, policy):
        ranges = donor.spec.action_space, policy.spec.action_space
        log.warning("the loaded policy will not act as it did: its actions are stretched from %s to %s", *ranges)
    if config.offline:
        return
    in_use, cfg, notes = config.inheritance.in_use(), config.policy, []
    if "env.action_range" in in_use:
        notes.append(f"actions are limited to the dataset's range, {in_use['env.action_range']} (env.action_range)")
    if cfg.random_collect_size:
        player = "a random player" if cfg.collect.uniform_warm_up else "the loaded policy"
        notes.append(f"{player} plays the warm-up of {cfg.random_collect_size:,} steps")
    if EPS in config.inheritance.defaults and outputs_of(type(policy), policy.spec) is not Outputs.SQUASHED:
        why = "its final value" if EPS in in_use else f"as {EPS} says"
        notes.append(f"ε starts at {cfg.other.eps(0):g}, {why}")  # type: ignore[attr-defined]
    if notes:
        log.info("%s", "; ".join(notes))


def _listed(names: Sequence[str] | dict[str, Weights]) -> str:
    return ", ".join(_PLAIN_NAMES.get(name, name) for name in names)
