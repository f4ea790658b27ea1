"""`-m eval --data`: its flags, and what it prints."""

import json
import logging
import textwrap

from ding.cli.flags import Flags
from ding.cli.scores import figure, with_interval, without_nan
from ding.config.overrides import apply_overrides, parse_overrides
from ding.config.translate import flattened
from ding.config.yaml_text import format_yaml
from ding.entry.estimation import DEFAULT_UPDATES, estimate_from, open_agent, open_data_for
from ding.report.intervals import Interval
from ding.report.tables import as_text
from ding.utils.errors import InputError
from ding.worker.estimates.estimate import Estimate

log = logging.getLogger("ding")

_READ = "policy.", "import_names", "env.reward_clip", "env.reward_scale"
_OF_TRAINING = "policy.learn.", "policy.collect.data_path", "policy.eval.evaluator.fqe_updates"


def run_estimate(flags: Flags) -> str:
    if flags.load_path is None or len(flags.seeds) > 1:
        raise InputError("-m eval --data takes --load-path RUN|CKPT, and at most one seed")
    for flag, given in (
        ("--baseline", flags.baseline),
        ("--opponent", flags.opponent),
        ("--replay-path", flags.replay_path),
    ):
        if given is not None:
            raise InputError(f"{flag} has no meaning with --data, which plays no episodes")
    keys, seed = parse_overrides(flags.overrides), flags.seeds[0] if flags.seeds else 0
    idle = [flag for flag, given in (("-e", flags.env), ("--episodes", flags.episodes)) if given is not None]
    idle += [key for key, _ in flattened(keys) if not key.startswith(_READ) or key.startswith(_OF_TRAINING)]
    if idle:
        reason = "which plays no episodes, and fits Q on one thread for --updates N"
        log.warning("%s: no effect with --data, %s", ", ".join(idle), reason)
    device = flags.device or "cpu"
    policy, raw = open_agent(flags.load_path, flags.config, lambda raw: apply_overrides(raw, keys), device, seed)
    if flags.dry_run:
        open_data_for(policy, flags.data).close()
        return format_yaml({"seed": seed, "policy": raw["policy"]})
    found = estimate_from(policy, raw, flags.data, DEFAULT_UPDATES if flags.updates is None else flags.updates, seed)
    if not flags.as_json:
        return _text(found)
    fields = {name: x._asdict() if isinstance(x, Interval) else x for name, x in vars(found).items()}
    return json.dumps(without_nan(fields)) + "\n"


def _text(found: Estimate) -> str:
    rows = [
        ("estimated value", with_interval(found.value)),
        ("logged policy's value", with_interval(found.logged_value)),
        ("difference", with_interval(found.difference)),
        ("best logged episode", figure(found.best_logged_value)),
        ("outside the data's support", f"{found.unsupported_share:.1%} of {found.steps:,} steps"),
    ]
    discounted = "not discounted" if found.discount == 1 else f"discounted by {found.discount:g}"
    end = f"over at most {found.time_limit:,} steps" if found.time_limit else "until an episode terminates"
    notes = f"Values are returns from the first states of {found.episodes:,} logged episodes, {end}, {discounted}. "
    if found.discount < 1:
        notes += f"With no discount, the logged return is {figure(found.logged_return_mean)}. "
    notes += (
        "The estimate comes from fitted Q evaluation. Its interval covers random variation in the logs and in the fit. "
        "It does not cover actions or states that the logs lack, confounders that the observation leaves out, or a "
        "bias that all fits share."
    )
    return f"{as_text(rows)}\n{textwrap.fill(notes, 100)}\n"
