"""The plain data that training left in the attributes of a user's module. Acting may depend on it, as on weights."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ding.model.attributes import attributes, is_users
from ding.model.saved_state.values import PLAIN, SEQUENCES
from ding.model.saved_state.writing import Writer
from ding.utils.state import State

_DEEPEST = 8  # a container may hold itself


def changed_data(root: nn.Module, device: torch.device, initial: dict[str, str]) -> State:
    """`initial` has the summaries of what the constructor made. What is unchanged keeps following the config."""
    changed = set()
    for name, owner, own_name in list(attributes(root)):
        if is_users(owner) and _is_data(vars(owner)[own_name], _DEEPEST):
            now = Writer(root, device, None)
            now.write({name})
            if any(initial.get(path) != summary for path, summary in now.initial.items()):
                changed.add(name)
    return Writer(root, device, initial).write(changed) if changed else {}


def _is_data(value: Any, depth: int) -> bool:
    if isinstance(value, (dict, *SEQUENCES)):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_data(item, depth - 1) for item in items)
    return isinstance(value, (*PLAIN, bytes, np.generic, np.ndarray, Tensor))
