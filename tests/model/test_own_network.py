"""The user's whole network, and the space that the user's modules are built for."""

from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn

import ding
from ding import InputError
from ding.build.parts import build_policy
from ding.capture.choice import users_code
from ding.config import load_config
from ding.envs import EnvSpec
from ding.model.runners import ActingNetwork
from ding.utils.tree import leaves
from tests.capture.test_graphs import assert_same_run, calls, case_of, short  # noqa: F401
from tests.cluster.conftest import fleets  # noqa: F401
from tests.config.test_idle_keys import idle
from tests.entry.test_export import assert_same_actions
from tests.helpers import DATA_FORMS, EVERY_FORM, TEAM_FORMS, last_agent, play, result, same_weights, solving, weights
from tests.run.test_resume import assert_resumes_exactly, small
from tests.toys import Match, Picture, Walk, box

REFUSED = {"r2d2": "LSTM", "r2d3": "LSTM", "ngu": "LSTM", "rainbow": "last layers", "iqn": "last layers"}
QUICK = [
    ("ppo", "continuous"),
    ("td3", "continuous"),
    ("cql", "continuous"),
    ("mpdqn", "hybrid"),
    ("mappo", "discrete"),
]
MASKED = spaces.Dict(observation=box(-1, 1, 3), action_mask=spaces.MultiBinary(2))


class Net(nn.Module):
    """It reads every entry of its space, and nothing else."""

    def __init__(self, space, outputs, middle=()):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width(space), 16), *middle, nn.Tanh(), nn.Linear(16, outputs))

    def forward(self, obs):
        return self.layers(torch.cat([leaf.float().reshape(leaf.shape[0], -1) for leaf in leaves(obs).values()], 1))


class Critic(Net):
    def __init__(self, space, outputs, action_size):
        super().__init__(spaces.Dict(obs=space, action=box(-1, 1, action_size)), outputs)

    def forward(self, obs, action):
        return super().forward({"obs": obs, "action": action})


def width(space):
    return sum(map(width, space.values())) if isinstance(space, spaces.Dict) else int(np.prod(space.shape))


def regularised(space, outputs):
    return Net(space, outputs, [nn.BatchNorm1d(16), nn.Dropout(0.2)])


def policy_of(name, model, observations=None, actions=None):
    cfg = load_config({"env": {"env_id": Walk}, "policy": {"type": name, "model": model}}).policy
    spec = EnvSpec.of(observations or box(-1, 1, 3), actions or spaces.Discrete(2), {})
    return build_policy(cfg, spec, torch.device("cpu"), 0)


def every_case():
    for form in dict.fromkeys(EVERY_FORM + TEAM_FORMS + DATA_FORMS):
        yield pytest.param(*form, marks=[pytest.mark.slow] * (form not in QUICK and form[0] not in REFUSED))


@pytest.mark.parametrize(("algorithm", "kind"), list(every_case()))
def test_every_policy_trains_the_network_or_refuses_it_with_the_reason(train, algorithm, kind):
    env, steps, keys = case_of(algorithm, kind)
    keys |= {"policy.model.network": Net} | ({"policy.model.lstm_size": 0} if "qmix" in algorithm else {})
    if algorithm in REFUSED:
        with pytest.raises(InputError, match=f"policy.model.network .*{REFUSED[algorithm]}.*policy.model.encoder"):
            train(env, algorithm, steps, keys)
        return
    before, after = (weights(train(env, algorithm, each, keys)) for each in (0, steps))
    own = [name for name in after if ".own." in name and name.endswith("weight")]
    assert own and all(not np.array_equal(before[name], after[name]) for name in own)
    assert all("mixer" in name for name in after if ".hidden.layers." in name and "world_model" not in name)


@pytest.mark.parametrize(("algorithm", "kind"), [("ppo", "discrete"), ("sac", "continuous")])
def test_it_learns_from_a_file_and_loads_only_when_named_again(train, algorithm, kind):
    Path("net.py").write_text("from tests.model.test_own_network import Net\n")
    keys = {"env.kwargs.kind": kind, "policy.model.network": "net.py:Net", "policy.learn.learning_rate": 0.01}
    keys |= {"policy.random_collect_size": 50, "policy.collect.n_sample": 64 if algorithm == "ppo" else 1}
    run = train(Match, algorithm, 3000, keys | solving(0.9, algorithm) | {"policy.eval.evaluator.eval_env_steps": 100})
    with pytest.raises(InputError, match=r"can't make ding import code.*other code with -c.*MyNetwork"):
        ding.load(run)
    assert play(last_agent(run, config={"policy": {"model": {"network": "net.py:Net"}}}), Match(kind)) > 0.85


def test_dropout_and_batch_norm_resume_exactly(train):
    assert_resumes_exactly(train, Walk, "dqn", small("dqn") | {"policy.model.network": regularised})


def test_one_parallel_collector_gives_the_serial_weights(train, fleets):  # noqa: F811
    keys = short("dqn") | {"policy.model.network": regularised, "parallel.max_lag": 0}
    assert same_weights(*(train(Walk, "dqn", 150, keys, parallel=parallel) for parallel in (False, True)))


@pytest.mark.slow
def test_it_exports(train):
    model = {"network": regularised, "critic_network": Net}
    run = train(Walk, "ppo", 100, short("ppo") | {"env.kwargs.kind": "continuous", "policy.model": model})
    assert_same_actions(run, Walk("continuous"), {"policy": {"model": model}})


def test_it_is_captured_only_on_request(train, calls):  # noqa: F811
    def normalised(space, outputs):
        return Net(space, outputs, [nn.BatchNorm1d(16)])

    assert users_code(policy_of("dqn", {"network": lambda space, outputs: nn.Linear(3, outputs)})) == "Linear"
    env, steps, keys = case_of("dqn", "discrete")
    keys |= {"policy.learn.optimizer_eps": 1e-3}  # a bias before batch norm has only rounding error as its gradient
    eager, captured = (
        train(env, "dqn", steps, keys | {"policy.model.network": normalised, "compile": each}) for each in (False, True)
    )
    assert 0 < len(calls) < result(captured)["train_iter"]
    assert_same_run(eager, captured, 1e-4)


def test_acting_and_targets_use_eval_mode_while_the_update_does_not():
    policy = policy_of("dqn", {"network": regularised}).train()
    rows = {"obs": torch.randn(8, 3)}
    assert not torch.equal(policy.actor(rows), policy.actor(rows))
    policy.target.update()
    acted, _ = ActingNetwork(policy.actor).run({"obs": rows["obs"][:1].numpy()}, None)
    torch.testing.assert_close(torch.from_numpy(acted), policy.target(rows)[:1])
    assert all(module.training for module in policy.actor.modules())


def test_twin_critics_differ_and_score_several_actions_for_each_row():
    pictures = Picture().observation_space
    for observations, model in (box(-1, 1, 3), {"network": Net}), (pictures, {"critic_network": Critic}):
        critic = policy_of("sac", model, observations, box(-1, 1, 2)).critic
        rows, actions = {"obs": torch.rand(5, *observations.shape)}, torch.rand(5, 4, 2)
        values = critic(rows, actions)
        assert values.shape == (2, 5, 4, 1) and not torch.allclose(values[0], values[1])
        torch.testing.assert_close(values[:, :, 3], critic(rows, actions[:, 3]))


def test_initial_weights_are_kept_and_the_deviation_is_added():
    def ones(space, outputs):
        return nn.Linear(3, outputs).apply(lambda layer: [nn.init.ones_(weight) for weight in layer.parameters()])

    output = policy_of("ppo", {"network": ones}, actions=box(-1, 1, 2)).actor({"obs": torch.ones(1, 3)})
    assert output[0].tolist() == pytest.approx([4, 4, np.log(0.6), np.log(0.6)])


def test_with_images_a_critic_network_keeps_actor_and_critic_apart():
    pictures = Picture().observation_space
    assert policy_of("ppo", {"network": Net}, pictures).critic is None
    policy = policy_of("ppo", {"critic_network": Net}, pictures)
    assert policy.actor.own is None and policy.critic.own is not None


@pytest.mark.parametrize(
    ("algorithm", "model", "observations", "message"),
    [
        ("dqn", {"network": "mlp"}, None, "should be file.py:Name"),
        ("dqn", {"network": lambda space: None}, None, r"should be Name\(observation_space, outputs\)"),
        ("dqn", {"network": nn.Linear(3, 2)}, None, r"to \[N, 3\], but it gives \[2, 2\]"),
        ("dqn", {"network": lambda space, outputs: nn.Identity()}, None, "no parameters"),
        ("dqn", {"critic_network": Net}, None, "has no separate critic"),
        ("ppo", {"critic_network": Net, "share_encoder": True}, None, "has no separate critic .share_encoder"),
        ("td3", {"critic_network": nn.Linear(4, 1)}, None, "2 critics need different weights"),
        ("td3", {"network": Net}, spaces.Dict(x=box(-1, 1, 3)), "action_size"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(algorithm, model, observations, message):
    with pytest.raises(InputError, match=message):
        policy_of(algorithm, model, observations, box(-1, 1, 1) if algorithm == "td3" else None)


def test_the_keys_of_the_built_in_network_get_a_warning_unless_one_remains(train, logged):
    keys = {"encoder": "mlp", "encoder_hidden_size_list": [8], "activation": "elu", "obs_norm": True}
    keys = {f"policy.model.{key}": value for key, value in keys.items()}
    train(Walk, "sac", 0, keys | {"policy.model.critic_network": Net})
    assert not idle(logged)
    train(Walk, "sac", 0, keys | {"policy.model.network": Net})
    assert idle(logged) == set(keys) and any("your own network takes the place" in line for line in logged)


def test_the_space_of_an_encoder_or_a_network_lists_what_its_input_has():
    for model in {"encoder": lambda space: Net(space, 4)}, {"network": Net}:
        assert policy_of("dqn", model, MASKED).actor({"obs": {"observation": torch.ones(1, 3)}}).shape == (1, 3)

    class Indifferent(nn.Linear):
        def __init__(self, space):
            super().__init__(3, 4)
            self.keys = list(space)

        def forward(self, obs):
            return super().forward(obs["observation"])

    assert policy_of("dqn", {"encoder": Indifferent}, MASKED).actor.encoder.module.keys == ["observation"]


def test_encoders_that_rely_on_the_mask_in_their_space_keep_their_weights():
    class ForEachKey(nn.ModuleDict):
        def __init__(self, space):
            super().__init__({key: nn.Linear(spaces.flatdim(part), 4) for key, part in space.items()})

        def forward(self, obs):
            return sum(self[key](value) for key, value in obs.items())

    assert "action_mask" in policy_of("dqn", {"encoder": ForEachKey}, MASKED).actor.encoder.module
    sized = policy_of("dqn", {"encoder": lambda space: Net(space["observation"], space["action_mask"].n)}, MASKED)
    assert sized.actor.encoder.size == 2
