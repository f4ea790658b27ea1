"""All that can be found wrong in a config without starting an env, or reading a dataset."""

import inspect

import torch

from ding.config import BufferConfig, Config, EnvConfig
from ding.config.code import load_code
from ding.config.schema import EvaluatorConfig
from ding.config.sizes import largest_need
from ding.data.datasets.opening import find_dataset
from ding.envs import EnvSpec
from ding.envs.source import make_source
from ding.model.hardware import choose_device
from ding.model.trainable import require_complete
from ding.policy import Policy
from ding.registry import EVALUATOR_REGISTRY, POLICY_REGISTRY
from ding.run.checkpoint import find_checkpoint, is_agent
from ding.run.loggers.chosen import check_loggers
from ding.utils.errors import InputError
from ding.utils.machine import total_memory
from ding.utils.tree import leaves
from ding.worker.evaluators.base import Evaluator

_PLAIN = BufferConfig()
_LARGEST_NODE = 8 * 10**12  # bytes of memory that a machine of a cluster may have


def check(config: Config, runs_here: bool = True) -> None:
    """A run that is bound for a cluster finds its device and its datasets there."""
    check_sizes(config, memory=None if runs_here else _LARGEST_NODE)
    for env in (config.env, *(env for _, env in config.evaluators().values())):
        if not env.absent:
            make_source(env)
        elif not (config.offline or (config.policy.data_use == "offline" and config.policy.needs_data)):
            raise InputError(f"env.env_id is missing, and this {config.policy.type} run needs an env; give it with -e")
    for code in config.policy.model.own_code().values():
        load_code(code)
    policy = POLICY_REGISTRY.get(config.policy.type)
    if inspect.getattr_static(policy, "form_for") is vars(Policy)["form_for"]:  # or else its class depends on the env
        require_complete(policy)
    _check_replay(config)
    _check_data(config)
    if config.league and (config.reward_model or config.policy.collect.data_path or config.policy.collect.overlap):
        raise InputError("a league takes no reward_model, dataset or policy.collect.overlap")
    if runs_here:
        check_loggers(config)
        if config.device != "auto":  # which waits for the env's spec
            choose_device(config.device)
        for name in dataset_names(config):
            (find_checkpoint if is_agent(name) else find_dataset)(name)
    for own, env in config.evaluators().values():
        evaluates_on = evaluator_class(own, env).evaluates_on
        has = {"env": not (env.absent or env.is_data), "match": bool(env.rivals), "labels": env.is_data}
        if not has.get(evaluates_on, config.offline and not config.env.is_data):
            wanted = {"env": "an env", "match": "env.rivals", "labels": "labelled examples"}.get(
                evaluates_on, "a run that learns only from a dataset"
            )
            raise InputError(f"the {own.type or 'held_out'} evaluator needs {wanted}")


def check_sizes(config: Config, spec: EnvSpec | None = None, training: bool = True, memory: int | None = None) -> None:
    """Refuses sizes that can't fit in `memory` bytes: by default, this machine's and its GPUs'."""
    stored = {} if spec is None else leaves(spec.without_older_frames(spec.blank_row(1))["obs"])
    need = largest_need(config, sum(leaf.nbytes for leaf in stored.values()) or 1, training)
    if memory is None:
        memory = total_memory()
        if need.total > memory and config.device != "cpu":  # asking starts CUDA, so only where it matters
            memory += sum(torch.cuda.get_device_properties(x).total_memory for x in range(torch.cuda.device_count()))
    if need.total > memory * (1 if training else 4):  # without training, a weight has no gradient and no moments
        raise need.refusal(memory)


def dataset_names(config: Config) -> list[str]:
    given = filter(None, (config.policy.collect.data_path, config.reward_model_data))
    return [name for paths in given for name in ([paths] if isinstance(paths, str) else paths)]


def evaluator_class(cfg: EvaluatorConfig, env: EnvConfig) -> type[Evaluator]:
    return EVALUATOR_REGISTRY.get(
        cfg.type
        or ("metric" if env.is_data else "held_out" if env.absent else "battle" if env.rivals else "interaction")
    )


def _check_replay(config: Config) -> None:
    cfg, buffer = config.policy, config.policy.other.replay_buffer
    is_advanced = buffer.type == "advanced" or getattr(cfg, "priority", False)
    if (buffer.max_use or buffer.max_staleness is not None) and (config.offline or not is_advanced):
        raise InputError("policy.other.replay_buffer: max_use and max_staleness need type advanced, and an online run")
    if buffer.type not in (None, "fifo") and not POLICY_REGISTRY.get(cfg.type).max_lag:
        raise InputError(f"policy.other.replay_buffer.type: {cfg.type} uses each step once, so it has no replay")
    if buffer.type == "fifo" and cfg.collect.data_path and cfg.data_use:
        raise InputError("policy.other.replay_buffer.type: fifo would use up the dataset")
    if buffer.type != "her" and (buffer.her_strategy, buffer.her_replay_k) != (
        _PLAIN.her_strategy,
        _PLAIN.her_replay_k,
    ):
        raise InputError("policy.other.replay_buffer: her_strategy and her_replay_k need type her")
    if buffer.type == "her" and (config.env.absent or cfg.data_use == "demonstrations"):
        raise InputError(
            "policy.other.replay_buffer.type: her needs an env to compute rewards, and can't use demonstrations"
        )
    if cfg.collect.overlap and not POLICY_REGISTRY.get(cfg.type).max_lag:
        raise InputError(f"policy.collect.overlap: {cfg.type} must act with its latest weights")


def _check_data(config: Config) -> None:
    cfg, model, path = config.policy, config.reward_model, config.policy.collect.data_path
    policy = POLICY_REGISTRY.get(cfg.type)
    imitates = policy.imitates and not policy.reads_returns
    if policy.reads_returns and (model or config.env.reward_clip != "none" or config.env.reward_scale != 1):
        raise InputError(
            f"{cfg.type} aims for a return in the env's own rewards, "
            "so it takes no reward_model, env.reward_clip or env.reward_scale"
        )
    if model and imitates:
        raise InputError(f"{cfg.type} reads no rewards, so it has no use for a reward_model")
    if config.env.is_data:
        if path:
            raise InputError(f"policy.collect.data_path: {config.env.type} takes its examples from env.data_path")
        if not (imitates and cfg.data_use == "offline"):
            raise InputError(f"{config.env.type} has labels and no rewards, so it needs the policy bc")
        return
    if model and model.needs_demonstrations and not config.reward_model_data:
        raise InputError(f"{model.type} learns from demonstrations: give them as reward_model.data_path")
    if model and model.data_path and not model.needs_demonstrations:
        raise InputError(f"reward_model.data_path: {model.type} has no use for demonstrations")
    if cfg.needs_data and not (path and (config.offline or cfg.data_use == "demonstrations")):
        raise InputError(f"{cfg.type} learns from a dataset: give one for it as policy.collect.data_path")
    if path and not cfg.data_use and path != config.reward_model_data:
        able = [name for name in POLICY_REGISTRY.summaries() if POLICY_REGISTRY.get(name).Config.data_use]
        raise InputError(
            f"policy.collect.data_path: {cfg.type} learns only from the steps that it collects itself; "
            f"these can take a dataset: {', '.join(able)}"
        )
