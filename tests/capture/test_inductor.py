"""Inductor itself. The tests share one cache, so that each update is compiled once."""

import os
import shutil
import signal
import time
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from torch import nn

from ding import InputError
from ding.capture import inductor
from ding.policy.value_based.dqn import DQN
from ding.registry import POLICY_REGISTRY
from tests.capture.test_graphs import assert_same_run, short
from tests.helpers import TOYS, result, same_weights, start, untimed, wait_for
from tests.toys import Picture, Walk

pytestmark = [
    pytest.mark.slow,
    pytest.mark.compiles,
    pytest.mark.skipif(bool(inductor.missing_compiler()), reason="it needs a compiler"),
]

KEYS = short("dqn") | {"compile": True}


class Encoder(nn.Module):
    def __init__(self, space):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, 2, 10, stride=10, bias=False), nn.BatchNorm2d(2), nn.Flatten())

    def forward(self, obs):
        features = self.layers(obs.movedim(-1, 1) / 255).tanh()
        # Inductor draws other masks than eager does. So small a share keeps the runs close, yet shows in the last bits.
        return features + 1e-6 * nn.functional.dropout(features, training=self.training)


class WithTorchsAdam(DQN):
    def __init__(self, *args):
        super().__init__(*args)
        self.adam = torch.optim.Adam(self.actor.parameters(), eps=1e-3)

    def descend(self, loss):
        self.adam.zero_grad()
        loss.backward()
        self.adam.step()
        return {}


@pytest.fixture(scope="module")
def shared_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def _cache(shared_cache, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(shared_cache))


def compilations(logged):
    return sum(message.startswith("compiling the update") for message in logged)


@pytest.mark.parametrize(
    ("env", "algorithm", "keys"),
    [
        (Walk, "dqn", {}),
        (Walk, "ppo", {}),
        (Picture, "own", {"policy.model.encoder": Encoder, "policy.learn.precision": "fp32"}),
    ],
    ids=["dqn", "ppo", "images"],
)
def test_a_compiled_run_is_close_to_eager_and_repeats_and_resumes_exactly(
    train, logged, monkeypatch, env, algorithm, keys
):
    monkeypatch.setitem(POLICY_REGISTRY._parts, "own", (WithTorchsAdam, ""))
    keys = short(algorithm) | keys | {"compile": True}
    first = train(env, algorithm, 280, keys)
    assert any(message.startswith("update: compiled by Inductor") for message in logged)
    assert list(inductor.cache_folder().glob("*.pt2"))
    assert_same_run(train(env, algorithm, 280, keys | {"compile": False}), first, tolerance=1e-4)

    logged.clear()
    again = train(env, algorithm, 280, keys)
    for steps in 200, 280:
        resumed = train(env, algorithm, steps, keys, name="resumed", resume=True)
    for run in again, resumed:
        assert same_weights(first, run) and untimed(first) == untimed(run)
    assert not compilations(logged)


def test_a_warm_start_starts_no_compiler(train, monkeypatch):
    cold = train(Walk, "dqn", 200, KEYS)
    monkeypatch.setattr(inductor, "_run_compiler", lambda *_: pytest.fail("it compiled again"))
    assert same_weights(cold, train(Walk, "dqn", 200, KEYS))


def overwritten(data):
    at = data.index(b"\x7fELF") + 5000
    return data[:at] + bytes(byte ^ 255 for byte in data[at : at + 100]) + data[at + 100 :]


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[: len(data) // 2], overwritten])
def test_a_damaged_file_in_the_cache_is_compiled_again(train, logged, monkeypatch, tmp_path, damage):
    before, intact = train(Walk, "dqn", 200, KEYS), inductor.cache_folder()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "damaged"))
    inductor.cache_folder().mkdir(parents=True)
    for file in intact.glob("*.pt2"):
        (inductor.cache_folder() / file.name).write_bytes(damage(file.read_bytes()))
    monkeypatch.setattr(inductor, "_run_compiler", lambda job, draft: shutil.copy(intact / draft.name, draft))
    logged.clear()
    assert all(same_weights(before, train(Walk, "dqn", 200, KEYS)) for _ in range(2))
    assert compilations(logged) == sum("is damaged" in message for message in logged) == 1


def test_a_compiler_that_fails_is_quoted_and_leaves_nothing_in_the_cache(train, monkeypatch, tmp_path):
    Path("failing.py").write_text("raise SystemExit('out of memory')")
    monkeypatch.setattr(inductor, "_COMPILER_SCRIPT", tmp_path / "failing.py")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "empty"))
    with pytest.raises(InputError, match=r"(?s)could not be compiled.*out of memory"):
        train(Walk, "dqn", 200, KEYS)
    assert {file.suffix for file in inductor.cache_folder().iterdir()} <= {".lock"}


@pytest.mark.parametrize("presses", [pytest.param(1, marks=pytest.mark.exhaustive), 2])
def test_ctrl_c_during_compiling_leaves_a_run_that_resumes(train, monkeypatch, tmp_path, presses):
    env = f"{TOYS}:Walk"
    unbroken = train(env, "dqn", 200, KEYS)
    config = yaml.safe_load((unbroken / "config.yaml").read_text()) | {"exp_name": str(tmp_path / "stopped")}
    Path("config.yaml").write_text(yaml.safe_dump(config))
    with monkeypatch.context() as patch:
        patch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "empty"))
        process, cache = start("-c", "config.yaml"), inductor.cache_folder()

    def compilers():
        # Short-lived children come and go, and `process_iter` skips any that ends while it is read.
        children = [other for other in psutil.process_iter(["ppid", "cmdline"]) if other.info["ppid"] == process.pid]
        return [child for child in children if "compiler.py" in str(child.info["cmdline"])]

    try:
        wait_for(compilers)
        (compiler,) = compilers()
        for _ in range(presses):
            time.sleep(1.5)  # a signal that repeats within a second counts once
            os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate(timeout=240)[1]
    finally:
        process.kill()
    assert process.returncode == 130 and "Traceback" not in errors, errors
    assert not compiler.is_running()
    assert [file.suffix for file in cache.iterdir() if file.suffix != ".lock"] == [".pt2"] * (presses == 1)
    assert result(tmp_path / "stopped")["stop_reason"] == "signal"
    resumed = train(env, "dqn", 200, KEYS, name="stopped", resume=True)
    assert result(resumed)["env_step"] >= 200 and result(resumed)["train_iter"] > 10
    assert presses == 2 or same_weights(unbroken, resumed)
