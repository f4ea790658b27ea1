"""`env.wrappers`, `env.action_repeat`, and the wrappers that ding supplies."""

from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import ding
from ding.build.own_parts import import_own_modules
from ding.cli.dist_mode import FILES_FOLDER, _in_the_pod
from ding.cluster.bundle import Bundle
from ding.config import EnvConfig, load_config
from ding.config.changes import changes
from ding.config.code import withhold
from ding.entry import eval
from ding.envs import ObsPlusPrevActRewWrapper
from ding.envs.source import FactorySource, make_source
from tests.helpers import envs_of
from tests.run.test_resume import assert_resumes_exactly, small

SCALE = "import gymnasium\ndef scale(env, by):\n    return gymnasium.wrappers.TransformReward(env, lambda r: r * by)\n"


class Counter(gymnasium.Env):
    """Step t pays t, and the fifth ends the episode."""

    observation_space = spaces.Box(0, 9, (1,))

    def __init__(self, actions=None, info=None):
        self.action_space, self.info, self.taken = actions or spaces.Discrete(2), info or {}, []

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), self.info

    def step(self, action):
        self.t += 1
        self.taken.append(np.copy(action))
        if isinstance(action, np.ndarray):
            action *= 0
        return np.full(1, self.t, np.float32), self.t, self.t == 5, False, self.info


def config_of(env="CartPole-v1", **keys):
    return load_config({"env": {"env_id": env, **keys}, "policy": {"type": "ppo"}})


def make(env="CartPole-v1", **keys):
    return make_source(config_of(env, **keys).env).make()


@pytest.mark.parametrize(
    ("wrapper", "shape"),
    [
        ("gymnasium.wrappers.TimeAwareObservation", (5,)),
        ({"TimeAwareObservation": None}, (5,)),
        ({"gymnasium.wrappers:FrameStackObservation": {"stack_size": 3}}, (3, 4)),
        ({"gymnasium.wrappers.FrameStackObservation": {"stack_size": 3}}, (3, 4)),
        ({gymnasium.wrappers.FrameStackObservation: {"stack_size": 2}}, (2, 4)),
    ],
)
def test_each_way_to_name_a_wrapper_survives_being_stored(wrapper, shape):
    stored = config_of(wrappers=[wrapper]).to_dict()
    assert make(wrappers=[wrapper]).observation_space.shape == shape
    assert make_source(load_config(stored).env).make().observation_space.shape == shape


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        ("FrameStackObservation", "missing .* 'stack_size'; give arguments as"),
        ({"TimeLimit": {"max_episode_steps": 1, "steps": 3}}, "unexpected keyword argument 'steps'"),
        ({"TimeLimit": 3}, "should be {argument: value}"),
        ({"TimeLimit": None, "max_episode_steps": 3}, "should hold one wrapper"),
        ("TimeLimt", "nearest is 'TimeLimit'"),
        ("gymnasium.wrappers", "should be a class or a function"),
    ],
)
def test_a_wrapper_that_cannot_be_called_is_refused_before_any_env_is_made(wrapper, message):
    with pytest.raises(ding.InputError, match=message):
        make_source(config_of(wrappers=[wrapper]).env)


@pytest.mark.parametrize("wrapper", ["TimeLimit", "own.scale", {"own.scale": {"by": 2}}, {"own:scale": {"by": 2}}])
def test_a_checkpoint_never_loads_a_wrapper_that_it_names(wrapper):
    stored = config_of().to_dict()
    stored["env"]["wrappers"] = [wrapper]
    stored["policy"]["eval"]["evaluators"] = {"other": {"env": {"wrappers": [wrapper]}}}
    for _, env in load_config(withhold(stored)).evaluators().values():
        with pytest.raises(ding.InputError, match="can't make ding import code"):
            make_source(env)


def test_a_wrapper_in_a_file_travels_to_a_cluster_and_may_move_but_its_arguments_may_not_change():
    for name in ("own.py", "moved.py"):
        Path(name).write_text(SCALE)
    config = config_of(wrappers=[{"own.py:scale": {"by": 2}}])
    assert import_own_modules(config) == [str(Path("own.py").resolve())]
    bundle = Bundle.gather([], 10**8)
    assert next(iter(_in_the_pod(config.to_dict(), bundle)["env"]["wrappers"][0])).startswith(FILES_FOLDER)
    assert not changes(config.to_dict(), config_of(wrappers=[{"moved.py:scale": {"by": 2}}]))
    assert [x.allowed for x in changes(config.to_dict(), config_of(wrappers=[{"own.py:scale": {"by": 3}}]))] == [False]


def test_a_function_may_be_a_wrappers_argument(train):
    run = train(Counter, "a2c", 100, {"env.wrappers": [{"TransformReward": {"func": lambda reward: -reward}}]})
    assert (
        eval({"env": {"env_id": Counter, "wrappers": [{"TransformReward": {"func": np.sign}}]}}, load_path=run).returns[
            0
        ]
        == 5
    )


def test_a_repeated_action_sums_its_rewards_and_stops_with_the_episode():
    env = make(Counter, action_repeat=2, kwargs={"actions": spaces.Box(0, 1)})
    env.reset()
    steps = [env.step(np.ones(1)) for _ in range(3)]
    assert [(obs[0], reward, ended) for obs, reward, ended, *_ in steps] == [(2, 3, False), (4, 7, False), (5, 5, True)]
    assert np.ravel(env.unwrapped.taken).tolist() == [1] * 5


def test_the_time_limit_is_inside_the_repeat_and_wrappers_are_outside():
    env = make(Counter, action_repeat=2, max_episode_steps=3, wrappers=[{"FrameStackObservation": {"stack_size": 2}}])
    env.reset()
    assert env.step(0)[0].tolist() == [[0], [2]]
    assert env.step(0)[1:4] == (3, False, True)


def test_a_family_with_its_own_action_repeat_is_not_repeated_twice():
    class OwnConfig(EnvConfig):
        action_repeat: int = 4

    env = FactorySource(OwnConfig(), Counter).make()
    env.reset()
    assert env.step(0)[1] == 1


def test_action_repeat_rules_out_a_native_vector_form():
    with envs_of("CartPole-v1", 1, "auto", action_repeat=3) as envs:
        envs.reset(0)
        assert envs.step(np.zeros(1, int))["reward"].tolist() == [3]


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (lambda: Counter(info={"action_mask": [1, 0]}), "may become forbidden"),
        (lambda num_envs: gymnasium.vector.SyncVectorEnv([Counter] * num_envs), "needs single envs"),
    ],
)
def test_envs_that_action_repeat_cannot_serve(env, message):
    with pytest.raises(ding.InputError, match=message), envs_of(env, 1, "auto", action_repeat=2):
        pass


def test_a_run_with_wrappers_and_action_repeat_resumes_exactly(train):
    keys = {"env.action_repeat": 2, "env.wrappers": ["ding.envs.ObsPlusPrevActRewWrapper"]}
    assert_resumes_exactly(train, "CartPole-v1", "a2c", small("a2c") | keys)


def test_an_observation_holds_the_action_and_the_reward_that_led_to_it():
    env = ObsPlusPrevActRewWrapper(Counter())
    seen = [env.reset()[0], env.step(1)[0], env.step(0)[0], env.reset()[0]]
    assert [(x["obs"][0], x["prev_action"], x["prev_reward_extrinsic"][0]) for x in seen] == [
        (0, -1, 0),
        (1, 1, 1),
        (2, 0, 2),
        (0, -1, 0),
    ]
    assert all(map(env.observation_space.contains, seen))


@pytest.mark.parametrize(
    "actions",
    [
        spaces.Box(1, 2, (2,)),
        spaces.MultiDiscrete([2, 3]),
        spaces.MultiBinary(2),
        spaces.Dict(a=spaces.Tuple([spaces.Discrete(2, start=3)])),
    ],
    ids=lambda space: type(space).__name__,
)
def test_the_previous_action_is_within_its_declared_space(actions):
    env, action = ObsPlusPrevActRewWrapper(Counter(actions)), actions.sample()
    expected = spaces.flatten(env.observation_space["prev_action"], action).tolist()
    first, second = env.reset()[0], env.step(action)[0]
    assert first in env.observation_space and second in env.observation_space
    assert spaces.flatten(env.observation_space["prev_action"], second["prev_action"]).tolist() == expected


def test_the_previous_action_does_not_hide_a_mask():
    def masked():
        space = spaces.Dict(t=Counter.observation_space, action_mask=spaces.MultiBinary(2))
        return gymnasium.wrappers.TransformObservation(
            Counter(), lambda t: {"t": t, "action_mask": np.int8([0, 1])}, space
        )

    with envs_of(masked, 1, wrappers=[ObsPlusPrevActRewWrapper]) as envs:
        assert envs.reset(0)["action_mask"].tolist() == [[False, True]]


def test_an_unknown_id_suggests_a_module_and_no_unlike_name():
    with pytest.raises(ding.InputError, match="as in module:highway-fast-v0") as error:
        make("highway-fast-v0")
    assert "nearest" not in str(error.value)
