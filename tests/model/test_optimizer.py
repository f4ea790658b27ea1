import copy

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from torch.testing import assert_close

from ding.config import LearnConfig, ModelConfig
from ding.envs import EnvSpec
from ding.model import Network, Optimizer, TargetNetwork
from tests.model.test_model import network
from tests.toys import box

NAMES = ["adam", "adamw", "muon", "rmsprop"]


def descend(reference, loss, parameters, norm=torch.inf):
    reference.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(parameters, norm)
    reference.step()


@pytest.mark.parametrize(("name", "kind"), [("adam", torch.optim.Adam), ("adamw", torch.optim.AdamW)])
def test_adam_with_clipping_and_weight_decay_is_torchs(name, kind):
    ours, theirs = (network(spaces.Box(0, 255, (3, 20, 20), np.uint8)) for _ in range(2))
    cfg = LearnConfig(optimizer=name, grad_norm=0.1, optimizer_eps=1e-5, weight_decay=0.1)
    optimizer, reference = (
        Optimizer(ours.parameters(), cfg),
        kind(theirs.parameters(), 1e-3, eps=1e-5, weight_decay=0.1),
    )
    for _ in range(4):
        obs = {"obs": torch.randint(255, (4, 3, 20, 20), dtype=torch.uint8)}
        optimizer.step(ours(obs).sum(), 1e-3)
        descend(reference, theirs(obs).sum(), theirs.parameters(), 0.1)
    assert_close(ours.state_dict(), theirs.state_dict())


def test_muon_is_torchs_for_a_hidden_matrix_and_adamw_for_the_rest():
    torch.manual_seed(0)
    start = nn.Sequential(nn.Linear(48, 32), nn.Tanh(), nn.Linear(32, 2))
    ours, theirs = copy.deepcopy(start), copy.deepcopy(start)
    optimizer = Optimizer(ours.parameters(), LearnConfig(optimizer="muon", weight_decay=0.1))
    matrix, *others = theirs.parameters()
    muon = torch.optim.Muon([matrix], 1e-3, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    adamw = torch.optim.AdamW(others, 1e-3, weight_decay=0.1)
    for _ in range(3):
        x = torch.randn(64, 48)
        optimizer.step(ours(x).square().mean(), 1e-3)
        muon.zero_grad()
        descend(adamw, theirs(x).square().mean(), others)
        muon.step()
    for before, *after in zip(start.parameters(), ours.parameters(), theirs.parameters()):
        assert (after[0] - after[1]).norm() < 0.1 * (after[1] - before).norm()  # torch's iteration is in bf16


@pytest.mark.parametrize("shape", [(32, 48), (64, 400), (400, 64)])
@pytest.mark.parametrize("rank", [1, 64])
def test_muons_step_applies_its_polynomial_to_the_singular_values_at_any_shape_and_rank(shape, rank):
    torch.manual_seed(0)
    weight, gradient = nn.Parameter(torch.zeros(shape)), torch.randn(shape[0], rank) @ torch.randn(rank, shape[1])
    Optimizer([weight], LearnConfig(optimizer="muon")).step((weight * gradient).sum(), 1.0)
    left, values, right = torch.linalg.svd(gradient.double() / gradient.norm(), full_matrices=False)
    for _ in range(5):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    expected = -0.2 * max(shape) ** 0.5 * (left * values) @ right
    assert (weight - expected).norm() < 1e-3 * expected.norm()


def test_rmsprop_has_its_epsilon_under_the_root():
    weight = nn.Parameter(torch.zeros(1))
    Optimizer([weight], LearnConfig(optimizer="rmsprop", optimizer_eps=0.01)).step(10 * weight.sum(), 0.1)
    assert weight.item() == pytest.approx(-0.1 * 10 / (0.99 + 0.01 * 100 + 0.01) ** 0.5)


def test_any_torch_optimiser_gets_the_clipping_and_keeps_its_own_rate():
    weight = nn.Parameter(torch.zeros(4))
    optimizer = Optimizer(torch.optim.SGD([weight], 0.5), LearnConfig(grad_norm=1))
    assert optimizer.step(3 * weight.sum()) == 6
    assert_close(weight.data, torch.full((4,), -0.25))


@pytest.mark.parametrize("name", [*NAMES, "torch's"])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
@pytest.mark.parametrize("grad_norm", [None, 1])
def test_a_non_finite_loss_never_reaches_the_weights(name, bad, grad_norm):
    weight = nn.Parameter(torch.ones(16, 16))
    cfg = LearnConfig(optimizer=name if name in NAMES else "adam", grad_norm=grad_norm, weight_decay=0.1)
    optimizer = Optimizer([weight] if name in NAMES else torch.optim.SGD([weight]), cfg)
    optimizer.step(bad * weight.sum(), 0.1)
    assert (weight == 1).all() and optimizer.skipped == 1
    optimizer.step(weight.sum(), 0.1)
    assert (weight < 1).all()


@pytest.mark.parametrize("name", NAMES)
def test_two_optimisers_that_share_a_parameter_both_move_it(name):
    weight = nn.Parameter(torch.zeros(3))
    for optimizer in [Optimizer([weight], LearnConfig(optimizer=name)) for _ in range(2)]:
        before = weight.clone()
        optimizer.step(weight.sum(), 0.1)
        assert (weight < before).all()


@pytest.mark.parametrize("name", NAMES)
def test_a_network_that_is_cast_or_unfrozen_later_still_learns_and_acts(name):
    net, obs = network(box(-9, 9, 4), obs_norm=True), {"obs": torch.randn(5, 4)}
    net.output.requires_grad_(False)
    optimizer, target, run = Optimizer(net.parameters(), LearnConfig(optimizer=name)), TargetNetwork(net), net.runner()
    run({"obs": obs["obs"].numpy()}, None)
    before = copy.deepcopy(net.double().requires_grad_())
    optimizer.step(net(obs).square().sum(), 0.1)
    assert not any(map(torch.equal, before.parameters(), net.parameters()))
    net.observe(3 * obs["obs"].double(), learning=True)
    target.update()
    assert_close(target(obs), net(obs).float(), atol=1e-4, rtol=1e-4)
    assert_close(torch.from_numpy(run({"obs": obs["obs"].numpy()}, None)[0]), net(obs))


def test_a_parameter_that_is_unfrozen_later_takes_torchs_steps_also_after_a_resume():
    (first, ours), (_, theirs) = ([nn.Parameter(torch.zeros(2)) for _ in range(2)] for _ in range(2))
    ours.requires_grad_(False)
    optimizer, reference = Optimizer([first, ours], LearnConfig(grad_norm=None)), torch.optim.Adam([theirs], 0.1)
    for _ in range(200):
        optimizer.step(first.sum(), 0.1)
    ours.requires_grad_()
    for _ in range(3):
        optimizer.step((first + ours).sum(), 0.1)
        descend(reference, theirs.sum(), [theirs])
        state, optimizer = optimizer.get_state(), Optimizer([first, ours], LearnConfig(grad_norm=None))
        optimizer.set_state(state)
    assert_close(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_a_parameter_that_the_loss_ignores_does_not_decay(name):
    used, unused = (nn.Parameter(torch.ones(2)) for _ in range(2))
    Optimizer([used, unused], LearnConfig(optimizer=name, weight_decay=1)).step(used.sum(), 0.1)
    assert (used < 1).all() and (unused == 1).all()


def test_a_group_that_is_added_to_a_torch_optimiser_learns():
    first, second = (nn.Parameter(torch.zeros(1)) for _ in range(2))
    optimizer = Optimizer(torch.optim.SGD([first], 0.5), LearnConfig(grad_norm=None))
    optimizer.inner.add_param_group({"params": [second]})
    optimizer.step((first + second).sum())
    assert first == second == -0.5


def test_muon_leaves_a_networks_first_and_last_layers_to_adamw_however_wide():
    spec = EnvSpec.of(box(-9, 9, 32), spaces.Discrete(32), {}, 1)
    start, with_muon, with_adamw = (Network(spec, ModelConfig(), 32) for _ in range(3))
    obs = {"obs": torch.randn(64, 32)}
    for name, net in (("muon", with_muon), ("adamw", with_adamw)):
        net.load_state_dict(start.state_dict())
        Optimizer(net.parameters(), LearnConfig(optimizer=name)).step(net(obs).square().mean(), 0.1)
    differing = [
        name for name, x in with_muon.state_dict().items() if not torch.equal(x, with_adamw.state_dict()[name])
    ]
    assert differing == ["hidden.layers.1.weight"]
