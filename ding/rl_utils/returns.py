"""Multi-step returns."""

from typing import NamedTuple

import torch
from torch import Tensor

_LONGEST_HORIZON = 1000


class VTrace(NamedTuple):
    """The result of `vtrace`.

    Attributes:
        target: The value targets v_s, [T, B].
        pg_advantage: The advantages for the policy gradient, ρ_s (r_s + γ v_{s+1} − V(x_s)), [T, B].
    """

    target: Tensor
    pg_advantage: Tensor


@torch.no_grad()
def vtrace(
    value: Tensor,
    reward: Tensor,
    discount: Tensor,
    log_rho: Tensor,
    valid: Tensor | float = 1.0,
    *,
    lambda_: float = 1.0,
    rho_clip: float = 1.0,
    c_clip: float = 1.0,
    rho_pg_clip: float = 1.0,
) -> VTrace:
    """Computes V-trace targets and advantages (IMPALA: Espeholt et al. 2018, equation 1 and remark 2).

    Args:
        value: The state values, [T+1, B].
        reward, discount, valid: As `ding.data.moves` returns them, each [T, B].
        log_rho: The log importance ratios log π/μ of the actions taken, where μ is the behaviour policy, [T, B].
        lambda_: It multiplies the trace coefficients c.
        rho_clip: The importance ratios of the TD errors are clipped at this value ρ̄.
        c_clip: The trace coefficients are clipped at this value c̄.
        rho_pg_clip: The importance ratios of the advantages are clipped at this value.

    Returns:
        A VTrace of `target` and `pg_advantage`, each [T, B], with no gradient.
    """
    _check_rows(value, reward, discount, log_rho)
    ratio = log_rho.exp()
    delta = ratio.clamp(max=rho_clip) * valid * (reward + discount * value[1:] - value[:-1])
    target = value[:-1] + _accumulate_backwards(delta, discount * lambda_ * ratio.clamp(max=c_clip) * valid)
    next_target = torch.cat([target[1:], value[-1:]])
    return VTrace(target, ratio.clamp(max=rho_pg_clip) * valid * (reward + discount * next_target - value[:-1]))


@torch.no_grad()
def gae(value: Tensor, reward: Tensor, discount: Tensor, valid: Tensor | float = 1.0, *, lambda_: float) -> Tensor:
    """Computes generalised advantage estimates (Schulman et al. 2016, equation 16).

    Args:
        value: The state values, [T+1, B].
        reward, discount, valid: As `ding.data.moves` returns them, each [T, B].
        lambda_: GAE's λ, from 0 to 1.

    Returns:
        The advantages [T, B], with no gradient. Add `value[:-1]` to get the value targets.
    """
    _check_rows(value, reward, discount)
    delta = valid * (reward + discount * value[1:] - value[:-1])
    return _accumulate_backwards(delta, discount * lambda_ * valid)


@torch.no_grad()
def upgo(value: Tensor, reward: Tensor, discount: Tensor, valid: Tensor | float = 1.0) -> Tensor:
    """Computes the advantages of the upgoing policy update, UPGO (AlphaStar: Vinyals et al. 2019).

    The return follows the trajectory while the next action does at least as well as expected, and otherwise bootstraps
    from the value. So a good action is not blamed for a bad one that comes after it.

    Args:
        value: The state values, [T+1, B].
        reward, discount, valid: As `ding.data.moves` returns them, each [T, B].

    Returns:
        The advantages [T, B], with no gradient and no importance weights.
    """
    _check_rows(value, reward, discount)
    delta = valid * (reward + discount * value[1:] - value[:-1])
    next_is_good = torch.cat([delta[1:], torch.zeros_like(delta[:1])]) >= 0
    return _accumulate_backwards(delta, discount * valid * next_is_good)


@torch.no_grad()
def n_step_return(value: Tensor, reward: Tensor, discount: Tensor, valid: Tensor | None = None, *, n: int) -> Tensor:
    """Computes the n-step return from each row. Near the end of the window or of an episode, it has fewer steps.

    Args:
        value: The values to bootstrap from, [T+1, B].
        reward, discount, valid: As `ding.data.moves` returns them, each [T, B].
        n: The number of rewards to sum before bootstrapping.

    Returns:
        The targets [T, B], with no gradient.
    """
    _check_rows(value, reward, discount)
    target = value[:-1]
    for _ in range(n):
        longer = reward + discount * torch.cat([target[1:], value[-1:]])
        target = longer if valid is None else torch.where(valid > 0, longer, value[:-1])
    return target


@torch.no_grad()
def retrace(
    value: Tensor, q_taken: Tensor, reward: Tensor, discount: Tensor, rho: Tensor, valid: Tensor | float = 1.0
) -> Tensor:
    """Computes Retrace targets for Q, with λ = 1 (Munos et al. 2016).

    Args:
        value: The expected Q-value of each state under the policy π, [T+1, B].
        q_taken: The Q-values of the actions taken, [T, B].
        reward, discount, valid: As `ding.data.moves` returns them, each [T, B].
        rho: The importance ratios π/μ of the actions taken (not their logarithms), [T, B].

    Returns:
        The targets [T, B], with no gradient.
    """
    _check_rows(value, q_taken, reward, discount, rho)
    trace = rho.clamp(max=1) * valid
    carry = discount * torch.cat([trace[1:], torch.zeros_like(trace[:1])])
    return q_taken + _accumulate_backwards(valid * (reward + discount * value[1:] - q_taken), carry * valid)


def horizon(discount: float) -> float:
    """Returns the effective horizon 1/(1 − γ) in steps, where γ is `discount`. It is at most 1,000, even for γ = 1."""
    return 1 / max(1 - discount, 1 / _LONGEST_HORIZON)


def rescale(x: Tensor, eps: float = 1e-3) -> Tensor:
    """Applies R2D2's value rescaling h(x) = sign(x)(√(|x| + 1) − 1) + εx to each entry of `x`, where ε is `eps`."""
    return x / ((x.abs() + 1).sqrt() + 1) + eps * x


def unrescale(y: Tensor, eps: float = 1e-3) -> Tensor:
    """Applies the inverse of `rescale` to each entry of `y`. `eps` must be the same as there.

    The formula is arranged so that float32 never subtracts two large numbers that are nearly equal.
    """
    shifted = y.abs() + 1 + eps
    return y.sign() * ((2 * shifted / ((1 + 4 * eps * shifted).sqrt() + 1)).square() - 1)


def _accumulate_backwards(terms: Tensor, carry: Tensor) -> Tensor:
    """x[t] = terms[t] + carry[t] · x[t+1]. Each pass doubles the number of later terms that x[t] has taken in."""
    span = 1
    while span < len(terms):
        terms = torch.cat([torch.addcmul(terms[:-span], carry[:-span], terms[span:]), terms[-span:]])
        carry = torch.cat([carry[:-span] * carry[span:], carry[-span:]])
        span *= 2
    return terms


def _check_rows(value: Tensor, *per_move: Tensor) -> None:
    """Broadcasting would turn a wrong shape into a wrong number."""
    expected = value[1:].shape
    if any(tensor.shape != expected for tensor in per_move):
        shapes = [tuple(tensor.shape) for tensor in per_move]
        raise ValueError(f"with values of shape {tuple(value.shape)}, expected {tuple(expected)} but got {shapes}")
