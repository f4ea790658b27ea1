"""Writes the manual's generated tables from the registries, dizoo and its scores: python docs/tables.py"""

import ast
import functools
import importlib
import inspect
import itertools
import json
import re
import typing
from fnmatch import fnmatch
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from gymnasium import spaces
from pydantic import BaseModel

from ding.config import Config, EnvConfig, PolicyConfig, RewardModelConfig, Schedule, Section
from ding.config.changes import may_change
from ding.envs import EnvSpec
from ding.registry import ENV_REGISTRY, POLICY_REGISTRY, REWARD_MODEL_REGISTRY, Registry
from dizoo import catalog

DOCS = Path(__file__).resolve().parent
BENCHMARKS = DOCS.parent / "benchmarks"
_PACKAGES = "entry", "registry", "config", "envs", "data", "model", "policy", "reward_model", "rl_utils"
PUBLIC_MODULES = ["ding", *(f"ding.{name}" for name in _PACKAGES)]
# Shared between ding's own packages, and not promised.
INTERNAL = {
    "Buffer",
    "EnvManager",
    "Replay",
    "Rollout",
    "valid_count",
    "with_inverted_gradients",
    "within_trust_region",
}
_BOX = spaces.Box(-1, 1, (1,))
_ACTIONS = {
    "Discrete": spaces.Discrete(2),
    "Multi-discrete, multi-binary": spaces.MultiDiscrete([2, 2]),
    "Continuous": _BOX,
    "Hybrid": spaces.Tuple((spaces.Discrete(2), _BOX)),
}


def policies() -> list[list[str]]:
    def cell(name: str, space: spaces.Space) -> str:
        spec = EnvSpec(_BOX, space)
        form = POLICY_REGISTRY.get(name).form_for(spec)
        if spec.action.kind not in form.action_kinds:
            return ""
        return "bounded" if form.needs_bounded_actions and spec.action.reals else "✓"

    rows = POLICY_REGISTRY.summaries().items()
    return [["Policy", *_ACTIONS, "Description"]] + [
        [f"`{name}`", *(cell(name, space) for space in _ACTIONS.values()), summary] for name, summary in rows
    ]


def reward_models() -> list[list[str]]:
    return [
        ["`reward_model.type`", "Description"],
        *([f"`{name}`", x] for name, x in REWARD_MODEL_REGISTRY.summaries().items()),
    ]


def envs() -> list[list[str]]:
    """Tasks that have the same family and the same tuned configs share a row."""
    groups: dict[tuple[str, str, str], list[str]] = {}
    for task in [*catalog.TASKS, *(catalog.Task("atari", game, "atari", game) for game in ("pong", "breakout"))]:
        tuned = ", ".join(name for name in POLICY_REGISTRY.summaries() if catalog.tuned_config(task.name, name))
        groups.setdefault((task.family, task.env_type, tuned), []).append(f"`{task.name}`")
    return [["Folder", "`env.type`", "Names for `-e`", "Has configs for"]] + [
        [f"`{family}`", f"`{kind}`", ", ".join(names), tuned]
        for (family, kind, tuned), names in groups.items()
        if kind in ENV_REGISTRY
    ]


def keys_of(
    section: type[Section], prefix: str = "", default: Any = None, inherited: bool = False
) -> dict[str, tuple[str, str, str]]:
    """Each key's default, its meaning, and whether it may change on resume. The meaning is the field's docstring."""
    keys = {}
    for name, field in section.model_fields.items():
        value = field.default if default is None else getattr(default, name)
        inner = next(filter(None, map(_section_in, [type(value), field.annotation])), None)
        changeable = may_change(section, name, inherited or isinstance(value, Schedule))
        if inner not in (EnvConfig, PolicyConfig, RewardModelConfig) and (meaning := _comment(section, name)):
            shown = (
                "required" if field.is_required() else json.dumps(value, default=lambda x: x.model_dump(mode="json"))
            )
            keys[prefix + name] = "" if inner else f"`{shown}`", meaning.replace("|", "\\|"), "✓" * changeable
        if inner not in (None, EnvConfig, PolicyConfig, RewardModelConfig):
            each = {dict: "<name>.", tuple: "<n>."}.get(type(value), "")
            keys |= keys_of(inner, f"{prefix}{name}.{each}", value if isinstance(value, inner) else None, changeable)
    return keys


def _section_in(annotation: Any) -> Any:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return None if annotation is Schedule else annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)


def _comment(section: type, name: str) -> str | None:
    return next(filter(None, (_comments(cls).get(name) for cls in section.__mro__ if issubclass(cls, Section))), None)


@functools.cache
def _comments(section: type) -> dict[str, str]:
    """The docstring under each field that has one, as a single line."""
    body = ast.parse(inspect.getsource(section)).body[0].body
    return {
        field.target.id: " ".join(below.value.value.split())
        for field, below in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr) and isinstance(below.value, ast.Constant)
    }


def shared_keys() -> list[list[str]]:
    keys = keys_of(Config) | keys_of(EnvConfig, "env.") | keys_of(PolicyConfig, "policy.")
    keys |= keys_of(RewardModelConfig, "reward_model.")
    return [["Key", "Default", "Meaning", "Resume"], *([f"`{key}`", *about] for key, about in keys.items())]


def own_keys(registry: Registry, base: type[Section], prefix: str) -> list[list[str]]:
    """Those that the built-in parts add, with the parts that have each default."""
    rows: dict[tuple[str, str, str], dict[str, list[str]]] = {}
    shared = keys_of(base, prefix)
    for name in registry.summaries():
        if (part := registry.get(name)).__module__.startswith(("ding.", "dizoo.")):
            for key, (default, meaning, mark) in keys_of(part.Config, prefix).items():
                if key not in shared:
                    rows.setdefault((key, meaning, mark), {}).setdefault(default, []).append(name)
    return [["Key", "Meaning", "Default", "Resume"]] + [
        [f"`{key}`", meaning, "; ".join(f"{value} for {', '.join(names)}" for value, names in defaults.items()), mark]
        for (key, meaning, mark), defaults in sorted(rows.items())
    ]


def public() -> list[list[str]]:
    names = {module: sorted(set(importlib.import_module(module).__all__) - INTERNAL) for module in PUBLIC_MODULES}
    return [["Module", "Names"], *([f"`{module}`", ", ".join(f"`{x}`" for x in own)] for module, own in names.items())]


def score_records() -> list[dict[str, Any]]:
    return list(map(json.loads, (BENCHMARKS / "scores.jsonl").read_text(encoding="utf-8").splitlines()))


def scoreboard_notes() -> dict[str, Any]:
    return yaml.safe_load((BENCHMARKS / "scoreboard.yaml").read_text(encoding="utf-8"))


def scores() -> list[list[str]]:
    def number(value: float) -> str:
        return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 2 else 2}f}"

    published = scoreboard_notes()["published"]
    rows = [["Config", "Env", "Env steps", "CPU minutes", "Each seed", "Mean", "Random", "Published", "Commit"]]
    for (config, env), group in itertools.groupby(score_records(), lambda record: (record["config"], record["env"])):
        seeds = list(group)
        mean = {key: fmean(each[key] for each in seeds) for key in ("score", "random", "error", "cpu_seconds")}
        is_above_random = mean["score"] - mean["random"] > 3 * mean["error"]
        rows.append(
            [
                f"`{config}`",
                env,
                ", ".join(dict.fromkeys(f"{each['env_steps'] / 1000:,.0f}k" for each in seeds)),
                f"{mean['cpu_seconds'] / 60:.1f}",
                ", ".join(number(each["score"]) for each in seeds),
                number(mean["score"]) + ("" if is_above_random else " (not above random)"),
                number(mean["random"]),
                published.get(config, {}).get(env, ""),
                ", ".join(dict.fromkeys(each["commit"] for each in seeds)),
            ]
        )
    return rows


def unscored() -> list[list[str]]:
    zoo, remarks = DOCS.parent / "dizoo", scoreboard_notes()["remarks"]
    names = {file.relative_to(zoo).as_posix().removesuffix("_config.py") for file in zoo.glob("*/*_config.py")}
    groups: dict[str, list[str]] = {remark: [] for remark in remarks}
    for name in sorted(names - {record["config"] for record in score_records()}):
        groups[next(remark for remark in remarks if any(fnmatch(name, x) for x in remarks[remark]))].append(f"`{name}`")
    return [["Configs", "Remark"], *([", ".join(own), remark] for remark, own in groups.items() if own)]


TABLES = {
    "scores": scores,
    "unscored": unscored,
    "policies": policies,
    "reward_models": reward_models,
    "envs": envs,
    "shared_keys": shared_keys,
    "policy_keys": lambda: own_keys(POLICY_REGISTRY, PolicyConfig, "policy."),
    "reward_model_keys": lambda: own_keys(REWARD_MODEL_REGISTRY, RewardModelConfig, "reward_model."),
    "env_keys": lambda: own_keys(ENV_REGISTRY, EnvConfig, "env."),
    "public": public,
}


def filled(page: str) -> str:
    """The page with a fresh table under each `<!-- table: NAME -->`."""

    def table(match: re.Match[str]) -> str:
        header, *rows = TABLES[match[2]]()
        lines = ["| " + " | ".join(row) + " |\n" for row in (header, *rows)]
        return match[1] + "".join([lines[0], "|" + "---|" * len(header) + "\n", *lines[1:]])

    return re.sub(r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*", table, page)


if __name__ == "__main__":
    for file in DOCS.glob("*.md"):
        file.write_text(filled(file.read_text(encoding="utf-8")), encoding="utf-8")
