"""The config and the policy of a stored run, joined with the parts that the user names again."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from ding.build.earlier_runs import ignored_action_masks
from ding.build.parts import build_policy, load_agent
from ding.config import Config
from ding.config.code import is_code, withhold
from ding.config.env_setting import alike
from ding.config.files import ConfigSource, RawConfig, merge, read_config
from ding.config.networks import CODE_KEYS
from ding.config.overrides import apply_overrides, replace_env, without_schedules
from ding.config.resolve import import_parts, resolve, resolve_policy
from ding.config.translate import flattened
from ding.model.hardware import choose_device
from ding.policy import Policy
from ding.registry import ENV_REGISTRY, POLICY_REGISTRY
from ding.run.checkpoint import Checkpoint, find_checkpoint, open_checkpoint
from ding.utils.errors import InputError

_OF_PLAYING = "policy.eval.evaluator.deterministic", "policy.cost_key", "policy.cost_limit", "policy.target_return"


def stored_config(checkpoint: Checkpoint, own: ConfigSource | None = None) -> tuple[RawConfig, Path | None]:
    """`own` supplies the env section, `import_names`, the model's code, and the keys that say how to play and score.

    The rest stays as it was in training.
    """
    raw = withhold(checkpoint.config)
    if ignored_action_masks(checkpoint):
        raw["env"]["action_masks"] = False
    if own is None:
        return raw, None
    given, folder = read_config(own)
    stored, kwargs = raw["env"].get("kwargs", {}), given.get("env", {}).get("kwargs") or {}
    raw = without_schedules(raw, [name for name in kwargs if not alike(kwargs[name], stored.get(name))])
    raw = replace_env(raw, given.get("env", {})) | {"import_names": import_parts(given, folder)}
    known = dict(flattened(raw["policy"], "policy."))  # the file may be that of another policy
    playing = {
        key: x for key, x in flattened(given.get("policy", {}), "policy.") if key in _OF_PLAYING and key in known
    }
    raw = apply_overrides(raw, playing)
    model = given.get("policy", {}).get("model", {})
    own_code = {key: model[key] for key in CODE_KEYS if is_code(model.get(key))}
    return merge(raw, {"policy": {"model": own_code}}) if own_code else raw, folder


def reopen(
    path: str | Path, own: ConfigSource | None, seed: int, change: Callable[[RawConfig], RawConfig]
) -> tuple[Checkpoint, Config]:
    """A run or a checkpoint, to play it."""
    checkpoint = open_checkpoint(find_checkpoint(path))
    raw, folder = stored_config(checkpoint, own)
    raw = change(raw | {"seed": seed, "device": "auto", "reward_model": None})
    require_registered(raw, folder, "env", "policy")
    return checkpoint, resolve(raw, folder)


def require_registered(raw: RawConfig, folder: Path | None, *sections: str) -> None:
    """A stored config has no `import_names`, so any in `raw` are those that the user has just given."""
    import_parts(raw, folder)
    for section in sections:
        name = raw[section]["type"]
        if name not in {"env": ENV_REGISTRY, "policy": POLICY_REGISTRY}[section]:
            raise InputError(
                f"this run used your own {section} {name!r}. For safety, a checkpoint can't make ding import code, "
                "so name the config that registers it with -c (in Python, config= or input_cfg=)"
            )


def stored_policy(checkpoint: Checkpoint, raw: RawConfig, folder: Path | None, device: str, seed: int) -> Policy:
    require_registered(raw, folder, "policy")
    spec = dataclasses.replace(checkpoint.spec, max_items=raw["env"].get("max_items", checkpoint.spec.max_items))
    policy = build_policy(resolve_policy(raw, folder), spec, choose_device(device), seed)
    load_agent(policy, checkpoint)
    return policy.eval()
