"""Finding what a policy or a reward model holds besides its weights."""

import dataclasses
import functools
import itertools
import logging
import types
from collections import deque
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

import gymnasium
import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from ding.model.heads import Head
from ding.model.optimizer import Optimizer
from ding.utils.state import Stateful

_BOOKKEEPING = {*vars(nn.Module()), "_compiled_call_impl", "tracer", "run_directory", "_observers", "_at_start"}
_CODE = (type, types.FunctionType, types.MethodType, types.BuiltinFunctionType, types.ModuleType, functools.partial)
_SETTINGS = (BaseModel, Head, gymnasium.Space, PurePath, logging.Logger, torch.device, torch.dtype, np.dtype)
_CONSTANTS = (*_CODE, *_SETTINGS, np.ufunc, range, slice)
_MOST_ITEMS, _DEEPEST = 256, 6  # limits of the search for optimisers, which must not read a whole replay memory


def attributes(root: nn.Module) -> Iterator[tuple[str, nn.Module, str]]:
    """The dotted name, owner and own name of each attribute of this module, and of the user's modules inside it."""
    for prefix, module in root.named_modules():
        if module is root or is_users(module):
            for name in vars(module):
                if name not in _BOOKKEEPING:
                    yield f"{prefix}.{name}" if prefix else name, module, name


def is_users(module: nn.Module) -> bool:
    return type(module).__module__.partition(".")[0] not in ("ding", "torch")


def is_constant(value: Any) -> bool:
    """Whether it is code or a setting, which has no state to save."""
    if isinstance(value, _CONSTANTS):
        return True
    return dataclasses.is_dataclass(value) and value.__dataclass_params__.frozen  # type: ignore[union-attr]


def find_optimizers(root: nn.Module) -> list[Optimizer | torch.optim.Optimizer]:
    """Those in containers and other objects too, each once, and in the same order in every process."""
    found: list[Optimizer | torch.optim.Optimizer] = []
    seen: set[int] = set()

    def search(value: Any, depth: int) -> None:
        if id(value) in seen or isinstance(value, int | float | str | np.ndarray | Tensor) or not depth:
            return
        seen.add(id(value))
        if isinstance(value, Optimizer | torch.optim.Optimizer):
            found.append(value)
        for item in _contents(value):
            search(item, depth - 1)

    search(root, _DEEPEST)
    return found


def _contents(value: Any) -> Any:
    if isinstance(value, Optimizer):
        return [value.inner]
    if isinstance(value, nn.Module):
        return [vars(owner)[name] for _, owner, name in attributes(value)]
    if isinstance(value, dict | list | tuple | deque):
        return itertools.islice(value.values() if isinstance(value, dict) else value, _MOST_ITEMS)
    if isinstance(value, Stateful | torch.optim.Optimizer) or is_constant(value):
        return ()
    return list(getattr(value, "__dict__", {}).values())
