"""Encoding a module's attributes."""

import enum
import random
import zlib
from collections import deque
from collections.abc import Container
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ding.model.attributes import attributes, is_constant
from ding.model.optimizer import Optimizer
from ding.model.saved_state.values import BUILDERS, PLAIN, SEQUENCES, is_dense, registered, type_name
from ding.utils.state import State, Stateful

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random, torch.Generator)
# safetensors limits its header to 100 MB. An array takes about ten times as much of it as a number.
_MOST_VALUES, _ARRAY_COST = 1_000_000, 10


class _TooLargeError(Exception):
    pass


class Writer:
    """Encodes a module's attributes once.

    `initial` holds a short summary of each value that the constructor made, by path. Given None, it fills that in.
    """

    def __init__(self, root: nn.Module, device: torch.device, initial: dict[str, str] | None) -> None:
        self._root, self._device = root, device
        self._summarises, self.initial = initial is None, initial or {}
        self.problems: dict[str, str] = {}  # by attribute: the first reason why it is not saved whole
        self._seen = {id(value): (path, value) for path, value in registered(root).items()}
        self._attribute, self._count = "", 0

    def write(self, names: Container[str] | None = None) -> State:
        """The attributes with these dotted names, or all of them."""
        state = {}
        for name, owner, own_name in list(attributes(self._root)):
            if names is not None and name not in names:
                continue
            self._attribute, self._count = f"self.{name}", 0
            try:
                stored = self._encode(vars(owner)[own_name], self._attribute)
            except _TooLargeError:
                self.problems[self._attribute] = "it holds too many separate values; keep them in a few large arrays"
            else:
                if not (isinstance(stored, dict) and "$unsaved" in stored):
                    state[name] = stored
        return state

    def _encode(self, value: Any, path: str) -> Any:
        self._count += _ARRAY_COST if isinstance(value, np.ndarray | Tensor) else 1
        if self._count > _MOST_VALUES:
            raise _TooLargeError
        if self._summarises:
            self.initial[path] = _summary(value)
        if isinstance(value, enum.Enum):
            return self._needs_constructor(value, path) | {"$enum": value.name}
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"$scalar": value.item(), "dtype": value.dtype.name}
        if isinstance(value, PLAIN):
            return value
        if isinstance(value, bytes):
            return {"$bytes": value.hex()}
        if is_constant(value):
            return self._needs_constructor(value, path) | {"$unsaved": True}
        if not isinstance(value, tuple | frozenset):
            if id(value) in self._seen:
                return {"$same": self._seen[id(value)][0]}
            self._seen[id(value)] = path, value  # holding the value keeps its id from being used again
        if isinstance(value, (dict, *SEQUENCES)):
            return self._container(value, path)
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return value
        if isinstance(value, Tensor) and is_dense(value):
            return self._tensor(value)
        if isinstance(value, _GENERATORS):
            return {"$generator": _generator_state(value), "type": type(value).__name__}
        return self._object(value, path)

    def _container(self, value: Any, path: str) -> State:
        head = {"type": type_name(value)} if type_name(value) in BUILDERS else self._needs_constructor(value, path)
        if isinstance(value, dict):
            pairs = [
                [self._encode(key, f"{path}.keys()[{index}]"), self._encode(item, f"{path}[{key!r}]")]
                for index, (key, item) in enumerate(value.items())
            ]
            return head | {"$pairs": pairs}
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        stored: State = head | {"$items": [self._encode(item, f"{path}[{index}]") for index, item in enumerate(items)]}
        if isinstance(value, deque):
            stored["maxlen"] = self._encode(value.maxlen, f"{path}.maxlen")
        return stored

    def _tensor(self, value: Tensor) -> State:
        values = value.detach().cpu()
        return {
            "$tensor": (values.float() if value.dtype == torch.bfloat16 else values).numpy(),
            "bfloat16": value.dtype == torch.bfloat16,
            "strides": list(torch.empty_like(values).stride()),
            "on_device": value.device.type == self._device.type,
            "requires_grad": value.requires_grad and value.is_leaf,
        }

    def _object(self, value: Any, path: str) -> State:
        if not (isinstance(value, Stateful) or (hasattr(value, "state_dict") and hasattr(value, "load_state_dict"))):
            kind = (
                f"{type_name(value)} of {value.dtype}" if isinstance(value, np.ndarray | Tensor) else type_name(value)
            )
            self.problems.setdefault(self._attribute, f"{path} is a {kind}, which has no state_dict to save")
            return {"$unsaved": True}
        head = self._needs_constructor(value, path)
        if isinstance(value, Stateful):
            state = {} if self._summarises else value.get_state()
            if isinstance(value, Optimizer) and value.inner is not None:
                return state | {"$inner": self._encode(value.inner, f"{path}.inner")}
            return state
        if not isinstance(value, nn.Module):
            return head | {"$state_dict": self._encode(value.state_dict(), f"{path}.state_dict()")}
        weights = {} if self._summarises else self._encode(dict(value.state_dict()), f"{path}.state_dict()")
        own = {name: self._encode(vars(owner)[key], f"{path}.{name}") for name, owner, key in attributes(value)}
        return head | {"$weights": weights, "attributes": own}

    def _needs_constructor(self, value: Any, path: str) -> State:
        if self.initial.get(path, "").partition(":")[0] != type_name(value):
            problem = f"{path} is a {type_name(value)} that was not made in __init__, so it can't be made again"
            self.problems.setdefault(self._attribute, problem)
        return {"type": type_name(value)}


def _summary(value: Any) -> str:
    """Its type, and a checksum of what the config may have decided. The items of a container have their own."""
    content: Any = ""
    if isinstance(value, (*PLAIN, bytes, np.generic, enum.Enum)):
        content = value
    elif isinstance(value, dict | set | frozenset):
        content = sorted(repr(key) for key in value if isinstance(key, (*PLAIN, bytes, tuple)))
    elif isinstance(value, SEQUENCES):
        content = len(value)
    elif isinstance(value, np.ndarray) or (isinstance(value, Tensor) and is_dense(value)):
        array = value.detach().cpu().double().numpy() if isinstance(value, Tensor) else value
        content = array.shape, array.dtype.hasobject or zlib.crc32(array.tobytes())
    return f"{type_name(value)}:{zlib.crc32(repr(content).encode()):x}"


def _generator_state(generator: Any) -> Any:
    if isinstance(generator, torch.Generator):
        return {"device": generator.device.type, "state": generator.get_state().numpy()}
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if isinstance(generator, random.Random) else generator.bit_generator.state
