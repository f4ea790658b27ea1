import pytest

import ding
from ding.cli.command import main
from ding.cli.flags import Flags
from ding.cli.modes import run_export
from ding.entry import export
from tests.toys import Walk

ENCODER = """import torch
class Own(torch.nn.Sequential):
    def __init__(self, space):
        super().__init__(torch.nn.Linear(space.shape[0], 8))
"""


def test_a_misspelt_key_is_refused(train):
    with pytest.raises(ding.InputError, match=r"nearest is env\.reward_scale"):
        export(train(Walk, "a2c", 0), "agent.onnx", overrides={"env.reward_scal": 2})


@pytest.mark.slow
def test_an_override_names_the_users_encoder_again(train, tmp_path):
    (tmp_path / "own.py").write_text(ENCODER)
    run = train("CartPole-v1", "a2c", 0, {"policy.model.encoder": "own.py:Own"})
    with pytest.raises(ding.InputError, match="can't make ding import code"):
        export(run, "agent.onnx")
    arguments = ["--load-path", str(run), "--output", "agent.onnx", "-o", "policy.model.encoder=own.py:Own"]
    given = main.make_context("ding", arguments).params
    flags = Flags(**{name: value for name, value in given.items() if name not in ("mode", "query", "version")})
    flags.allow_only_those_of("export", "-m export")
    run_export(flags)
    assert (tmp_path / "agent.onnx").stat().st_size
