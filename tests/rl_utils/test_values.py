import json
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from ding.config import BufferConfig
from ding.data import Rollout, Window
from ding.data.buffers.queue import FifoBuffer
from ding.data.ring import Ring
from ding.model.heads import pick
from ding.rl_utils import (
    categorical_projection,
    gae,
    n_step_return,
    ppo_objective,
    quantile_huber_loss,
    rescale,
    retrace,
    unrescale,
    upgo,
    vtrace,
    with_inverted_gradients,
    within_trust_region,
)
from ding.rl_utils.rewards import reward_shaper
from ding.utils.clock import Clock

CASES = json.loads(Path(__file__).with_name("values.json").read_text())["cases"]


def tensors(values):
    return {key: torch.tensor(x, dtype=torch.float64) if isinstance(x, list) else x for key, x in values.items()}


def retrace_of(q, target_logits, action, behaviour, **moves):
    pi, action = target_logits.softmax(-1), action.long()
    return {"target": retrace((pi * q).sum(-1), pick(q, action)[:-1], rho=(pick(pi, action) / behaviour)[:-1], **moves)}


COMPUTE = {
    "retrace": retrace_of,
    "categorical_projection": lambda next_logits, **rest: {
        "probabilities": categorical_projection(next_logits.softmax(-1), **rest)
    },
    "quantile_huber_loss": lambda **inputs: {"loss": quantile_huber_loss(**inputs)},
    "vtrace": lambda **inputs: vtrace(**inputs)._asdict(),
    "gae": lambda **inputs: {"advantage": gae(**inputs)},
    "n_step_return": lambda **inputs: {"target": n_step_return(**inputs)},
    "rescaled_n_step_return": lambda value, **rest: {"target": rescale(n_step_return(unrescale(value), **rest))},
    "ppo_clipped_loss": lambda **inputs: {"loss": -ppo_objective(**inputs).mean().item()},
    "value_rescale": lambda x: {"h": rescale(x)},
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_values(case):
    computed = COMPUTE[case["name"]](**tensors(case["inputs"]))
    for name, expected in tensors(case["outputs"]).items():
        assert_close(computed[name], expected, atol=1e-8, rtol=0)


def test_replay_forms_the_same_n_step_returns():
    case = next(case for case in CASES if case["name"] == "n_step_return")
    reward, discount, value = (np.array(case["inputs"][key], np.float32) for key in ("reward", "discount", "value"))
    steps = {
        "obs": value,
        "reward": np.insert(reward, 0, 0, axis=0),
        "terminal": np.insert(discount == 0, 0, False, axis=0),
        "last": np.zeros(value.shape, bool),
    }
    ring = Ring({key: leaf[0, 0] for key, leaf in steps.items()}, 3, 100, Window(3, 0.9, folded=True))
    buffer = FifoBuffer(ring, BufferConfig(), Clock(), 0)
    buffer.push(Rollout(steps, np.arange(3)))
    sample = buffer.sample(12)
    target = sample["reward"][1] + sample["discount"][1] * sample["obs"][1]
    np.testing.assert_allclose(target.reshape(4, 3), case["outputs"]["target"][:4], atol=1e-5)


@pytest.mark.parametrize(
    "targets",
    [
        lambda value, *moves: vtrace(value, *moves[:2], torch.zeros(4, 1), moves[2]).target,
        lambda value, *moves: gae(value, *moves, lambda_=1) + value[:-1],
        lambda value, *moves: n_step_return(value, *moves, n=4),
        lambda value, *moves: upgo(value, *moves) + value[:-1],
    ],
)
def test_a_time_limit_cuts_the_trace_and_bootstraps(targets):
    value = torch.tensor([[0.0], [0], [10], [77], [77]])  # row 2 is a last row
    reward, valid = torch.tensor([[1.0], [1], [55], [55]]), torch.tensor([[1.0], [1], [0], [1]])
    assert_close(targets(value, reward, torch.full((4, 1), 0.9), valid)[:2], torch.tensor([[10.0], [10]]))


def test_vtraces_advantage_bootstraps_from_its_target_at_any_lambda():
    # With ρ = 1/2 and V = 0, the second step's target is 4, and the first advantage is ρ·(1 + 0.9·4).
    value, reward, half = torch.zeros(3, 1), torch.tensor([[1.0], [8]]), torch.full((2, 1), 0.5)
    off_policy = vtrace(value, reward, torch.full((2, 1), 0.9), half.log(), lambda_=0.5)
    assert_close(off_policy.pg_advantage, torch.tensor([[2.3], [4]]))


def test_upgo_follows_the_trajectory_only_while_the_next_action_is_as_good_as_expected():
    # The TD errors are 1, 2, -4 and 8. The third action is worse than expected, so the first two stop short of it.
    value, reward = torch.full((5, 1), 2.0), torch.tensor([[2.0], [3], [-3], [9]])
    assert_close(upgo(value, reward, torch.full((4, 1), 0.5)), torch.tensor([[1 + 1.0], [2], [-4 + 4], [8]]))


def test_a_time_limit_cuts_retrace_too():
    value = torch.tensor([[0.0], [0], [10], [77], [77]])
    reward, valid = torch.tensor([[1.0], [1], [55], [55]]), torch.tensor([[1.0], [1], [0], [1]])
    q_taken = torch.tensor([[0.0], [0], [-99], [77]])  # a last row's action means nothing
    target = retrace(value, q_taken, reward, torch.full((4, 1), 0.9), torch.ones(4, 1), valid)
    assert_close(target[:2], torch.tensor([[10.0], [10]]))


def test_the_trust_region_removes_only_the_excess():
    ascent, kl_gradient = torch.tensor([[3.0, 4], [0.5, 4]]), torch.tensor([[2.0, 0], [2, 0]])
    assert within_trust_region(ascent, kl_gradient, 2).tolist() == [[1, 4], [0.5, 4]]


def test_a_wrong_shape_is_not_broadcast():
    with pytest.raises(ValueError, match="expected"):
        gae(torch.zeros(5, 2), torch.zeros(4, 1), torch.zeros(4, 2), lambda_=1)


def test_dual_clip_touches_only_negative_advantages():
    log_rho, ones = torch.linspace(-3, 3, 13), torch.ones(13)
    assert_close(ppo_objective(log_rho, ones, 0.2, dual_clip=3), ppo_objective(log_rho, ones, 0.2))
    assert_close(ppo_objective(log_rho, -ones, 0.2, dual_clip=3), -log_rho.exp().clamp(0.8, 3))


def test_rescaling_inverts_in_float32():
    x = torch.tensor([-1e4, -7.5, -0.01, 0, 0.3, 42, 1e5])
    assert_close(unrescale(rescale(x)), x, atol=1e-6, rtol=1e-5)


def test_inverted_gradients():
    action = torch.tensor([0.5, 0.5, 1.5], requires_grad=True)
    (with_inverted_gradients(action) * torch.tensor([-1.0, 1, -1])).sum().backward()
    assert action.grad.tolist() == [-0.25, 0.75, 0.25]


def test_reward_clipping():
    reward = np.array([-10.0, -0.5, 0, 2])
    assert reward_shaper("abs_one", 0.5)(reward).tolist() == [-0.5, -0.25, 0, 0.5]
    np.testing.assert_allclose(reward_shaper("soft_asymmetric")(reward), [-1.446041, -0.149502, 0, 1.899745], atol=1e-6)


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_signed_log_rewards_keep_their_sign_and_order(kind):
    shaped = reward_shaper("signed_log")(kind([-100.0, 0, 1, 1000]))
    assert shaped.tolist() == pytest.approx([-4.615121, 0, 0.693147, 6.908755])
