from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces

import ding
from ding.entry import export
from ding.export import graph
from ding.export.onnx_file import open_session
from ding.utils.tree import leaves
from tests.helpers import (
    CONSTRAINED_FORMS,
    DATA_FORMS,
    EACH_POLICY,
    POLICIES,
    RELATIVES,
    TEAM_FORMS,
    command,
    exhaustive_for,
)
from tests.recorded import record
from tests.team_toys import Wander
from tests.toys import Interval, Masked, Mixed, Picture, Shifted, Walk, box

pytestmark = pytest.mark.slow  # onnx is an extra

FORMS = [*EACH_POLICY, *DATA_FORMS, *TEAM_FORMS, *CONSTRAINED_FORMS]
SHORT = {"policy.random_collect_size": 100, "max_train_iter": 2, "policy.model.obs_norm": True}
MEMORY = {"policy.model.lstm_size": 8, "env.reward_clip": "soft_asymmetric", "env.reward_scale": 0.5}


def named(obs):
    """An observation by the names of the file's inputs."""
    if isinstance(obs, tuple | dict):
        return {str(key): named(x) for key, x in (obs.items() if isinstance(obs, dict) else enumerate(obs))}
    return obs


class Exported:
    """The file, run as the manual says."""

    def __init__(self, run, config=None):
        export(run, "agent.onnx", config)
        self.session = open_session(Path("agent.onnx"))
        self.inputs = {port.name: port for port in self.session.get_inputs()}
        self.outputs = [port.name for port in self.session.get_outputs()]

    def reset(self):
        self.state = np.zeros(self.inputs["recurrent_state"].shape[1]) if "recurrent_state" in self.inputs else None

    def act(self, given):
        given = given | {"recurrent_state": self.state}
        types = {name: port.type[7:-1].replace("float", "float32") for name, port in self.inputs.items()}
        feed = {name: np.array([given[name]], dtype) for name, dtype in types.items()}
        found = {name: x[0] for name, x in zip(self.outputs, self.session.run(None, feed))}
        self.state = found.pop("next_recurrent_state", None)
        return np.concatenate([np.ravel(x) for x in found.values()])


def assert_same_actions(run, env, config=None):
    agent, file = ding.load(run, config), Exported(run, config)
    for episode in range(5):
        (obs, info), reward, done = env.reset(seed=episode), 0.0, False
        agent.reset(), file.reset()
        while not done:
            action = agent.act(obs, reward=reward, info=info)
            given = (leaves(named(obs)) if isinstance(obs, dict) else {"obs": obs}) | info | {"last_reward": reward}
            wanted = np.concatenate([np.ravel(x) for x in leaves(named(action)).values()])
            np.testing.assert_allclose(file.act(given), wanted, atol=1e-4)
            obs, reward, *ends, info = env.step(action)
            done = any(ends)
    return file


def assert_same_team_actions(run, env):
    agent, file = ding.load(run), Exported(run)
    for episode in range(5):
        obs, _ = env.reset(seed=episode)
        agent.reset(), file.reset()
        while env.agents:
            actions = agent.act({name: obs[name] for name in env.agents})
            stacked = [obs[name] if name in env.agents else np.zeros(2) for name in env.possible_agents]
            found = dict(zip(env.possible_agents, file.act({"obs": stacked, "action_mask": np.ones(4)})))
            np.testing.assert_allclose([found[name] for name in actions], np.ravel([*actions.values()]), atol=1e-4)
            obs = env.step(actions)[0]


def test_the_forms_cover_the_registry():
    assert {policy for policy, _ in FORMS} == set(POLICIES)


@pytest.mark.parametrize(("policy", "kind"), exhaustive_for(RELATIVES, FORMS))
def test_every_policy_acts_alike_over_whole_episodes(train, policy, kind):
    keys = SHORT | {"env.kwargs.kind": kind}
    if (policy, kind) in TEAM_FORMS:
        assert_same_team_actions(train(Wander, policy, 3000, keys), Wander(kind))
        return
    if (policy, kind) in DATA_FORMS:
        keys |= {"policy.collect.data_path": record(Walk(kind), episodes=30)}
    if policy == "dt":
        with pytest.raises(ding.InputError, match=r"acts with its own step.*ding\.load runs this one"):
            assert_same_actions(train(Walk, policy, 2, keys), Walk(kind))
        return
    if policy == "mbpo":
        keys |= {"policy.world_model": {"max_updates": 2, "rollouts_per_step": 1}}
    assert_same_actions(train(Walk, policy, 3000, keys), Walk(kind))


class Grid(Walk):
    action_space = spaces.Box(np.float32([[0, -np.inf], [2, 5]]), np.float32([[1, np.inf], [3, 5]]))

    def bit(self, action):
        return action[0, 0]


class Uneven(Walk):
    action_space = spaces.MultiDiscrete([2, 4], start=[3, -1])

    def bit(self, action):
        return action[1]

    def info(self):
        return {"action_mask": self.np_random.integers(2, size=6)}


@pytest.mark.parametrize(
    ("env", "kwargs", "keys"),
    [
        (Walk, {"kind": "hybrid"}, MEMORY),
        (Walk, {"kind": "continuous"}, MEMORY),
        (Walk, {"kind": "multi-binary"}, {}),
        (Uneven, {}, MEMORY),
        (Grid, {}, {}),
        (Interval, {}, {}),
        (Shifted, {}, {}),
        (Mixed, {}, {}),
        (Masked, {}, {}),
        (Masked, {"kind": "hybrid", "in_info": True}, {}),
        (Picture, {"channels_first": True}, {"policy.model": {"pixel_centering": True, "image_layer_norm": True}}),
        (Picture, {}, {"policy.model": {"strip_pooling": [1, 2], "pixel_centering": True, "backgrounds": 2}}),
        (Picture, {}, {"policy.model": {"encoder": "resnet18", "resnet_width": 4}}),
    ],
)
def test_every_kind_of_space(train, env, kwargs, keys):
    assert_same_actions(train(env, "a2c", 1000, SHORT | keys | {"env.kwargs": kwargs}), env(**kwargs))


class Clashing(Walk):
    observation_space = spaces.Dict(action=box(-np.inf, np.inf, 2), state=box(-np.inf, np.inf, 2))

    def observe(self):
        return dict.fromkeys(("action", "state"), super().observe())


def test_the_command_names_the_inputs_and_leaves_no_path_in_the_file(train):
    done = command("-m", "export", "--load-path", train(Clashing, "ppo", 0), "--output", "out/agent.onnx")
    assert done.stdout.splitlines()[:3] == [
        "input obs/action: float [batch, 2]",
        "input state: float [batch, 2]",
        "output action: int64 [batch]",
    ]
    assert not done.stderr and b".py" not in Path("out/agent.onnx").read_bytes()


def test_your_own_encoder(train):
    config = {
        "policy": {"model": {"encoder": lambda space: torch.nn.Sequential(torch.nn.Linear(2, 5), torch.nn.Dropout())}}
    }
    assert_same_actions(train(Walk, "a2c", 300, config), Walk(), config)


def test_a_file_that_acts_otherwise_is_not_written(train, monkeypatch):
    monkeypatch.setattr(graph.AgentGraph, "_scaled", lambda self, reals: reals)
    with pytest.raises(ding.RunError, match="differs"):
        export(train(Interval, "ppo", 0), "agent.onnx")
    assert not list(Path().glob("*onnx*"))
