"""Each algorithm that learns from a dataset, on a task that it fails without its own idea."""

import re

import numpy as np
import pytest
import torch
from gymnasium import spaces

import ding
from ding.policy.demonstrations.dqfd import DQfD
from tests.helpers import DATA_FORMS, last_agent, metrics, once_settled, play, result, same_weights, solving
from tests.recorded import matching, record, saying
from tests.toys import Chain, Constant, Delayed, Interval, Masked, Match, Mixed, Recall, Toy, box, vector

pytestmark = pytest.mark.slow

SMALL = {"policy.model.encoder_hidden_size_list": [32, 32]}
OFFLINE_Q = [("cql", "discrete"), ("cql", "continuous"), ("td3_bc", "continuous")]


def data(*args, **options):
    return {"policy.collect.data_path": record(*args, **options)}


@pytest.mark.parametrize("kind", ["discrete", "multi-discrete", "multi-binary", "continuous", "hybrid"])
def test_bc_copies_any_kind_of_action(train, kind):
    assert play(last_agent(train(None, "bc", 300, data(Mixed(kind), matching))), Mixed(kind)) == 1


@pytest.mark.parametrize(("policy", "scale", "advice"), [("iql", 1, []), ("bc", 1000, []), ("iql", 1000, ["1"])])
def test_large_logged_rewards_get_a_warning_with_a_scale_that_suits_them(train, logged, policy, scale, advice):
    train(None, policy, 1, data(Match("discrete"), matching) | {"env.reward_scale": scale})
    assert re.findall(r"env.reward_scale to about ([^,]+)", " ".join(logged)) == advice


def test_bc_acts_in_the_envs_own_range(train):
    run = train(Interval, "bc", 500, data(Interval(), lambda env: vector(3)))
    assert last_agent(run).act(vector(1)) == pytest.approx([3], abs=0.1)


@pytest.mark.parametrize(("policy", "kind"), OFFLINE_Q)
def test_offline_rl_does_better_than_data_that_is_mostly_wrong(train, policy, kind):
    def mostly_wrong(env):
        return saying(env, env.cue if env.np_random.random() < 0.35 else 1 - env.cue)

    keys = data(Delayed(kind, 3), mostly_wrong, 300) | SMALL
    assert play(last_agent(train(None, "bc", 300, keys)), Delayed(kind, 3)) == 0
    keys |= {"policy.learn": {"min_q_weight": 0.1, "num_actions": 3, "cloning_updates": 100}} if policy == "cql" else {}
    stop = once_settled(lambda agent: play(agent, Delayed(kind, 3), 8) == 1)
    run = train(None, policy, 1000, keys | {"log_env_steps": 50}, callbacks=stop)
    assert play(last_agent(run), Delayed(kind, 3)) == 1


class Ledge(Toy):
    """More pays more, up to a ledge at 0.2 that the careful recorded player never passes."""

    action_space = box(-1, 1)

    def move(self, action):
        return 1 + 2 * float(action[0]) if action[0] < 0.2 else -5.0, True, False


class Untried(Toy):
    """The recorded player only takes choice 0, which costs 1. The others cost 10."""

    action_space = spaces.Discrete(4)

    def move(self, action):
        return -10.0 if action else -1.0, True, False


@pytest.mark.parametrize(
    ("env", "policy", "plain", "keys"),
    [
        (Ledge, "cql", "sac", {"cloning_updates": 0}),
        (
            Ledge,
            "cql",
            "sac",
            {
                "min_q_weight": 0.01,
                "with_lagrange": True,
                "lagrange_thresh": 0.02,
                "learning_rate_lagrange": 0.03,
                "cloning_updates": 0,
            },
        ),
        (Ledge, "td3_bc", "td3", {"alpha": 0.2}),
        (Untried, "cql", "dqn", {}),
    ],
)
def test_offline_rl_keeps_to_what_the_data_supports(train, env, policy, plain, keys):
    shown = data(env(), lambda env: vector(env.np_random.uniform(-0.4, 0)) if isinstance(env, Ledge) else 0) | SMALL
    assert play(last_agent(train(env, policy, 500, shown | {"policy.learn": keys})), env(), 1) >= -1
    assert play(last_agent(train(env, plain, 500, shown)), env(), 1) <= -5


def cloning_keys(updates):
    """Most recorded actions are near -0.6, and the rest, which pay more, are near 0."""
    shown = data(Ledge(), lambda env: vector(env.np_random.normal(-0.6 * (env.np_random.random() < 0.8), 0.03)))
    return shown | SMALL | {"policy.learn": {"cloning_updates": updates, "min_q_weight": 0, "num_actions": 1}}


def test_cqls_actor_clones_the_data_before_it_follows_the_critic(train):
    keys = cloning_keys(200)
    assert last_agent(train(Ledge, "cql", 200, keys, name="run")).act(vector(1)) == pytest.approx([-0.5], abs=0.15)
    assert last_agent(train(Ledge, "cql", 400, keys, name="run", resume=True)).act(vector(1)) > 0


@pytest.mark.parametrize(
    ("policy", "kind"), [*OFFLINE_Q, pytest.param("r2d2", "discrete", marks=pytest.mark.exhaustive)]
)
def test_values_from_data(train, policy, kind):
    keys = {"policy.model.encoder_hidden_size_list": [32]}
    keys |= {"policy.learn": {"min_q_weight": 0, "num_actions": 1}} if policy == "cql" else {}
    keys |= {"policy.learn.target_theta": 0.1} if policy != "r2d2" else {"policy.unroll_len": 4}
    for env, updates, obs, right in [
        (Constant(kind, 5), 1500, vector(1), pytest.approx(10, abs=0.7)),
        (Chain(kind), 400, vector(-1), pytest.approx(1, abs=0.05)),
    ]:
        own = data(env, name=f"{updates}.hdf5") | {"log_env_steps": updates // 20}
        stop = once_settled(lambda agent: agent.value(obs) == right)  # noqa: B023
        assert last_agent(train(None, policy, updates, keys | own, callbacks=stop)).value(obs) == right


@pytest.mark.parametrize("policy", [policy for policy, kind in DATA_FORMS if kind == "discrete"])
def test_masks_in_data_are_honoured(train, policy):
    keys = data(Masked(), lambda env: 0 if env.t else 2) | SMALL
    keys |= {"policy.learn.per_train_iter_k": 200} if policy == "dqfd" else {}
    run = train(Masked, policy, {"iql": 20, "dt": 20, "bc": 100, "cql": 300}.get(policy, 1200), keys)
    assert play(last_agent(run), Masked()) == 6


class Lock(Toy):
    """Pays 1 for 12 right choices in a row. A wrong one ends it, and pays a little."""

    observation_space = spaces.Discrete(13)
    code = (1, 0, 0, 1, 1, 1, 0, 1, 0, 0, 1, 1)

    def observe(self):
        return self.t

    def move(self, action):
        right = action == self.code[self.t - 1]
        return float(self.t == 12) if right else 0.05, not right or self.t == 12, False


def unlocking(env):
    return env.code[env.t]


@pytest.mark.parametrize(("policy", "plain"), [("dqfd", "dqn"), ("r2d3", "r2d2")])
def test_demonstrations_open_a_lock_that_exploring_does_not(train, policy, plain):
    keys = solving(0.9, "dqn") | {"env.n_evaluator_episode": 1}
    keys |= {"policy.eval.evaluator.eval_env_steps": 500}
    shown = result(train(Lock, policy, 8000, keys | data(Lock(), unlocking, 2)))
    assert shown["stop_reason"] == "stop_value"
    assert result(train(Lock, plain, max(shown["env_step"], 3000), keys))["stop_reason"] == "budget"


def test_dqfds_margin_makes_it_play_well_before_its_first_step(train):
    keys = data(Untried(), lambda env: 0, 5) | SMALL | {"max_train_iter": 300}
    run = train(Untried, "dqfd", 100, keys)
    assert result(run)["env_step"] == 0 and play(last_agent(run), Untried(), 1) == -1
    assert play(last_agent(train(Untried, "dqfd", 100, keys | {"policy.learn.lambda2": 0})), Untried(), 1) == -10


def test_dqfd_keeps_its_demonstrations_and_favours_them(train, monkeypatch):
    batches, learn = [], DQfD.learn
    monkeypatch.setattr(DQfD, "learn", lambda self, batch: batches.append(batch) or learn(self, batch))
    keys = {
        "policy.other.replay_buffer.replay_buffer_size": 200,
        "policy.learn.per_train_iter_k": 10,
        "policy.nstep": 3,
    }
    keys |= data(Constant(length=10), episodes=1) | SMALL | {"env.kwargs.length": 10, "log_env_steps": 500}
    shares = [
        metrics(train(Constant, "dqfd", 3000, keys | {"policy.learn.demo_priority_bonus": bonus}))[-1][
            "learn/demo_share"
        ]
        for bonus in (0, 10)
    ]
    assert 0 < shares[0] < 0.1 < 0.15 < shares[1]
    moves = {(*batches[0]["reward"][1:, i].tolist(), *batches[0]["discount"][1:, i].tolist()) for i in range(64)}
    assert np.array(sorted(moves)) == pytest.approx(
        np.array([[1, 1, 0.9, 0.9], [1, 1.9, 0.9, 0.81], [1, 2.71, 0.9, 0.729]])
    )


def test_r2d3_recalls_a_cue_from_demonstrations(train):
    keys = solving(1, "dqn") | data(Recall(length=4), matching, 20) | {"env.kwargs.length": 4}
    assert play(ding.load(train(Recall, "r2d3", 20_000, keys)), Recall(length=4)) == 1


class Misleading(Match):
    """Pays for the opposite of what the expert does."""

    def move(self, action):
        reward, *ends = super().move(action)
        return 1 - reward, *ends


IMITATORS = [
    ("sqil", None, "discrete", 600),
    ("sqil", None, "continuous", 1200),
    ("ppo", "gail", "discrete", 8000),
    ("ppo", "guided_cost", "continuous", 12_000),
    ("a2c", "gail", "hybrid", 8000),
    ("dqn", "guided_cost", "discrete", 2000),
    ("sac", "gail", "continuous", 1200),
    ("sac", "guided_cost", "continuous", 1200),
]


@pytest.mark.parametrize(("policy", "model", "kind", "steps"), IMITATORS)
def test_imitation_follows_the_expert_and_never_reads_the_reward(train, policy, model, kind, steps):
    keys = data(Match(kind), matching) | SMALL | {"env.kwargs.kind": kind, "reward_model": model and {"type": model}}
    run = train(Misleading, policy, steps, keys)
    assert play(last_agent(run), Match(kind)) == 1
    if kind == "discrete":
        assert same_weights(run, train(Match, policy, steps, keys))


class Exit(Toy):
    """Choice 1 ends the episode, whenever it is taken."""

    def observe(self):
        return vector(self.t / 10)

    def move(self, action):
        return 1.0, action == 1, self.t >= 10


@pytest.mark.parametrize("model", ["gail", "guided_cost"])
@pytest.mark.parametrize("length", [2, 10])
def test_a_learned_reward_has_no_taste_of_its_own_for_long_or_short_episodes(train, model, length):
    keys = data(Exit(), lambda env: int(length < 10 and env.t == 1)) | SMALL | {"reward_model.type": model}
    stop = once_settled(lambda agent: play(agent, Exit(), 1) == length)
    run = train(Exit, "ppo", 20_000, keys | {"log_env_steps": 3000}, callbacks=stop)
    assert play(last_agent(run), Exit(), 1) == length


def test_guided_cost_recovers_the_experts_preferences_where_gails_reward_goes_flat(train, monkeypatch):
    def gap(model):
        models, part = [], ding.registry.REWARD_MODEL_REGISTRY.get(model)
        monkeypatch.setattr(part, "drain_metrics", lambda self: models.append(self) or [])
        train(Chain, "ppo", 30_000, shown | SMALL | {"reward_model.type": model})
        scores = models[0].score({"obs": torch.tensor([[-1.0], [-1.0]]), "action": torch.tensor([0, 1])})
        return abs(scores[1] - scores[0]).item()

    shown = data(Chain(), lambda env: int(env.np_random.random() < 0.8), 2000)
    assert gap("guided_cost") == pytest.approx(np.log(0.8 / 0.2), abs=0.3)
    assert gap("gail") < np.log(0.8 / 0.2) / 2
