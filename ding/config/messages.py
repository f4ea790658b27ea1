"""pydantic's findings, worded for the person who wrote the config."""

import re
import reprlib
from typing import Any

from pydantic import BaseModel, ValidationError

from ding.config.schedule import Schedule
from ding.utils.errors import nearest

# Names from papers and from Stable-Baselines3, with the keys that they may mean. The first that a policy has is taken.
_OTHER_NAMES = {
    "lr": ["learning_rate"],
    "gamma": ["discount_factor"],
    "tau": ["target_theta"],
    "n_steps": ["nstep", "n_sample"],
    "n_envs": ["collector_env_num"],
    "n_epochs": ["epoch_per_collect"],
    "clip_range": ["clip_ratio"],
    "ent_coef": ["entropy_weight", "alpha"],
    "vf_coef": ["value_weight"],
    "max_grad_norm": ["grad_norm"],
    "normalize_advantage": ["adv_norm"],
    "net_arch": ["encoder_hidden_size_list"],
    "buffer_size": ["replay_buffer_size"],
    "learning_starts": ["random_collect_size"],
    "train_freq": ["n_sample"],
    "gradient_steps": ["update_per_collect"],
    "target_update_interval": ["target_update_freq"],
    "total_timesteps": ["max_env_step"],
}


def dotted_keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    """Every key under a section, subsections included."""
    keys = []
    for name, field in section.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += dotted_keys(field.annotation, f"{prefix}{name}.")
    return keys


def describe(error: ValidationError, prefix: str, valid_keys: list[str]) -> list[str]:
    """One line for each wrong key."""
    lines: dict[str, str] = {}
    for problem in error.errors():
        # A union's branches appear in the path, under names such as `tuple[int, ...]`.
        path = [str(part) for part in problem["loc"] if not re.search(r"\[|^constrained-", str(part))]
        key = (prefix + ".".join(path)).rstrip(".")
        lines.setdefault(key, _line(key, problem, valid_keys))
    return list(lines.values())


def _line(key: str, problem: Any, valid_keys: list[str]) -> str:
    kind, given = problem["type"], problem["input"]
    if kind == "extra_forbidden":
        return f"unknown key {key}; the nearest is {_nearest_key(key, valid_keys)}"
    if kind == "missing":
        return f"{key} is missing"
    if kind == "value_error":
        return f"{key}: {problem['ctx']['error']}"
    if kind == "model_type":
        return f"{key} should hold keys and values, not {reprlib.repr(given)}"
    expected = problem["msg"].replace("Input should", "should").replace("tuple", "list").partition(", unable")[0]
    line = f"{key}: {expected}, not {reprlib.repr(given)}"
    if kind == "literal_error" and (choices := re.findall("'([^']*)'", expected)):
        line += f"; the nearest is {nearest(given, choices)!r}"
    if kind in ("tuple_type", "list_type") and isinstance(given, str) and given.isidentifier():
        line += f"; write [{given}]"
    return line


def _nearest_key(key: str, valid_keys: list[str]) -> str | None:
    """The same name in another section, else the most similar name; ties go to the most similar section."""
    parent, _, name = key.rpartition(".")
    names = {candidate.rpartition(".")[2] for candidate in valid_keys}
    name = next((meant for meant in _OTHER_NAMES.get(name, []) if meant in names), name)

    def within_reach(candidate: str) -> bool:
        home, _, last = candidate.rpartition(".")
        return home == parent or (last not in Schedule.model_fields and last == name)

    candidates = [candidate for candidate in valid_keys if within_reach(candidate)] or valid_keys
    best = nearest(name, [candidate.rpartition(".")[2] for candidate in candidates])
    return nearest(key, [candidate for candidate in candidates if candidate.rpartition(".")[2] == best])
