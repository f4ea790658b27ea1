"""Checkpoint files: safetensors, with JSON in the header. docs/formats.md describes them."""

import contextlib
import functools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

import ding
from ding.envs import EnvSpec
from ding.run.atomic import storing
from ding.run.tensor_files import checking_header, read_arrays, read_header, write_arrays
from ding.utils.errors import InputError
from ding.utils.state import Block, State

FORMAT_VERSION = 2
LAST, PREVIOUS, BEST = "last.safetensors", "previous.safetensors", "best.safetensors"
_WEIGHTS, _BLOCKS = "policy/", "buffer"


def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("torch", "numpy", "gymnasium", "ale-py")}
    return {"ding": ding.__version__, **libraries}


@dataclass(frozen=True)
class Checkpoint:
    """An opened file. Its tensors are read when asked for."""

    path: Path
    header: dict[str, Any]
    config: dict[str, Any]
    spec: EnvSpec

    def weights(self) -> dict[str, np.ndarray]:
        return read_arrays(self.path, _WEIGHTS)

    def state(self) -> State:
        """What resuming needs. Every block is checked now, and read again when called: all at once might not fit."""
        if "state" not in self.header:
            raise InputError(f"{self.path} holds only weights, so no run can be resumed from it")
        return self._section("state")

    def attributes(self) -> State:
        """What an agent needs besides its weights, if the user's own code keeps data in attributes."""
        return self._section("attributes") if "attributes" in self.header else {}

    def _section(self, name: str) -> State:
        arrays = read_arrays(self.path, f"{name}/")

        def rebuild(value: Any) -> Any:
            if isinstance(value, list):
                return [rebuild(item) for item in value]
            if not isinstance(value, dict):
                return value
            if "$array" in value:
                with checking_header(self.path):
                    return arrays[value["$array"]]
            if "$block" in value:
                read = functools.partial(read_arrays, _block_file(self.path, value["$block"]))
                read()
                return read
            return {key: rebuild(item) for key, item in value.items()}

        return rebuild(self.header[name])


def is_agent(path: str) -> bool:
    """Whether it is a run or a checkpoint."""
    return Path(path).suffix == ".safetensors" or Path(path, "ckpt").is_dir()


def find_checkpoint(path: str | Path) -> Path:
    """A file as it is; of a run directory, the best checkpoint, else the last."""
    path = Path(path).expanduser()
    for candidate in (path, *(folder / name for folder in (path / "ckpt", path) for name in (BEST, LAST, PREVIOUS))):
        if candidate.is_file():
            return candidate
    if seeds := sorted([*path.glob("seed*/ckpt"), *path.glob("best*/seed*/ckpt")]):
        raise InputError(f"{path} holds several runs; name one, such as {seeds[0].parent}")
    raise InputError(f"{path} holds no checkpoint" if path.exists() else f"no such run or checkpoint: {path}")


def open_checkpoint(path: Path) -> Checkpoint:
    header = read_header(path, FORMAT_VERSION)
    with checking_header(path):  # the path is absolute, since an env may change the working directory
        return Checkpoint(path.absolute(), header, dict(header["config"]), EnvSpec.from_json(header["spaces"]))


def write_checkpoint(
    path: Path,
    header: dict[str, Any],
    weights: dict[str, np.ndarray],
    state: State | None = None,
    keep_as: Path | None = None,
    attributes: State | None = None,
) -> None:
    """Blocks go first and the file last, so that a checkpoint never names a block that isn't whole."""
    arrays = {_WEIGHTS + name: array for name, array in weights.items()}

    def flatten(value: Any, section: str, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: flatten(item, section, f"{name}/{key}" if name else key) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [flatten(item, section, f"{name}/{index}") for index, item in enumerate(value)]
        if isinstance(value, np.ndarray | np.generic):
            arrays[f"{section}/{name}"] = np.asarray(value, order="C")
            return {"$array": name}
        if isinstance(value, Block):
            owner, _, own = name.rpartition("/")  # a league has several buffers
            file = _block_file(path, f"{zlib.crc32(owner.encode()):08x}-{own}")
            if not file.exists():
                with storing(file):
                    file.parent.mkdir(exist_ok=True)
                write_arrays(file, value.arrays, {"format_version": FORMAT_VERSION})
            return {"$block": file.stem}
        return value

    header = {"format_version": FORMAT_VERSION, "versions": versions(), **header}
    for section, values in {"state": state, "attributes": attributes or None}.items():
        if values is not None:
            header[section] = flatten(values, section)
    write_arrays(path, arrays, header, keep_as)


def remove_leftovers(folder: Path) -> None:
    """Removes the blocks that neither the last checkpoint nor the one before uses, and files that a kill cut short."""
    used: set[str] = set()
    for name in (LAST, PREVIOUS):
        with contextlib.suppress(InputError):
            used.update(_block_names(read_header(folder / name, FORMAT_VERSION)))
    for file in [*(folder / _BLOCKS).glob("*"), *folder.glob(".*tmp*")]:
        if file.stem not in used:
            with storing(file):
                file.unlink()


def _block_names(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and "$block" in value:
        yield value["$block"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _block_names(item)


def _block_file(checkpoint: Path, name: str) -> Path:
    return checkpoint.parent / _BLOCKS / f"{Path(name).name}.safetensors"
