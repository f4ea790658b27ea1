"""What each mode of the command does with its flags."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from ding.build.baselines import Baseline
from ding.build.checks import check
from ding.build.from_fleet import checked_bundle
from ding.build.stored import require_registered, stored_config
from ding.build.transfer import donors_own_config
from ding.cli.estimates import run_estimate
from ding.cli.flags import Flags
from ding.cli.scores import report
from ding.config import Config, zoo
from ding.config.files import RawConfig, read_config
from ding.config.inherited import as_preset
from ding.config.overrides import apply_overrides, parse_overrides, without_schedules
from ding.config.resolve import resolve
from ding.config.yaml_text import format_yaml
from ding.entry.collection import collect
from ding.entry.evaluation import evaluate, evaluate_baseline, open_players
from ding.entry.experts import with_own_recordings
from ding.entry.exporting import export
from ding.entry.training import read_to_train, train
from ding.experiments.profiling import profiled
from ding.experiments.seeds import run_group, seed_folder, stored_seeds
from ding.experiments.trials import Recipe
from ding.experiments.tuning import STUDY, check_search, tune
from ding.run.checkpoint import LAST, PREVIOUS, Checkpoint, find_checkpoint, open_checkpoint
from ding.run.directory import free_name
from ding.utils.errors import InputError


def run_parallel(flags: Flags) -> str:
    return run_serial(flags, parallel=True)


def run_serial(flags: Flags, parallel: bool = False) -> str:
    if len(set(flags.seeds)) < len(flags.seeds):
        raise InputError(f"a seed is given twice: {list(flags.seeds)}")
    named = Path(flags.exp_name or "").expanduser()
    group_seeds = stored_seeds(named) if flags.exp_name else []
    seeds = flags.seeds or tuple(group_seeds)
    raw, folder = training_config(flags)
    configs = [resolve(flags.apply(raw) | own, folder) for own in [{"seed": seed} for seed in seeds] or [{}]]
    exact_name, is_group = flags.exp_name is not None, len(seeds) > 1 or bool(group_seeds)
    group = Path(configs[0].exp_name).expanduser()
    if is_group:
        group = group if exact_name or flags.resume else free_name(group)
        configs = [config.model_copy(update={"exp_name": str(seed_folder(group, config.seed))}) for config in configs]
    if flags.dry_run or is_group:
        check(with_own_recordings(configs[0], Path(configs[0].exp_name)) if flags.resume else configs[0])
    if flags.dry_run:
        if parallel:
            checked_bundle(configs[0])
        return _as_yaml(configs)
    options: Any = {
        "parallel": parallel,
        "resume": flags.resume,
        "load_path": flags.load_path,
        "profiler": profiled if flags.profile else None,
    }
    if not is_group:
        train(configs[0], exact_name=exact_name, **options)
        return ""
    # A config that came from a checkpoint is read once, since the first seed rewrites that checkpoint.
    stored = (raw, folder) if flags.config is None and None in (flags.env, flags.policy) else None
    jobs = {x.seed: functools.partial(_train_seed, flags, stored, x.to_dict(), options) for x in configs}
    return run_group(group, jobs, flags.resume, 1 if parallel else flags.jobs)  # a parallel run takes every core itself


def _train_seed(flags: Flags, stored: tuple[RawConfig, Path | None] | None, wanted: RawConfig, options: Any) -> None:
    """It reads a config file anew, since that may register parts in this process."""
    raw, folder = stored or training_config(flags)
    config = resolve(flags.apply(raw) | {key: wanted[key] for key in ("seed", "exp_name")}, folder)
    if config.to_dict() != wanted:
        raise InputError("the config has changed since this group started; undo the change, and continue with --resume")
    train(config, exact_name=True, **options)


def run_tune(flags: Flags) -> str:
    if len(flags.seeds) > 1:
        raise InputError("-m tune takes at most one seed; tune.seeds sets how many seeds the best config is scored on")
    check_search(recipe := Recipe(functools.partial(_searched_config, flags)))
    config = recipe.config
    if flags.dry_run:
        return _as_yaml([config])
    if flags.trials is None or flags.trials < 1:
        raise InputError("-m tune takes --trials N, of at least 1")
    folder = Path(flags.exp_name or f"{config.exp_name}_tune").expanduser()
    folder = folder if flags.exp_name or flags.resume else free_name(folder)
    return tune(recipe, folder, flags.trials, flags.resume, flags.jobs)


def _searched_config(flags: Flags) -> tuple[RawConfig, Path | None]:
    if flags.config is None and flags.policy is None:
        raise InputError("say what to tune, even when you resume a search: -c CONFIG, or -e ENV with -p POLICY")
    raw, folder = training_config(flags)
    own = dataclasses.replace(flags, exp_name=None).apply(raw)  # which names the search, and not the best config's runs
    return own | ({"seed": flags.seeds[0]} if flags.seeds else {}), folder


def run_export(flags: Flags) -> str:
    if flags.load_path is None or flags.output is None:
        raise InputError("-m export takes --load-path RUN|CKPT and --output FILE.onnx")
    return export(flags.load_path, flags.output, flags.config, parse_overrides(flags.overrides))


def run_eval(flags: Flags) -> str:
    if flags.data:
        return run_estimate(flags)
    if flags.updates is not None:
        raise InputError("--updates is for an estimate from a dataset; give that with --data FILE")
    checkpoint, config = _players("eval", flags)
    baseline = None if flags.baseline is None else Baseline(flags.baseline)
    if flags.dry_run:
        return _played_config(checkpoint, config)
    if baseline is not None:
        evaluation = evaluate_baseline(baseline, checkpoint, config, flags.episodes, flags.replay_path)
    else:
        assert checkpoint is not None
        evaluation = evaluate(checkpoint, config, flags.episodes, flags.replay_path)
    return report(evaluation, flags.as_json)


def run_collect(flags: Flags) -> str:
    if flags.output is None:
        raise InputError("-m collect takes --output FILE.hdf5")
    if flags.baseline is not None and flags.load_path is not None:
        raise InputError("only one policy can be recorded; give --load-path or --baseline, not both")
    checkpoint, config = _players("collect", flags)
    player = checkpoint if flags.baseline is None else Baseline(flags.baseline)
    assert player is not None
    if flags.dry_run:
        return _played_config(checkpoint, config)
    evaluation = collect(player, config, flags.output, flags.episodes, flags.noise or 0, flags.epsilon or 0)
    return report(evaluation, flags.as_json)


def _players(mode: str, flags: Flags) -> tuple[Checkpoint | None, Config]:
    if (flags.load_path is None and flags.baseline is None) or len(flags.seeds) > 1:
        raise InputError(f"-m {mode} takes --load-path RUN|CKPT or --baseline RULE, and at most one seed")
    given = apply_overrides({}, parse_overrides(flags.overrides)).get("env")
    kwargs = given["kwargs"] if isinstance(given, dict) and isinstance(given.get("kwargs"), dict) else {}
    seed = flags.seeds[0] if flags.seeds else 0
    return open_players(
        flags.load_path, flags.baseline, flags.config, seed, lambda raw: without_schedules(flags.apply(raw), kwargs)
    )


def _played_config(checkpoint: Checkpoint | None, config: Config) -> str:
    return _as_yaml([config]) if checkpoint else format_yaml({key: config.to_dict()[key] for key in ("seed", "env")})


def training_config(flags: Flags) -> tuple[RawConfig, Path | None]:
    if flags.config is not None:
        return read_to_train(flags.config, flags.resume)
    if flags.env is not None and flags.policy is not None:
        tuned = zoo.tuned_config(flags.env, flags.policy)
        raw = {} if tuned is None else read_config(tuned)[0]
        return raw | ({"policy": as_preset(raw["policy"])} if "policy" in raw else {}), None
    if flags.resume and flags.exp_name is not None:
        named = Path(flags.exp_name).expanduser()
        if (named / STUDY).exists():
            raise InputError(f"{named} holds a search of -m tune; to continue it, repeat that command with --resume")
        runs = [named, *(seed_folder(named, seed) for seed in stored_seeds(named))]
        for file in (run / "ckpt" / name for run in runs for name in (LAST, PREVIOUS)):
            try:
                checkpoint = open_checkpoint(file)
            except InputError:
                continue
            raw, folder = stored_config(checkpoint)
            require_registered(raw | _given_imports(flags), folder, *["env"] * (flags.env is None), "policy")
            return raw, folder
        raise InputError(f"{flags.exp_name} holds no checkpoint to take the config from; give it with -c, or -e and -p")
    if flags.load_path is not None:
        return donors_own_config(open_checkpoint(find_checkpoint(flags.load_path)), flags.policy), None
    if flags.policy is not None:
        return {}, None  # a run from a dataset may have no env
    raise InputError("say what to train: -c CONFIG, or -e ENV with -p POLICY")


def _given_imports(flags: Flags) -> RawConfig:
    return {"import_names": parse_overrides(flags.overrides).get("import_names")}


def _as_yaml(configs: list[Config]) -> str:
    return "---\n".join(format_yaml(config.to_dict()) for config in configs)
