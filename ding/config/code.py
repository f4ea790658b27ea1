"""The user's own code in a config: an object, or a reference to one (`file.py:Name`, `module:Name`).

A config read from a checkpoint is not the user's word, so its references become `Withheld` and never load.
"""

import functools
import importlib
import importlib.util
import sys
import traceback
import zlib
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import cloudpickle
from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from ding.config.markers import HoldsCode
from ding.utils.errors import InputError, unknown

_FILE_MODULE_PREFIX = "_ding_file_"


class Withheld(str):
    """A reference that only a stored run vouches for."""


def withhold(value: Any) -> Any:
    """A stored config, in which no text can load code, whichever key it stands under."""
    if isinstance(value, dict):
        return {
            key: [*map(_withhold_wrapper, item)] if key == "wrappers" and isinstance(item, list) else withhold(item)
            for key, item in value.items()
            if key != "import_names"
        }
    if isinstance(value, list):
        return [withhold(item) for item in value]
    return Withheld(value) if is_code(value) else value


def _withhold_wrapper(item: Any) -> Any:
    """A wrapper's name is code even with no colon, and may be the key to its arguments."""
    if isinstance(item, dict):
        return {Withheld(name): withhold(arguments) for name, arguments in item.items()}
    return Withheld(item) if isinstance(item, str) else withhold(item)


def is_code(value: Any) -> bool:
    """False for a plain name, such as a Gymnasium id."""
    return callable(value) or (isinstance(value, str) and ":" in value)


def run_file(path: Path) -> ModuleType:
    """Runs a Python file as a module. It may import its neighbours, as a script may."""
    path = path.resolve()
    spec = importlib.util.spec_from_file_location(_module_name(path), path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    cloudpickle.register_pickle_by_value(module)  # env workers can't import it by name
    try:
        # Not the loader: its bytecode cache misses an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    except Exception as error:
        del sys.modules[spec.name]
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{where}: {type(error).__name__}: {error}") from error
    return module


def import_code(name: str) -> ModuleType:
    """Imports a module by name, or a `.py` file by path, once."""
    if name.endswith(".py"):
        return sys.modules.get(_module_name(Path(name).resolve())) or run_file(Path(name))
    try:
        return importlib.import_module(name)
    except (ImportError, ValueError, TypeError) as error:
        raise InputError(f"can't import {name!r}: {error}") from error


def split_reference(reference: str) -> tuple[ModuleType, str]:
    """The imported module, and the name after the colon."""
    if isinstance(reference, Withheld):
        raise InputError(
            f"this run used your own code ({reference}). For safety, a checkpoint can't make ding import code, so "
            "name an env again with -e or -c, and other code with -c. In Python, config= or input_cfg= takes a file, "
            "or a dict such as {'env': {'env_id': MyEnv}} or {'policy': {'model': {'network': MyNetwork}}}"
        )
    home, _, name = reference.rpartition(":")
    return import_code(home), name


def load_code(code: Any) -> Any:
    if not isinstance(code, str):
        return code
    module, name = split_reference(code)
    try:
        return functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        if name == "parallel_env" and callable(getattr(module, "env", None)):
            turns = code.removesuffix(name) + "env"
            raise InputError(f"{code}: this game has no parallel form; for its turn-based one, give {turns}") from None
        defined = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{code}: {unknown('name', name, defined)}") from None


def reference_to(code: Any) -> str:
    """How a config file would name this object."""
    if isinstance(code, str):
        return str(code)
    named = code if hasattr(code, "__qualname__") else type(code)
    home = named.__module__
    if home.startswith(_FILE_MODULE_PREFIX):
        home = str(sys.modules[home].__file__)
    return f"{home}:{named.__qualname__}"


def _module_name(path: Path) -> str:
    return f"{_FILE_MODULE_PREFIX}{zlib.crc32(bytes(path)):08x}"


def locate(name: str, folder: Path | None) -> str:
    """A module's name as it is; a file's absolute path, looked up beside the config and then in the working folder."""
    if not name.endswith(".py"):
        return name
    for base in filter(None, (folder, Path.cwd())):
        if (path := base / Path(name).expanduser()).is_file():
            return str(path.resolve())
    raise InputError(f"no such file: {name}")


def validate_code(value: Any, info: ValidationInfo) -> Any:
    if not (isinstance(value, str) or callable(value)):
        raise ValueError(f"should be a name, a class or a factory, not {value!r}")
    if not isinstance(value, str) or isinstance(value, Withheld):
        return value
    if not is_code(value):
        if value.endswith(".py"):
            raise ValueError(f"add the name of the class or factory, as in {value}:Name")
        return value
    home, _, name = value.rpartition(":")
    return f"{locate(home, (info.context or {}).get('folder'))}:{name}"


def _validate_optional_code(value: Any, info: ValidationInfo) -> Any:
    if value is not None and not is_code(value := validate_code(value, info)):
        raise ValueError(f"should be file.py:Name, module:Name, a class or a factory, not {value!r}")
    return value


def _optional_reference(code: Any) -> str | None:
    return None if code is None else reference_to(code)


OptionalCode = Annotated[
    Any, PlainValidator(_validate_optional_code), PlainSerializer(_optional_reference), HoldsCode()
]
NameOrCode = Annotated[Any, PlainValidator(validate_code), PlainSerializer(reference_to), HoldsCode()]


def plain(value: Any) -> Any:
    """What stands for a value that JSON can't hold. A class or a function shows its name, but not its path."""
    if isinstance(name := getattr(value, "__qualname__", None), str):
        return f"<{type(value).__name__} object {name}>"
    return value.tolist() if hasattr(value, "tolist") else f"<{type(value).__name__} object>"
