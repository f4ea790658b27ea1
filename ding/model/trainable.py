"""What policies and reward models share: networks that learn, and resume with no code of their own."""

import contextlib
import copy
import functools
import logging
import re
import zlib
from abc import ABCMeta
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ding.config import ModelConfig
from ding.data.steps import to_torch
from ding.envs import EnvSpec
from ding.model.attributes import find_optimizers
from ding.model.hardware import choose_dtype
from ding.model.network import Network
from ding.model.optimizer import Optimizer
from ding.model.saved_state import Reader, Writer, changed_data
from ding.utils.clock import Clock
from ding.utils.errors import InputError
from ding.utils.seeding import derive_seed
from ding.utils.state import State, Stateful
from ding.utils.tree import Tree

log = logging.getLogger("ding")


@dataclass(frozen=True)  # capture would search a tuple for changes before each update
class _Start:
    """What a constructor made."""

    config: int  # a checksum
    values: dict[str, str]  # a summary of each, by path
    optimizer_states: list[tuple[torch.optim.Optimizer, State]]  # some, such as Adagrad, don't start empty
    warned: set[str]  # the attributes that were reported as not saved


def require_complete(kind: ABCMeta) -> None:
    if kind.__abstractmethods__:
        raise InputError(f"{kind.__name__} has to define {', '.join(sorted(kind.__abstractmethods__))}")


class _RecordsStart(ABCMeta):
    def __call__(cls, *args: Any, **options: Any) -> Any:
        require_complete(cls)
        made = super().__call__(*args, **options)
        made._record_start()  # only here has every subclass's constructor finished
        return made


class Trainable(nn.Module, Stateful, metaclass=_RecordsStart):
    """Resuming restores its attributes, and a warning names any that can't be saved."""

    tracer: Any = None  # set while an update is being captured, which then asks it for schedules and noise

    def __init__(self, spec: EnvSpec, model: ModelConfig, precision: str, device: torch.device, seed: int) -> None:
        super().__init__()
        self.spec, self.device, self._model, self._dtype = spec, device, model, choose_dtype(precision, device)
        self.clock = Clock()
        self.rng = np.random.default_rng(seed)

    def network(
        self,
        outputs: int,
        model: ModelConfig | None = None,
        kind: type[Network] = Network,
        spec: EnvSpec | None = None,
        **options: Any,
    ) -> Network:
        """Returns a new Network on this device.

        Args:
            outputs: The width of its output layer.
            model: A model section to use in place of the config's.
            kind: A subclass of Network to build.
            spec: A spec to use in place of the env's.
            **options: More arguments of Network, such as `action_inputs`, `members` or `constants`.
        """
        return kind(spec or self.spec, model or self._model, outputs, dtype=self._dtype, **options).to(self.device)

    def observe(self, obs: Tree) -> None:
        """Adds the new observations `obs` [N, ...] to the input statistics of each of its networks."""
        for network in self._observers:
            network.observe(obs, learning=self.clock.train_iter > 0)

    @functools.cached_property
    def _observers(self) -> list[Any]:
        return [
            module for module in self.modules() if isinstance(module, Network) and hasattr(module.encoder, "observe")
        ]

    def now(self, schedule: Callable[[int], float] | float) -> Any:
        """Returns the current value of `schedule`: a float, or a tensor while the update is being compiled."""
        if not callable(schedule):  # a field's default is never converted
            return schedule
        if self.tracer is not None:
            return self.tracer.scalar(lambda: schedule(self.position()))
        return schedule(self.position())

    def position(self) -> int:
        """Returns the count that schedules follow: env steps, or updates in a run that learns only from a dataset."""
        return self.clock.position

    def every(self, updates: int) -> bool:
        """Returns True on one update in every `updates`. A compiled update has a separate graph for each answer."""

        def is_due() -> bool:
            return (self.clock.train_iter + 1) % updates == 0

        return is_due() if self.tracer is None else self.tracer.branch(is_due, updates)

    def noise(self, shape: Iterable[int]) -> Tensor:
        """Returns a tensor of standard normal noise with this `shape`, on this device, drawn from the run's seed."""
        return self._drawn(self.rng.standard_normal, tuple(shape))

    def uniform(self, shape: Iterable[int]) -> Tensor:
        """Returns a tensor of uniform noise in [0, 1) with this `shape`, on this device, drawn from the run's seed."""
        return self._drawn(self.rng.random, tuple(shape))

    def _drawn(self, draw: Callable[..., np.ndarray], shape: tuple[int, ...]) -> Tensor:
        if self.tracer is not None:
            return self.tracer.noise(draw, shape)
        return to_torch(draw(shape, np.float32), self.device)

    def reseed(self, seed: int) -> None:
        """Restarts `self.rng`, the generator behind `noise` and `uniform`, from this `seed`."""
        self.rng.bit_generator.state = np.random.default_rng(seed).bit_generator.state

    def optimizers(self) -> list[Optimizer]:
        """Returns each of ding's Optimizers that it holds."""
        return [each for each in find_optimizers(self) if isinstance(each, Optimizer)]

    def torch_optimizers(self) -> list[torch.optim.Optimizer]:
        """Returns each torch optimiser that it holds, including those that an Optimizer wraps."""
        return [each for each in find_optimizers(self) if isinstance(each, torch.optim.Optimizer)]

    def reset_optimizers(self) -> None:
        """Resets the state of all its optimisers, such as Adam's moments. Learning rate schedules are not reset."""
        for each in find_optimizers(self):
            if isinstance(each, Optimizer):
                each.reset()
            else:
                each.state.clear()
        for each, state in self._at_start.optimizer_states:
            each.load_state_dict(each.state_dict() | {"state": copy.deepcopy(state)})

    def skipped_updates(self) -> int:
        """Returns the number of optimiser steps so far that were skipped because their gradient was not finite."""
        return sum(int(optimizer.skipped) for optimizer in self.optimizers())

    def weights(self) -> dict[str, np.ndarray]:
        """Returns its `state_dict` as NumPy arrays, by name."""
        return {name: tensor.cpu().contiguous().numpy() for name, tensor in self.state_dict().items()}

    def load_weights(self, weights: dict[str, np.ndarray]) -> None:
        """Loads `weights`, a dict of NumPy arrays by name such as the method `weights` returns."""
        self.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})

    def changed_attributes(self) -> State:
        """Returns the numbers, arrays and other plain data that have changed in the attributes of your own classes."""
        return changed_data(self, self.device, self._at_start.values)

    def load_attributes(self, stored: State) -> None:
        """Restores the attributes in `stored`, which is what `changed_attributes` returned."""
        Reader(self, self.device, keep=()).read(stored)

    def get_state(self) -> State:
        """Returns all that resuming needs except the weights: optimisers, random generators and other attributes."""
        writer = Writer(self, self.device, self._at_start.values)
        state = writer.write()
        for name, problem in writer.problems.items():
            if name not in self._at_start.warned:
                self._at_start.warned.add(name)
                log.warning("checkpoints don't hold all of %s in %s: %s", name, type(self).__name__, problem)
        if self.device.type == "cuda":
            state["cuda_rng"] = torch.cuda.get_rng_state(self.device).numpy()
        initial = {"config": self._at_start.config, "values": self._at_start.values}
        return state | {"torch_rng": torch.get_rng_state().numpy(), "$initial": initial}

    def set_state(self, state: State) -> None:
        own = {name: value for name, value in state.items() if name not in ("torch_rng", "cuda_rng", "$initial")}
        Reader(self, self.device, keep=self._changed_by_config(state.get("$initial"))).read(own)
        torch.set_rng_state(torch.from_numpy(state["torch_rng"]))
        if "cuda_rng" in state and self.device.type == "cuda":
            torch.cuda.set_rng_state(torch.from_numpy(state["cuda_rng"]), self.device)

    def _changed_by_config(self, stored: State | None) -> set[str]:
        """The paths of the values that the constructor sets differently now that the config has changed."""
        if stored is None or stored["config"] == self._at_start.config:
            return set()
        changed = {path for path, now in self._at_start.values.items() if stored["values"].get(path, now) != now}
        if names := sorted({re.split(r"\[|\.state_dict\(", path)[0] for path in changed}):
            log.info("the changed config gives new values to %s", ", ".join(names))
        return changed

    def _configs(self) -> list[Any]:
        """What its constructor may read."""
        return [getattr(self, "cfg", None), self._model]

    def _record_start(self) -> None:
        writer = Writer(self, self.device, None)
        writer.write()
        states = [(each, copy.deepcopy(each.state_dict()["state"])) for each in self.torch_optimizers()]
        config = zlib.crc32("".join(each.model_dump_json() for each in self._configs() if each).encode())
        self._at_start = _Start(config, writer.initial, states, set())


class AuxiliaryModel(Trainable):
    """A model that only training needs. Its weights are saved in its state, and not with the agent."""

    def get_state(self) -> State:
        return super().get_state() | {"weights": self.weights()}

    def set_state(self, state: State) -> None:
        self.load_weights(state["weights"])
        super().set_state({name: value for name, value in state.items() if name != "weights"})


@contextlib.contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Networks made here follow from the seed alone, and leave torch's generator as it was."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))  # `torch.manual_seed` would seed the GPUs too
        yield


def kept_generators(device: torch.device) -> contextlib.AbstractContextManager[None]:
    """Puts torch's generators back afterwards: the CPU's, and this device's."""
    return torch.random.fork_rng(
        [] if device.type == "cpu" else [device], device_type=device.type if device.type != "cpu" else "cuda"
    )
