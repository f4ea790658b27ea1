"""The maths of reinforcement learning, as pure functions of tensors.

Time runs along the first axis. For T transitions, `value` has T+1 rows, and `reward[t]` and `discount[t]` belong to the
transition from row t to row t+1. `discount` is 0 where that transition terminated. `valid[t]` is 0 where row t ends an
episode, so that no real transition starts there: a trace stops at that row, and bootstraps from its value.
"""

from ding.rl_utils.distributions import categorical_projection, quantile_huber_loss
from ding.rl_utils.losses import (
    explained_variance,
    masked_mean,
    ppo_objective,
    valid_count,
    with_inverted_gradients,
    within_trust_region,
)
from ding.rl_utils.returns import VTrace, gae, horizon, n_step_return, rescale, retrace, unrescale, upgo, vtrace

__all__ = [
    "VTrace",
    "categorical_projection",
    "explained_variance",
    "gae",
    "horizon",
    "masked_mean",
    "n_step_return",
    "ppo_objective",
    "quantile_huber_loss",
    "rescale",
    "retrace",
    "unrescale",
    "upgo",
    "valid_count",
    "vtrace",
    "with_inverted_gradients",
    "within_trust_region",
]
