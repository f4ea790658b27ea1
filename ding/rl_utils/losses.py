"""Losses, and their mean over real transitions."""

import torch
from torch import Tensor

from ding.utils.shares import current_share


def _sum_over_learners(values: Tensor) -> Tensor:
    total = values.sum()
    if share := current_share.get():
        share.add_up(total)
    return total


def valid_count(valid: Tensor) -> Tensor:
    """The real transitions of the batch, of which several learners may each hold a share."""
    return _sum_over_learners(valid)


def masked_mean(values: Tensor, valid: Tensor | None) -> Tensor:
    """Returns the mean of `values` over the entries where `valid` is 1, as a scalar. With no such entry, it is 0.

    The two tensors have the same shape, such as [T, B]. If `valid` is None, every entry counts.
    """
    if valid is None:
        return values.mean()
    mean = (values * valid).sum() / valid_count(valid).clamp(min=1)
    return mean / share.fraction if (share := current_share.get()) else mean


@torch.no_grad()
def root_mean_square(values: Tensor, valid: Tensor) -> Tensor:
    """Over the real transitions of the whole batch, so it is the same for each learner that holds a share."""
    return (_sum_over_learners(values.square() * valid) / valid_count(valid).clamp(min=1)).sqrt()


@torch.no_grad()
def explained_variance(prediction: Tensor, target: Tensor, valid: Tensor) -> Tensor:
    """Returns 1 − Var(`target` − `prediction`) / Var(`target`) over the entries where `valid` is 1, as a scalar.

    The three tensors have the same shape, such as [T, B]. An exact prediction gives 1, and a constant one gives 0. The
    result is NaN if the targets differ only by rounding.
    """
    series, weight = torch.stack([target - prediction, target]).flatten(1), (valid / valid.sum()).flatten()
    unexplained, total = ((series - (series * weight).sum(1, keepdim=True)).square() * weight).sum(1)
    return torch.where(total > 1e-10 * (series[1].square() * weight).sum(), 1 - unexplained / total, torch.nan)


def ppo_objective(log_rho: Tensor, advantage: Tensor, clip: float, dual_clip: float | None = None) -> Tensor:
    """Computes PPO's clipped objective (Schulman et al. 2017, equation 7).

    Args:
        log_rho: The log of the probability ratio, log π(a|s) − log π_old(a|s), in any shape.
        advantage: The advantages, in the same shape.
        clip: The ratio is clipped to 1 ± this value.
        dual_clip: If given, the objective is at least this times the advantage, where the advantage is negative (Ye et
            al. 2020).

    Returns:
        The objective of each entry, in the same shape. It is to be maximised, so the loss is minus its mean.
    """
    ratio = log_rho.exp()
    # min(r·A, clip(r)·A), with one bound on r chosen by the sign of A: half the work to differentiate.
    bound = 1 + clip * advantage.sign()
    objective = (ratio * advantage).clamp(max=bound * advantage)
    if dual_clip is None:
        return objective
    return torch.where(advantage < 0, torch.maximum(objective, dual_clip * advantage), objective)


def within_trust_region(ascent: Tensor, kl_gradient: Tensor, limit: float) -> Tensor:
    """Wang et al. 2017, equation 12: the nearest direction [..., n] in which the KL grows by at most `limit`."""
    excess = ((kl_gradient * ascent).sum(-1, keepdim=True) - limit).clamp(min=0)
    return ascent - excess / kl_gradient.square().sum(-1, keepdim=True).clamp(min=1e-12) * kl_gradient


def with_inverted_gradients(action: Tensor) -> Tensor:
    """Hausknecht and Stone 2016, equation 11, for the range [-1, 1].

    The value is unchanged. A gradient shrinks as it pushes towards a bound, and turns round beyond it.
    """
    action = action.clone()
    position = action.detach()
    # This is the gradient of a loss, so a negative one raises the action.
    action.register_hook(lambda gradient: gradient * (1 + gradient.sign() * position) / 2)
    return action
