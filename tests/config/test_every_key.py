"""Each key of each policy is changed in turn. The run has to differ, refuse the change, or warn that it has no effect.

A key that may change on resume is changed there, since that is where stored state could hide it.
"""

import json
import shutil
import typing
from pathlib import Path

import pytest
import yaml

from ding import InputError
from ding.config import Schedule, Section, load_config
from ding.config.changes import changes
from ding.entry import serial_pipeline
from ding.registry import POLICY_REGISTRY
from tests.config.test_idle_keys import idle
from tests.helpers import (
    CONSTRAINED_FORMS,
    DATA_FORMS,
    EACH_POLICY,
    POLICIES,
    RELATIVES,
    TEAM_FORMS,
    exhaustive_for,
    policy_section,
)
from tests.recorded import record
from tests.team_toys import Wander
from tests.toys import Walk, box

FORMS = [*EACH_POLICY, ("ppo", "continuous"), *(form for form in TEAM_FORMS if "discrete" in form), *DATA_FORMS]
FORMS += CONSTRAINED_FORMS
# Small enough for a few updates of every kind in each half of a run. A policy takes those keys that it has.
SMALL = {
    "random_collect_size": 8,
    "unroll_len": 2,
    "burnin_step": 1,
    "neighbours": 2,
    "episodic_memory_size": 8,
    "model.encoder_hidden_size_list": [8],
    "model.token_size": 8,
    "learn.batch_size": 4,
    "learn.aux_batch_size": 8,
    "learn.learning_rate": 0.03,
    "learn.epoch_per_collect": 2,
    "learn.aux_freq": 1,
    "learn.aux_train_epoch": 2,
    "learn.per_train_iter_k": 2,
    "learn.cloning_updates": 1,
    "collect.n_sample": 8,
    "other.eps": 0.3,
    "other.replay_buffer.replay_buffer_size": 200,
    "world_model.train_freq": 12,
    "world_model.max_updates": 6,
    "world_model.max_epochs_since_update": 1,
    "world_model.learning_rate": 0.3,
    "world_model.batch_size": 500,
    "world_model.rollouts_per_step": 1,
    "world_model.hidden_size_list": [4],
}
# Values to try, where the key's type does not suggest any.
VALUES = {
    "model.encoder": ["tests.config.test_every_key:encoder"],
    "model.network": ["tests.model.test_own_network:Net"],
    "model.critic_network": ["tests.model.test_own_network:Net"],
    "model.critic_only_keys": [["hidden"]],
    "model.attention_size": [8],
    "model.image_channels": [[2, 2, 2]],
    "model.strip_pooling": [[2]],
    "model.obs_shape": [7],
    "model.action_shape": [7],
    "model.action_mask": [[[0, 1], [1, 0]]],
    "world_model.real_ratio": [0.5],
    "collect.type": ["episode"],
    "cost_key": ["other"],
    "collect.data_path": ["other.hdf5"],
    "collect.columns": [{"episode": "id", "observation": "x", "action": "a", "reward": "r"}],
    "collect.drop_fields": [["absent"]],
    "other.replay_buffer.type": ["advanced", "naive"],
}
# These have no effect on a run with vector observations and no held-out data, so one run tries them all.
IDLE_TOGETHER = "image_", "attention_", "resnet_width", "pixel_centering", "strip_pooling", "backgrounds", "held_out"
# Why a key neither changes one of these runs nor gets a warning.
REASONS = {
    "type": "it chooses the policy",
    "eval.": "evaluation leaves no trace in training, and every policy shares its code",
    "target_return": "dt reads it only when it acts, which an offline run does only in evaluation",
    "learn.precision": "it applies to convolutions and wide layers, and these networks have none",
}
# They get a warning that replay stays uniform, but the advanced buffer uses its random numbers differently.
OTHER_DRAWS = "priority", "other.replay_buffer.type"
actions = []


class Watched(Walk):
    def __init__(self, kind):
        super().__init__(kind)
        if kind == "continuous":
            self.action_space = box(-2, 2)  # so that the env's units are not the policy's

    def move(self, action):
        actions.append(repr(action))
        reward, terminated, _ = super().move(action)
        return reward, terminated or self.t >= 3 + self.cue, False


class WatchedTeam(Wander):
    length, terminates = 4, True

    def move(self, choices):
        actions.append(repr(choices))
        return super().move(choices)


def encoder(space):
    from torch import nn

    return nn.LazyLinear(3)


def keys_of(section, prefix=""):
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if isinstance(value, Section) and not isinstance(value, Schedule):
            yield from keys_of(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value, field.annotation


def parts_of(annotation):
    yield annotation
    for argument in typing.get_args(annotation):
        yield from parts_of(argument)


def other_values(key, value, annotation):
    """In the order in which to try them."""
    parts = list(parts_of(annotation))
    value = value(0) if isinstance(value, Schedule) else value
    if key in VALUES:
        found = VALUES[key]
    elif isinstance(value, tuple):
        found = [[each // 2 if isinstance(each, int) else each / 2 for each in value]]
    elif choices := [part for part in parts if isinstance(part, str)]:
        found = choices
    elif bool in parts or any(isinstance(part, bool) for part in parts):
        found = [True, False]
    elif (int in parts and float not in parts) or isinstance(value, int):
        found = [1, 3] if value is None else [1, value + 2, 4 * value]
    else:
        found = [0.001, 1.001] if not value else [value / 1000, value * 1000, 1.001]
    return [each for each in found if each != value]


class Runs:
    """Tiny runs of one policy, each with some keys changed."""

    def __init__(self, policy, kind, logged, length):
        self.logged, own = logged, POLICY_REGISTRY.get(policy)
        env = {"env_id": WatchedTeam if own.for_teams else Watched, "kwargs": {"kind": kind}, "collector_env_num": 2}
        self.raw = {
            "device": "cpu",
            "threads": 1,
            "env": env | {"manager": {"type": "base"}},
            "policy": policy_section(policy),
        }
        self.keys = {"eval.evaluator.eval_freq": 0}
        for name, episodes in ("data.hdf5", 8), ("other.hdf5", 3):
            if not Path(name).exists():
                record(Watched(kind), episodes=episodes, name=name)
        if own.Config.needs_data:
            self.keys["collect.data_path"] = "data.hdf5"
        self.offline = self.config({}).offline
        defaults = {key: value for key, value, _ in keys_of(self.config({}).policy)}
        self.keys |= {key: value for key, value in SMALL.items() if key in defaults}
        if "learn.target_update_freq" in defaults:
            self.keys["learn.target_update_freq"] = 3 * length
        if defaults.get("learn.update_per_collect"):
            self.keys["learn.update_per_collect"] = 2 if policy in ("acer", "mbpo") else 1
        if defaults.get("model.lstm_size"):
            self.keys["model.lstm_size"] = 4
        if defaults.get("model.lstm_size") or policy in ("impala", "acer"):  # they count sequences
            self.keys["collect.n_sample"] = 4
        self.half = length * (2 if self.offline else 16)
        shutil.rmtree("first half", ignore_errors=True)
        self.train("first half", {}, self.half)
        self.unchanged = self.outcome({}, resume=False)
        self.stored = self.config({}).to_dict()

    def config(self, keys, **top):
        return load_config(self.raw | top, {f"policy.{key}": value for key, value in (self.keys | keys).items()})

    def train(self, name, keys, steps, resume=False):
        raw = self.raw | {"exp_name": name}
        for key, value in (self.keys | keys).items():
            *path, last = key.split(".")
            section = raw["policy"] = dict(raw["policy"])
            for part in path:
                section[part] = dict(section.get(part, {}))
                section = section[part]
            section[last] = value
        return serial_pipeline(raw, max_env_step=steps, resume=resume)

    def outcome(self, keys, resume):
        """The final weights, and the actions of the second half."""
        shutil.rmtree("run", ignore_errors=True)
        if resume:
            shutil.copytree("first half", "run")
        actions.clear()
        self.logged.clear()
        weights = self.train("run", keys, 2 * self.half, resume).weights()
        return {name: array.tobytes() for name, array in weights.items()}, actions[-self.half // 2 :]

    def warned_of(self, key):
        uniform = any(x.startswith(f"policy.{key} is advanced, but") for x in self.logged)
        return uniform or f"policy.{key}" in idle(self.logged)

    def verdict(self, key, current, values):
        """None if the key is accepted without a word, and changes nothing."""
        refused = 0
        for value in values:
            try:
                resume = all(change.allowed for change in changes(self.stored, self.config({key: value})))
                differs = self.outcome({key: value}, resume) != self.unchanged
            except InputError as error:
                assert key.rpartition(".")[2].removesuffix("_path") in str(error)
                refused += 1
                continue
            if self.warned_of(key):
                assert not differs or key in OTHER_DRAWS, f"{key} has an effect, but the warning says that it has none"
                return "warned"
            if differs:
                return "effect"
        # Where the default is None, one of the values is the one that None stands for.
        return "refused" if refused >= len(values) - (current is None and refused > 0) else None


@pytest.fixture(autouse=True)
def _quick_yaml(monkeypatch):
    """Much of a tiny run's time would go into formatting config.yaml."""
    monkeypatch.setattr(yaml, "dump", lambda data, **_: json.dumps(data))


def test_every_policy_is_tried():
    assert {policy for policy, _ in FORMS} == set(POLICIES)


@pytest.mark.slow
@pytest.mark.parametrize(("policy", "kind"), exhaustive_for(RELATIVES, FORMS))
def test_each_key_has_an_effect_or_a_refusal_or_a_warning(policy, kind, logged):
    runs = Runs(policy, kind, logged, length=1)
    assert runs.outcome({}, resume=True) == runs.unchanged
    keys = {
        key: (value, other_values(key, value, annotation))
        for key, value, annotation in keys_of(runs.config({}).policy)
        if not key.startswith(tuple(REASONS))
    }
    together = {key: keys.pop(key)[1][0] for key in list(keys) if key.rpartition(".")[2].startswith(IDLE_TOGETHER)}
    assert runs.outcome(together, resume=False) == runs.unchanged
    assert [key for key in together if not runs.warned_of(key)] == []
    ignored = [key for key in keys if not runs.verdict(key, *keys[key])]
    if ignored:  # some keys only decide rare cases
        runs = Runs(policy, kind, logged, length=8)
        ignored = [key for key in ignored if not runs.verdict(key, *keys[key])]
    assert not ignored, f"these are accepted and change nothing: {ignored}"
