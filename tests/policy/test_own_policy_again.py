"""Loading, evaluating and resuming a run of the user's own policy."""

from pathlib import Path

import numpy as np
import pytest
import torch

import ding
from ding.policy.value_based.dqn import DQN
from ding.run.checkpoint import open_checkpoint
from tests.helpers import command, result
from tests.toys import Match

EVALUATED = {"policy.eval.evaluator.eval_env_steps": 200, "policy.random_collect_size": 64}
OWN_FILE = """
from ding.policy import DQN, Policy
from ding.registry import POLICY_REGISTRY

POLICY_REGISTRY.register("mine")(type("Mine", (DQN,), {}))
POLICY_REGISTRY.register("unfinished")(type("Unfinished", (Policy,), {"Config": DQN.Config}))
"""
IMPORTED = "-o", "import_names=[mine.py]"


class Counting(DQN):
    """Its values come from plain attributes, and from no weights."""

    def __init__(self, *args):
        super().__init__(*args)
        self.updates, self.tables, self.gamma = 0, {"seen": np.zeros(2)}, self.cfg.discount_factor

    def learn(self, batch):
        self.updates += 1
        self.tables["seen"] += 2
        return super().learn(batch)

    def value(self, steps):
        return torch.tensor([self.updates + self.tables["seen"][0]])


@pytest.mark.parametrize("name", ["best", "last"])
def test_a_loaded_agent_has_the_attributes_that_it_had_when_it_was_saved(train, register, name):
    register(counting=Counting)
    file = train(Match, "counting", 600, EVALUATED) / f"ckpt/{name}.safetensors"
    checkpoint = open_checkpoint(file)
    assert ding.load(file).value(Match().reset(seed=0)[0]) == 3 * checkpoint.header["train_iter"] > 0
    assert set(checkpoint.attributes()) == {"updates", "tables"}  # the others keep following the config


def test_a_built_in_policy_stores_no_attributes(train):
    assert "attributes" not in open_checkpoint(train(Match, "dqn", 200, EVALUATED) / "ckpt/best.safetensors").header


@pytest.mark.slow
def test_the_commands_ask_for_the_policys_file_and_take_it_as_an_override():
    Path("mine.py").write_text(OWN_FILE)
    assert not command("-e", "cartpole", "-p", "mine", *IMPORTED, "--exp-name", "run", "--env-step", 64).returncode
    again = "--exp-name", "run", "--resume", "--env-step", 128
    assert "this run used your own policy 'mine'" in command(*again).stderr
    assert not command(*again, *IMPORTED).returncode and result(Path("run"))["env_step"] >= 128
    assert not command("-m", "eval", "--load-path", "run", "--episodes", 1, *IMPORTED).returncode


@pytest.mark.slow
def test_a_dry_run_names_the_methods_that_a_policy_lacks():
    Path("mine.py").write_text(OWN_FILE)
    assert "Unfinished has to define" in command("-e", "cartpole", "-p", "unfinished", *IMPORTED, "--dry-run").stderr
