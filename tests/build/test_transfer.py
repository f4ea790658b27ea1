"""Starting a run from the weights of another, above all of one that learned offline."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import ding
from ding import InputError
from ding.config import load_config
from ding.config.inherited import as_preset
from ding.run.checkpoint import open_checkpoint
from tests.config.test_idle_keys import idle
from tests.helpers import TOYS, command, last_agent, metrics, play, same_weights, untimed, weights
from tests.recorded import record, save, saying
from tests.toys import Masked, Toy, Walk, box, vector

PAIRS = [
    *((*pair.split(), "discrete") for pair in ("cql dqn", "cql sac", "iql dqn", "iql sac", "iql ppo", "bc ppo")),
    *((*pair.split(), "continuous") for pair in ("cql sac", "cql td3", "iql sac", "iql td3", "td3_bc td3")),
    ("td3_bc", "sac", "continuous"),
    ("rebrac", "td3", "continuous"),
    ("bc", "ppo", "continuous"),
    ("bc", "ppo_lagrangian", "discrete"),
    ("bc", "ppo", "hybrid"),
    ("bc", "ppg", "multi-discrete"),
]
SMALL = {"policy.model.encoder_hidden_size_list": [16], "loggers": []}
SMALL |= {"policy.learn.batch_size": 16, "policy.learn.learning_rate": 0.02}
OBSERVATIONS = np.random.default_rng(0).normal([0, 12], [4, 8], (40, 2)).astype(np.float32)


class Store(Toy):
    """Whole numbers as observations. It notes each observation with the action that followed."""

    observation_space = spaces.Box(-20, 40, (2,), np.int64)

    def __init__(self, kind="discrete"):
        self.kind = kind
        self.action_space = spaces.Discrete(5, start=-1) if kind == "discrete" else box(0, 10)

    def observe(self):
        self.obs = self.np_random.integers(-10, 30, 2)
        return self.obs

    def move(self, action):
        PLAYED.append((self.obs, action))
        return -abs(float(np.sum(action)) - 3), False, self.t >= 10


PLAYED = []


class Contrary(Walk):
    """It pays for the opposite of what `by_the_clock` does."""

    def move(self, action):
        return float(self.bit(action) != (self.t > 9)), False, self.t >= 20


def by_the_clock(env):
    return saying(env, int(env.t > 8))


@pytest.fixture
def offline(train):
    def run(policy, kind="discrete"):
        data = {"policy.collect.data_path": record(Walk(kind), by_the_clock, episodes=6), "env.kwargs.kind": kind}
        return train(Walk, policy, 15, SMALL | data)

    return run


@pytest.fixture
def without_env(train):
    """The data shows only some of Store's actions."""

    def run(policy, kind):
        high = OBSERVATIONS[:, 0] > 0
        actions = high + (OBSERVATIONS[:, 1] > 12) * 1 if kind == "discrete" else np.float32(2 + 4 * high)
        ends = np.arange(40) % 10 == 9
        arrays = {"observations": OBSERVATIONS, "actions": actions, "rewards": high * 1.0, "terminals": ends}
        keys = {"policy.collect.data_path": save("log.npz", arrays | {"timeouts": ends})}
        return train(None, policy, 20, SMALL | keys)

    return run


def actions_of(run, observations=OBSERVATIONS):
    agent = last_agent(run)
    return np.array([gymnasium.spaces.flatten(agent.policy.spec.action_space, agent.act(obs)) for obs in observations])


def stored_policy_config(run):
    return open_checkpoint(run / "ckpt" / "last.safetensors").config["policy"]


@pytest.mark.parametrize(("first", "second", "kind"), PAIRS)
def test_the_loaded_policy_acts_as_it_did_offline_until_its_first_update(first, second, kind, offline, train, logged):
    donor = offline(first, kind)
    logged.clear()
    keys = {"env.kwargs.kind": kind, "policy.random_collect_size": 200, "policy.collect.n_sample": 8, "seed": 3}
    keys |= {"policy.cost_limit": 1} if second == "ppo_lagrangian" else {}
    run = train(Walk, second, 64, keys, load_path=donor)
    assert not idle(logged)
    assert any(f"({first}): loaded a" in message for message in logged)
    assert len(np.unique(actions_of(donor), axis=0)) > 1
    np.testing.assert_allclose(actions_of(run), actions_of(donor), atol=1e-5)
    loaded = weights(run)
    for name in (name for name in loaded if ".network." in name):
        leader = re.sub(r"^(target|first_actor).network", "actor", name).replace("_target.network", "")
        assert np.array_equal(loaded[name], loaded[leader])
    for name in (name for name in loaded if name.endswith("moments.mean")):
        assert np.array_equal(loaded[name], weights(donor)["actor.encoder.moments.mean"])


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [("cql", "dqn", "discrete"), ("bc", "ppo", "discrete"), ("bc", "ppo", "continuous"), ("iql", "td3", "continuous")],
)
def test_a_run_with_no_env_loads_into_one_with_integer_observations_and_more_actions(
    first, second, kind, without_env, train
):
    donor = without_env(first, kind)
    run = train(Store, second, 0, {"env.kwargs.kind": kind}, load_path=donor)
    before, after = last_agent(donor), last_agent(run)
    old, new = (np.ravel([agent.act(obs.round()) for obs in OBSERVATIONS]) for agent in (before, after))
    assert len(set(old)) > 1
    if (second, kind) == ("ppo", "continuous"):  # it may now leave the data's range, where it was clipped before
        assert after.policy.spec.action_space == box(0, 10)
        new = new.clip(2, 6)
        deviations = [x.policy.actor({"obs": x.policy.noise((1, 2))})[0, -1].exp().item() for x in (before, after)]
        assert deviations[0] * 2 == pytest.approx(deviations[1] * 5)  # the same in the env's units
    np.testing.assert_allclose(new, old, atol=1e-4)


def test_a_run_without_masks_loads_into_an_env_that_has_them(train):
    arrays = {"observations": vector(0, 1), "actions": [2, 2], "rewards": [0, 0], "terminals": [0, 1]}
    donor = train(None, "bc", 20, SMALL | {"policy.collect.data_path": save("log.npz", arrays)})
    run = train(Masked, "ppo", 32, {"env.kwargs.in_info": True, "policy.collect.n_sample": 32}, load_path=donor)
    assert metrics(run)[-1]["train_iter"] > 0


def test_the_loaded_policy_plays_the_warm_up_at_the_final_epsilon_unless_the_config_says_otherwise(
    without_env, train, logged
):
    donor = without_env("cql", "discrete")

    def agreement(keys):
        PLAYED.clear()
        train(Store, "dqn", 200, {"env.manager.type": "base"} | keys, load_path=donor)
        agent = last_agent(donor)
        return np.mean([agent.act(obs) == action for obs, action in PLAYED])

    assert 0.9 < agreement({}) < 1
    assert any("the loaded policy plays the warm-up" in x and "ε starts at 0.05" in x for x in logged)
    assert agreement({"policy.other.eps.end": 0}) == 1
    assert agreement({"policy.other.eps": {"start": 1, "end": 0.05, "decay": 10_000}}) < 0.4  # as by default
    assert agreement({"policy.collect.uniform_warm_up": True}) < 0.4


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("cql", "dqn", "discrete"),
        ("iql", "sac", "discrete"),
        ("iql", "sac", "continuous"),
        ("td3_bc", "td3", "continuous"),
    ],
)
def test_the_cloning_loss_holds_the_policy_until_it_fades(first, second, kind, offline, train):
    donor = offline(first, kind)
    keys = {"env.kwargs.kind": kind, "policy.random_collect_size": 160, "policy.discount_factor": 0, "loggers": []}
    keys |= {"policy.learn": {"learning_rate": 0.01, "batch_size": 32, "update_per_collect": 4}}
    keys |= {"policy.collect.n_sample": 8} | ({"policy.other.eps": 0.3} if second == "dqn" else {})
    keys |= {"policy.collect.noise_sigma": 0.5} if second == "td3" else {}
    start = play(last_agent(donor), Contrary(kind), 3)
    held, free = (
        train(Contrary, second, 400, keys | {"policy.learn.cloning_weight": weight}, load_path=donor)
        for weight in (200, {"start": 200, "end": 0, "decay": 200})
    )
    assert play(last_agent(held), Contrary(kind), 3) < start + 3
    assert play(last_agent(free), Contrary(kind), 3) > start + 6


@pytest.mark.parametrize("alpha", [None, 0.05])
def test_the_temperature_is_the_loaded_one_unless_the_config_gives_another(offline, train, alpha):
    donor = offline("cql", "continuous")
    keys = {"env.kwargs.kind": "continuous"} | ({"policy.learn.alpha": alpha} if alpha else {})
    loaded, own = (
        last_agent(x).policy.log_alpha.exp().item() for x in (donor, train(Walk, "sac", 8, keys, load_path=donor))
    )
    assert own == pytest.approx(alpha or loaded)


def test_a_run_still_loads_after_its_cloning_weight_was_set_to_null(offline):
    config = {"env": {"env_id": Walk}, "policy": {"type": "dqn"}}
    with ding.Trainer(config, load_path=offline("cql")) as trainer:
        trainer.set("policy.learn.cloning_weight", None)
        run = trainer.train(env_steps=16).run_directory
    assert last_agent(run).policy.weights().keys() == weights(run).keys()


def test_a_decision_transformer_aims_at_the_best_return_of_its_new_data(offline, train):
    keys = SMALL | {"policy.collect.data_path": record(Walk(), episodes=3, name="new.hdf5")}
    donor = offline("dt")
    old, alone, loaded = donor, train(Walk, "dt", 1, keys), train(Walk, "dt", 1, keys, load_path=donor)
    old, alone, loaded = (weights(run)["actor.best_return"] for run in (old, alone, loaded))
    assert old != alone == loaded


def test_a_resumed_run_cannot_add_the_cloning_loss(train):
    train(Walk, "dqn", 16, name="run")
    with pytest.raises(InputError, match=r"cloning_weight.*copy of the initial actor"):
        train(Walk, "dqn", 32, {"policy.learn.cloning_weight": 1}, name="run", resume=True)


def test_an_agent_from_a_table_keeps_its_columns_and_the_units_of_its_values(train):
    rows = [f"{day // 10},{x},{y},{2 + 4 * (x > 0)}.5,1" for day, (x, y) in enumerate(OBSERVATIONS)]
    Path("log.csv").write_text("\n".join(["shop,stock,day,order,profit", *rows]))
    columns = {"episode": "shop", "observation": ["stock", "day"], "action": "order", "reward": "profit"}
    keys = {"policy.collect": {"data_path": "log.csv", "columns": columns}, "env.reward_scale": 0.1}
    donor = train(None, "iql", 15, SMALL | keys | {"policy.discount_factor": 0.8})
    source = {"exp_name": "online", "env": {"env_id": Store, "kwargs": {"kind": "continuous"}}, "loggers": []}
    with ding.Trainer(source, policy="sac", load_path=donor) as trainer:
        row = {"stock": 3, "day": 7}
        assert trainer.agent.act(row) == pytest.approx(last_agent(donor).act(row), abs=1e-5)
        assert (trainer.config.policy.discount_factor, trainer.config.env.reward_scale) == (0.8, 0.1)
        assert trainer.config.policy.learn.cloning_weight(0) == 5
        assert trainer.policy.log_alpha.exp().item() == pytest.approx(0.01)


def test_it_says_what_it_took_and_left(offline, train, logged):
    donor = offline("cql", "continuous")
    run = train(Walk, "sac", 0, {"env.kwargs.kind": "continuous"}, load_path=donor)
    assert any(
        "loaded actor, critic, the temperature, the observation normaliser; not loaded: log_multiplier (sac has" in x
        for x in logged
    )
    assert weights(run)["log_alpha"] == weights(donor)["log_alpha"] != np.float32(np.log(0.2))
    train(Walk, "ppo", 0, load_path=offline("bc"))
    assert any("loaded actor, the observation normaliser; new: critic" in x for x in logged)
    train(Walk, "ppo", 0, load_path=offline("iql"))
    assert any("loaded actor, state_value as critic" in x and "not loaded: critic (ppo has no" in x for x in logged)


@pytest.mark.parametrize(
    ("first", "second", "kind", "keys", "reason"),
    [
        ("bc", "dqn", "discrete", {}, "in bc it gives the logits of its actions, and in dqn action values"),
        ("bc", "sac", "continuous", {}, "with no tanh, and in sac actions that are squashed"),
        ("iql", "ppo", "continuous", {}, "squashed"),
        ("cql", "c51", "discrete", {}, "don't mean the same"),
        ("bc", "ppo", "discrete", {"activation": "tanh"}, "activation was 'relu', and is now 'tanh'"),
        ("cql", "dqn", "discrete", {"obs_norm": False}, "obs_norm was True, and is now False"),
        ("cql", "dqn", "discrete", {"encoder_hidden_size_list": [8]}, r"shape \[16\], not \[8\]"),
    ],
)
def test_if_no_network_fits_it_is_refused_with_the_reason(first, second, kind, keys, reason, offline, train):
    with pytest.raises(InputError, match=f"(?s)don't fit.*{reason}"):
        train(Walk, second, 0, {"env.kwargs.kind": kind, "policy.model": keys}, load_path=offline(first, kind))


def test_dqn_gets_the_same_values_with_or_without_a_dueling_head(offline, train):
    donor = offline("cql")
    runs = donor, train(Walk, "dqn", 0, {"policy.model.dueling": False}, load_path=donor)
    runs += (train(Walk, "dqn", 0, {"policy.model.dueling": True}, load_path=runs[1]),)
    policies = [last_agent(run).policy for run in runs]
    rows = {"obs": policies[0].noise((5, 2))}
    first, *others = (policy.q_values(policy.actor(rows)).detach().numpy() for policy in policies)
    np.testing.assert_allclose(others, [first, first], atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [("cql", "dqn", "discrete"), ("td3_bc", "td3", "continuous"), ("bc", "ppo", "discrete")],
)
def test_it_resumes_exactly_and_needs_the_donor_no_more(first, second, kind, without_env, train):
    donor = without_env(first, kind)
    keys = {"env.kwargs.kind": kind, "policy.random_collect_size": 32, "policy.collect.n_sample": 16, "loggers": []}
    keys |= {"log_env_steps": 32, "policy.learn.batch_size": 16}
    whole = train(Store, second, 160, keys, load_path=donor)
    train(Store, second, 16, keys, name="parts", load_path=donor)
    train(Store, second, 96, keys, name="parts", load_path=donor, resume=True)
    parts = train(Store, second, 160, keys, name="parts", resume=True)
    assert same_weights(whole, parts)
    assert untimed(whole) == untimed(parts)
    assert stored_policy_config(whole) == stored_policy_config(parts)
    assert metrics(whole)[-1]["train_iter"] > 0


def test_a_trainer_keeps_the_inherited_defaults_when_a_key_is_set(offline):
    source = {"exp_name": "run", "env": {"env_id": Walk}, "policy": {"type": "dqn"}, "loggers": []}
    with ding.Trainer(load_config(source), load_path=offline("cql")) as trainer:
        trainer.train(env_steps=16).set("policy.learn.grad_norm", 5)
        assert trainer.config.policy.other.eps(0) == 0.05
        assert trainer.config.policy.model.encoder_hidden_size_list == (16,)


def test_a_tuned_config_yields_to_the_donor(offline, train):
    tuned = as_preset({"eps": {"end": 0.01, "decay": 500}})
    model = as_preset({"encoder_hidden_size_list": [4]})
    run = train(Walk, "dqn", 0, {"policy.other": tuned, "policy.model": model}, load_path=offline("cql"))
    assert stored_policy_config(run)["other"]["eps"] == 0.01


def test_the_command_needs_no_config(offline):
    flags = "-e", f"{TOYS}:Walk", "--env-step", 16, "-o", "policy.eval.evaluator.eval_freq=0"
    done = command("--load-path", offline("cql"), "-p", "dqn", "--exp-name", "online", *flags)
    assert done.returncode == 0, done.stderr
    assert "loaded actor" in done.stderr
    assert "ε starts at 0.05" in done.stderr


def test_the_normaliser_of_an_online_run_goes_on_learning(train):
    keys = {"policy.collect.n_sample": 16}
    donor = train(Walk, "a2c", 32, keys)
    count = "actor.encoder.moments.count"
    assert weights(train(Walk, "a2c", 32, keys, load_path=donor))[count] > weights(donor)[count]


@pytest.mark.parametrize(
    ("kind", "ends", "reason"),
    [("discrete", [0, 1], "one Box"), ("continuous", [[0, 0], [1, 1]], "one number"), ("continuous", [6, 2], "low")],
)
def test_an_action_range_that_cannot_apply_is_refused(kind, ends, reason, train):
    with pytest.raises(InputError, match=f"env.action_range.*{reason}"):
        train(Store, "ppo", 0, {"env.kwargs.kind": kind, "env.action_range": ends})


def test_actions_keep_to_the_action_range_and_to_the_envs_bounds(train):
    PLAYED.clear()
    train(Store, "td3", 200, {"env.kwargs.kind": "continuous", "env.action_range": [-4, 4], "env.manager.type": "base"})
    actions = [action.item() for _, action in PLAYED]
    assert min(actions) == 0
    assert 3.5 < max(actions) <= 4
