"""`-m export`"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ding.build.stored import require_registered, stored_config, stored_policy
from ding.build.threads import limited_threads
from ding.config.files import ConfigSource
from ding.config.overrides import apply_overrides, replace_env
from ding.config.resolve import resolve
from ding.export.onnx_file import write_onnx
from ding.registry import ENV_REGISTRY
from ding.run.atomic import replacing_output
from ding.run.checkpoint import find_checkpoint, open_checkpoint


def export(
    load_path: str | Path,
    output: str | Path,
    config: ConfigSource | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> str:
    """Writes a trained agent as an ONNX file.

    Args:
        load_path: The agent's run directory or checkpoint.
        output: The `.onnx` file to write.
        config: It names the run's own code again, as in `ding.load`.
        overrides: New values for keys of the stored config, by dotted key.

    Returns:
        A text that describes the file's inputs and outputs.
    """
    checkpoint = open_checkpoint(find_checkpoint(load_path))
    raw, folder = stored_config(checkpoint, config)
    if overrides:
        raw = apply_overrides(raw, overrides)
        require_registered(raw, folder, "policy")
        # Every key is checked, but the user's own env family and reward model need not be named again.
        checked = raw if raw["env"]["type"] in ENV_REGISTRY else replace_env(raw, {"type": "gym", "env_id": None})
        resolve(checked | {"reward_model": None}, folder)
    with replacing_output(output, [".onnx"]) as (draft, _), limited_threads():
        policy = stored_policy(checkpoint, apply_overrides(raw, {"policy.learn.precision": "fp32"}), folder, "cpu", 0)
        return write_onnx(policy, raw["env"]["reward_clip"], raw["env"]["reward_scale"], draft)
