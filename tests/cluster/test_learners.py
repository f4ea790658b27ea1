import multiprocessing
import threading
from pathlib import Path

import numpy as np
import pytest
from torch import distributed

import ding
from ding.cluster import learners
from tests.helpers import metrics, result, weights
from tests.own_optimisers import PLAIN_OPTIMISERS
from tests.recorded import record
from tests.toys import Walk

KEYS = {"policy.random_collect_size": 100, "log_env_steps": 200, "policy.learn.optimizer": "rmsprop"}


@pytest.mark.parametrize(
    ("policy", "keys"),
    [
        ("impala", {"policy.learn": {"loss_reduction": "sum", "batch_size": 7}, "policy.collect.n_sample": 7}),
        ("dqn", {"policy.priority": True, "policy.model.obs_norm": True}),
        pytest.param(
            "impala",
            {"policy.learn": {"adv_norm": True, "batch_size": 7}, "policy.collect.n_sample": 7},
            marks=pytest.mark.slow,
        ),
        pytest.param("ppo", {"policy.collect.n_sample": 128, "policy.learn.batch_size": 33}, marks=pytest.mark.slow),
        pytest.param("r2d2", {}, marks=pytest.mark.slow),
        pytest.param("bc", {}, marks=pytest.mark.slow),
        *(pytest.param(name, {"policy.learn.batch_size": 33}, marks=pytest.mark.slow) for name in PLAIN_OPTIMISERS),
    ],
)
def test_two_learners_match_one_on_the_joined_batch(train, fleets, register, policy, keys):
    register(**PLAIN_OPTIMISERS)
    # RMSProp starts from a fixed scale, so unlike Adam it shows a gradient that is off by a factor.
    keys = keys | KEYS | ({"policy.collect.data_path": record(Walk())} if policy == "bc" else {})
    one, two = (train(Walk, policy, 400, keys | {"parallel.learners": count}, parallel=True) for count in (1, 2))
    start, first, second = weights(train(Walk, policy, 0, keys)), weights(one), weights(two)
    assert result(one)["train_iter"] == result(two)["train_iter"] > 3
    assert max(np.abs(first[name] - start[name]).max() for name in first if "weight" in name) > 1e-4
    for name in first:
        np.testing.assert_allclose(second[name], first[name], rtol=1e-4, atol=1e-6, err_msg=name)
    assert metrics(two)[-1]["learn/loss"] == pytest.approx(metrics(one)[-1]["learn/loss"], rel=1e-3)


@pytest.mark.slow
def test_a_lost_learner_ends_the_run_with_a_checkpoint_that_resumes(train, fleets):
    def kill(line):
        if line["train_iter"]:
            for child in multiprocessing.active_children():
                child.kill()

    keys = KEYS | {"parallel.learners": 2}
    with pytest.raises(ding.ClusterError, match="learner 1 failed: its process died"):
        train(Walk, "dqn", 1000, keys, name="run", parallel=True, callbacks=[kill])
    assert result(train(Walk, "dqn", 1000, keys, name="run", parallel=True, resume=True))["stop_reason"] == "budget"


COLLECTIVE_EXIT = """
import pathlib, time
from torch import distributed

def destroy(real=distributed.destroy_process_group):
    '''As under NCCL, it returns only once every learner has called it.'''
    pathlib.Path(f"left{distributed.get_rank()}").touch()
    deadline = time.monotonic() + 20
    while len(list(pathlib.Path().glob("left?"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    real()

distributed.destroy_process_group = destroy
"""


@pytest.mark.slow
def test_every_learner_leaves_the_process_group(train, fleets, monkeypatch, logged):
    monkeypatch.setattr(distributed, "destroy_process_group", distributed.destroy_process_group)  # restored afterwards
    Path("collective.py").write_text(COLLECTIVE_EXIT)
    train(Walk, "dqn", 200, KEYS | {"parallel.learners": 2, "import_names": ["collective.py"]}, parallel=True)
    assert Path("left0").exists() and Path("left1").exists()
    assert not distributed.is_initialized() and not any("did not disconnect" in line for line in logged)


@pytest.mark.slow
def test_a_run_ends_although_leaving_the_process_group_hangs(train, fleets, monkeypatch, logged):
    destroy, released = distributed.destroy_process_group, threading.Event()
    monkeypatch.setattr(distributed, "destroy_process_group", lambda: released.wait(120))
    monkeypatch.setattr(learners, "_CLOSE_SECONDS", 0.5)
    try:
        run = train(Walk, "dqn", 200, KEYS | {"parallel.learners": 2}, parallel=True)
    finally:
        released.set()
        destroy()
    assert result(run)["stop_reason"] == "budget" and any("did not disconnect" in line for line in logged)
