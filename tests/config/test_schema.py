import json
import math
import time

import pytest
from easydict import EasyDict

from ding import InputError
from ding.config import Schedule, load_config
from ding.config.overrides import parse_overrides
from ding.config.yaml_text import format_yaml, parse_yaml

BASE = {"env": {"env_id": "CartPole-v1"}, "policy": {"type": "dqn"}}
YAML = "max_env_step: 1e6\nenv:\n  env_id: CartPole-v1\npolicy:\n  type: dqn\n  learn:\n    learning_rate: 1e-4\n"
SAME = {"max_env_step": 10**6, "env": BASE["env"], "policy": {"type": "dqn", "learn": {"learning_rate": 0.0001}}}


def loaded(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_config(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.yaml", YAML),
        ("a.YML", YAML),
        ("mes données é.yaml", "\ufeff# café\r\n" + YAML.replace("\n", "\r\n")),
        ("a.yaml", YAML.encode("utf-16")),
        ("a.yaml", YAML.replace("1e6", "1_000_000").replace("1e-4", "'1E-4'")),
        ("a.yaml", YAML.replace("1e6", "01000000")),
        ("a.json", "\ufeff" + json.dumps(SAME)),
        ("mes données é.py", f"\ufeff# café\r\nmain_config = {SAME}\r\n"),
    ],
)
def test_a_file_as_people_save_it(tmp_path, name, content):
    assert loaded(tmp_path / name, content) == load_config(SAME)


def test_the_two_dicts_merge():
    main = EasyDict(env=dict(env_id="CartPole-v1", manager=dict(max_retry=7)))
    create = EasyDict(env=dict(type="gym"), policy=dict(type="ppo"), env_manager=dict(type="base"))
    config = load_config((main, create))
    assert (config.policy.type, config.env.manager.type, config.env.manager.max_retry) == ("ppo", "base", 7)
    assert "type" not in main.env


def test_overrides_are_typed():
    given = ["policy.learn.learning_rate=1e-4", "max_env_step=1e6", "env.kwargs.g=1e-3", "env.kwargs.country=no"]
    config = load_config(BASE, parse_overrides([*given, "policy.model.encoder_hidden_size_list=[8, 4]"]))
    assert (config.policy.learn.learning_rate(0), config.max_env_step) == (1e-4, 10**6)
    assert config.env.kwargs == {"g": 0.001, "country": "no"}
    assert config.policy.model.encoder_hidden_size_list == (8, 4)


def test_a_partial_section_keeps_the_policys_own_defaults():
    policy = load_config(BASE, {"policy.other.eps.decay": 50, "policy.model.dueling": False}).policy
    assert (policy.other.eps(0), policy.other.eps(50), policy.model.encoder_hidden_size_list) == (1, 0.05, (128, 128))


def test_one_evaluation_clock_withdraws_the_other():
    config = load_config(BASE, {"policy.eval.evaluator.eval_env_steps": 5, "policy.eval.evaluator.eval_freq": 0})
    assert config.evaluators() == {}


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("policy.learn.learning_rat", 0.1, ["policy.learn.learning_rat;", "nearest is policy.learn.learning_rate"]),
        ("policy.learning_rate", 0.1, ["nearest is policy.learn.learning_rate"]),
        ("max_env_steps", 1, ["nearest is max_env_step"]),
        ("policy.discount_factor", 9.9, ["policy.discount_factor", "9.9"]),
        ("policy.learn.batch_size", "many", ["policy.learn.batch_size", "'many'"]),
        ("policy.learn.batch_size", True, ["policy.learn.batch_size"]),
        ("policy.learn.batch_size", 2.5, ["policy.learn.batch_size"]),
        ("policy.learn.learning_rate", "fast", ["policy.learn.learning_rate", "'fast'"]),
        ("policy.learn.learning_rate", math.nan, ["policy.learn.learning_rate", "finite"]),
        ("policy.learn.learning_rate", {"end": 0}, ["needs decay"]),
        ("policy.other.eps.start", 2, ["policy.other.eps", "from 0 to 1"]),
        ("policy.learn.optimizer", "rmsprob", ["'rmsprob'", "nearest is 'rmsprop'"]),
        ("policy.type", "impalla", ["'impalla'", "nearest is 'impala'"]),
        ("policy.model.encoder", "natur", ["nearest is 'nature'"]),
        ("env.manager.type", "subproces", ["nearest is 'subprocess'"]),
        ("env", {"type": "atari", "env_id": "PongNoFrameskip-v4", "frame_siz": 1}, ["nearest is env.frame_size"]),
        ("env", {"type": "atari", "env_id": "ALE/Brekout-v5"}, ["'ALE/Brekout-v5'", "nearest is 'ALE/Breakout-v5'"]),
        ("env.env_id", "missing.py:Env", ["no such file: missing.py"]),
        ("policy.learn", 3, ["policy.learn should hold keys"]),
        ("policy.eval.evaluators", {"../x": {}}, ["../x"]),
        ("policy.eval.evaluators.held_out.env.kwarg", {}, ["nearest is policy.eval.evaluators.held_out.env.kwargs"]),
        ("plateau", [{"key": "policy.learn.learning_rat"}], ["nearest is 'policy.learn.learning_rate'"]),
        ("plateau", [{"patiense": 1}], ["patience"]),
    ],
)
def test_a_mistake_is_named(key, value, words):
    with pytest.raises(InputError) as error:
        load_config(BASE, {key: value})
    assert all(word in str(error.value) for word in words), error.value


@pytest.mark.parametrize(
    ("policy", "name", "meant"),
    [("ppo", "n_steps", "collect.n_sample"), ("dqn", "n_steps", "nstep"), ("sac", "ent_coef", "learn.alpha")],
)
def test_a_name_from_stable_baselines3_points_to_this_policys_key(policy, name, meant):
    with pytest.raises(InputError, match=f"the nearest is policy.{meant}$"):
        load_config(BASE, {"policy.type": policy, f"policy.{name}": 1})


def test_all_mistakes_are_reported_together():
    with pytest.raises(InputError) as error:
        load_config(BASE, {"sead": 1, "env.stop_valu": 1, "policy.nstep": 0})
    assert len(str(error.value).splitlines()) == 3


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.yaml", YAML + "max_env_step: 5\n", "line 8: the key 'max_env_step' is given twice, first on line 1"),
        ("a.json", '{"seed": 1, "seed": 2}', "'seed' is given twice"),
        ("a.py", "main_config = {'seed': 1, 'seed': 2}", "line 1: the key 'seed' is given twice"),
        ("a.py", "main_config = dict(seed=1, seed=2)", "repeated: seed"),
        ("a.yaml", YAML.replace("1e6", "1:30"), "max_env_step"),
        ("a.yaml", YAML.replace("1e-4", "0,001"), "learning_rate"),
        ("a.yaml", YAML.replace("  type", "\ttype"), "line 5"),
        ("a.yaml", "# caf\xe9\n".encode("latin-1") + YAML.encode(), "UTF-8"),
        ("a.yaml", "", "holds nothing"),
        ("a.yaml", "x: !!python/object/apply:os.getcwd []", "python/object"),
        ("a.yaml", "#" * 1_000_001, "at most 1 MB"),
        ("a.yaml", "a: " + "[" * 100_000, "more than 32 deep"),
        ("a.json", "[" * 100_000, "more than 32 deep"),
        ("a.yaml", BOMB, "more than 100,000 values"),
        ("a.yaml", "a: &a [*a]", "refers to the value that holds it"),
        ("a.py", "\nmain_config = dict(x=undefined)", "line 2: NameError"),
        ("a.py", "config = {}", "no main_config"),
        ("a.toml", "", "ends in .py"),
    ],
    ids=range(18),
)
def test_a_bad_file_is_refused_quickly_with_its_cause(tmp_path, name, content, cause):
    start = time.process_time()
    with pytest.raises(InputError, match=cause):
        loaded(tmp_path / name, content)
    assert time.process_time() - start < 5


def test_written_yaml_reads_back():
    data = {"texts": ["1e-4", "no", "010", "None", "1:30", "é: #"], "numbers": [1e-8, 1e22, 3], "nothing": None}
    assert parse_yaml(format_yaml(data)) == data


@pytest.mark.parametrize(
    ("schedule", "values"),
    [
        (3, [3, 3, 3]),
        ({"start": 1, "end": 0, "decay": 100}, [1, 0.5, 0]),
        ({"start": 1, "end": 0, "decay": 100, "delay": 50}, [1, 1, 0]),
        ({"type": "exponential", "start": 2, "end": 1, "decay": 50}, [2, 1 + math.exp(-1), 1 + math.exp(-4)]),
        ({"type": "piecewise", "points": [[10, 1], [90, 5], [100, 2]]}, [1, 3, 2]),
    ],
)
def test_a_schedule_gives_its_values_and_survives_a_round_trip(schedule, values):
    read = Schedule.model_validate(schedule)
    assert [read(step) for step in (0, 50, 200)] == pytest.approx(values)
    assert Schedule.model_validate(read.model_dump())(50) == read(50)


def test_a_word_in_place_of_a_list_is_shown_as_one():
    with pytest.raises(InputError, match=r"not 'speed'; write \[speed\]"):
        load_config(
            {"env": {"env_id": "CartPole-v1"}, "policy": {"type": "ppo", "model": {"critic_only_keys": "speed"}}}
        )
