"""The one data layout.

Steps are a dict of `[T+1, B, ...]` arrays, nested where the space is. A lane is one column: the rows of one env,
or of episodes laid end to end. Row t of a lane holds:

    obs           the observation; of a frame stack, only the newest frame until it is sampled
    reward        received on arriving here, as the learner sees it
    first, last   the row starts or ends an episode; no transition starts at a last row
    terminal      nothing after this row counts: a time limit is `last` alone, a lost life `terminal` alone
    action        chosen here, with whatever else the policy keeps (logp); not yet chosen in the final row
    version       the train iteration of the weights that chose it
    action_mask   if the env has one
    episode_cost  for a policy with a constraint: the cost of the episode up to here, with
    ended         whether the env ended the episode here, which it did not if the episode was cut
    prev_action   for a recurrent policy, as is:
    state         the recurrent state on arriving, only for the rows where a window may start

A sampled window also has `discount`: γ on arriving, or 0 at a terminal row. Where a reward model has replaced `reward`,
`env_reward` is what acting saw. Where a tensor env's lanes are padded to one length, `acted` flags the other rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch

from ding.utils.tree import Tree, tree_map

Steps = dict[str, Any]
"""A dict of arrays or tensors [T+1, B, ...], for T transitions in each of B lanes. This module's docstring lists its
keys. A single row has the shape [B, ...]."""
# Rows [T+1, B] → rewards [T, B] for their transitions, in place of the env's. `own=False` marks demonstrations.
Relabel = Callable[..., np.ndarray]


class Rollout(NamedTuple):
    """Steps that go on where these lanes left off: row 0 repeats the final row of their last rollout."""

    steps: Steps
    lanes: np.ndarray  # [B], rising, and all at the same row


@dataclass(frozen=True)
class Window:
    """The shape of what a policy samples from the buffer: a window is `length` consecutive transitions of one env.

    Args:
        length: The number of transitions T in a window. A window has T+1 rows.
        discount: The discount factor γ.
        stride: The number of rows from the start of one window to the start of the next.
        folded: If true, a window is reduced to one n-step transition, with n = `length`. It then has two rows: the
            start, and the end, whose `reward` is the discounted sum of the rewards and whose `discount` is their
            combined discount.
        keeps_first_move: If true, a folded window has a third row between those two: the end of the one-step
            transition.
        keeps_last: If true, the rows of a folded window keep `last`, which tells whether the episode ended there, so
            that no action was chosen.
    """

    length: int
    discount: float
    stride: int = 1
    folded: bool = False
    keeps_first_move: bool = False
    keeps_last: bool = False


def to_torch(tree: Tree, device: torch.device) -> Tree:
    """Dtypes stay as they are, so frames travel as bytes."""
    if device.type == "cpu":
        return tree_map(torch.from_numpy, tree)
    if device.type == "cuda":
        return tree_map(lambda leaf: torch.from_numpy(leaf).pin_memory().to(device, non_blocking=True), tree)
    return tree_map(lambda leaf: torch.from_numpy(leaf).to(device), tree)


def moves(window: Steps) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Reads the transitions of a sampled `window`, whose tensors are [T+1, B, ...].

    Returns:
        Three tensors [T, B], for the transition from row t to row t+1: its reward, its discount (γ, or 0 if it
        terminated), and `valid`. That is 0 where row t ends an episode, so that no real transition starts there, and 1
        elsewhere.
    """
    return window["reward"][1:], window["discount"][1:], (~window["last"][:-1]).float()


def each_row(window: Steps) -> list[Steps]:
    """Splits a sampled `window` [rows, B, ...] into a list of its rows, each a dict of tensors [B, ...].

    For folded n-step transitions, write `start, end = each_row(batch)`. With `Window.keeps_first_move`, there is a
    third row between them.
    """
    columns = [each_row(value) if isinstance(value, dict) else value.unbind() for value in window.values()]
    return [dict(zip(window, row)) for row in zip(*columns)]
