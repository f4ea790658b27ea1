"""The keys that every run has. An env family or a policy adds its own by subclassing these sections."""

import inspect
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, PrivateAttr, SerializeAsAny, model_validator

from ding.config.code import NameOrCode, plain
from ding.config.columns import ColumnsConfig
from ding.config.fields import (
    Count,
    DataPath,
    DataPaths,
    Fraction,
    NonNegative,
    Number,
    OpenFraction,
    Positive,
    Section,
    Whole,
    registered_in,
)
from ding.config.inherited import Inheritance
from ding.config.league import LeagueConfig as LeagueConfig
from ding.config.loggers import Loggers
from ding.config.markers import Fixed, MayChange, Memory, OnResume, Widths
from ding.config.networks import ModelConfig
from ding.config.networks import RecurrentModelConfig as RecurrentModelConfig
from ding.config.parallel import ParallelConfig as ParallelConfig
from ding.config.schedule import FractionSchedule, NonNegativeSchedule, Schedule, constant
from ding.config.search import TuneConfig
from ding.config.usage import OFFLINE, Usage, idle_if
from ding.config.wrappers import WrapperItem
from ding.registry import BUFFER_REGISTRY, COLLECTOR_REGISTRY, ENV_MANAGER_REGISTRY, EVALUATOR_REGISTRY

DEFAULT_EVAL_ENV_STEPS = 10_000

DataUse = Literal["offline", "demonstrations"] | None
Decay = Annotated[Fraction, Field(lt=1)]
RewardClip = Literal["none", "abs_one", "soft_asymmetric", "signed_log"] | tuple[Number | None, Number | None]
ActionRange = tuple[Number, Number] | tuple[tuple[Number, ...], tuple[Number, ...]]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]  # it becomes part of a file's name
Folder = Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]
Datasets = MayChange[DataPaths | None]  # data may move; a resumed run compares its checksum
Threads = Annotated[Count | None, Memory(8000)]
Reduction = Literal["sum", "mean", "max", "last"]


class Constraint(NamedTuple):
    key: str  # the entry of `info` that is the cost
    limit: float  # on its sum over an episode


class ManagerConfig(Section):
    type: Annotated[str, registered_in(ENV_MANAGER_REGISTRY)] = "auto"
    """The env manager decides how the parallel envs run, such as in this process or in subprocesses. `ding -q
    env_manager` lists the choices."""
    envs_per_worker: MayChange[Count | None] = None
    """Each worker subprocess runs this many envs. With None, the envs are spread evenly over the CPU cores."""
    step_timeout: MayChange[Positive | None] = None
    """An env counts as hung if one step takes more than this many seconds. None means 60 in subprocesses, and no limit
    in the main process."""
    reset_timeout: MayChange[Positive | None] = None
    """An env counts as hung if creating or resetting it takes more than this many seconds. None means 300 in
    subprocesses, and no limit in the main process."""
    max_retry: MayChange[Whole] = 3
    """One env may fail this many times in a row, and is restarted each time. One more failure stops the run, so 0 stops
    it at the first."""


class RivalConfig(Section):
    load_path: DataPath
    """The opponent is loaded from this run directory or checkpoint."""
    agents: tuple[str, ...] = ()
    """The opponent plays these agents of the env. With an empty list, it plays all the remaining agents."""
    deterministic: bool = False
    """If true, the opponent takes its best action. If false, it samples one."""


class EnvConfig(Section):
    """The keys of `env`, which say what env to make and how to run it. An env family adds its own in a subclass."""

    is_data: ClassVar[bool] = False
    """Whether the family is a set of labelled examples, with no env to act in."""
    # A family's data may move, and its checksum is compared instead.
    unmarked_keys = dict.fromkeys(("data_path", "loaders"), OnResume.MAY_CHANGE)

    type: str = "gym"
    """This is the env family. `ding -q env` lists the choices."""
    env_id: NameOrCode | None = None
    """This names the env: a Gymnasium id, `file.py:Name`, `module:Name`, or in Python a class or a factory. It may be
    None for a run that learns only from a dataset."""
    kwargs: dict[str, Any] = Field(default={})
    """These keyword arguments are passed to the env when it is created."""
    wrappers: tuple[WrapperItem, ...] = ()
    """These wrappers are applied to each env, innermost first. Each is a wrapper's name, or `{name: {argument:
    value}}`."""
    action_repeat: Count = 1
    """Each action is repeated for this many of the env's own steps, which together count as one env step."""
    action_range: ActionRange | None = None
    """The policy's continuous actions cover this range, given as `[low, high]` with numbers or lists. With None, they
    cover the bounds of the env's Box."""
    action_masks: bool = True
    """If true, and the env has a method `action_masks()`, the policy takes only the actions that this method allows."""
    team: tuple[str, ...] | None = None
    """The policy plays these agents of a PettingZoo env, where `*` in a name matches any text. With None, it plays all
    the agents, or in a turn-based game one seat in each episode."""
    others: NameOrCode | None = None
    """This function, `(agent name, observation) -> action`, plays the agents that no policy plays. With None, they act
    at random."""
    rivals: dict[Name, RivalConfig] = Field(default={})
    """These trained policies play other agents of the env as opponents, by a name that you choose."""
    max_episode_steps: Count | None = None
    """An episode is truncated after this many steps, in place of a registered env's own time limit. With None, the env
    keeps its own limit, if it has one."""
    max_items: Count = 64
    """A Sequence observation may have at most this many items, and a Graph at most this many nodes."""
    detect_frame_stack: bool = True
    """If true, the stacks of Gymnasium's `FrameStackObservation` are read as images, and each frame is stored only
    once."""
    collector_env_num: Count = 8
    """Training collects from this many parallel envs."""
    evaluator_env_num: MayChange[Count] = 5
    """Evaluation uses this many parallel envs."""
    n_evaluator_episode: MayChange[Count] = 10
    """Each evaluation plays this many episodes."""
    stop_value: MayChange[Number | None] = None
    """Training stops as soon as an evaluation reaches this score. With None, no score stops it."""
    reward_clip: RewardClip = "none"
    """This clips the rewards that the policy learns from: `none`, `abs_one` (to ±1), `soft_asymmetric`, `signed_log` or
    `[low, high]`. Reported scores are never clipped."""
    reward_scale: Positive = 1.0
    """The rewards that the policy learns from are multiplied by this, after clipping."""
    schedules: MayChange[dict[str, Schedule]] = Field(default={})
    """Each of these schedules sets the env attribute of the same name, at the start of every episode."""
    info_metrics: MayChange[dict[str, Reduction]] = Field(default={})
    """These entries of the env's `info` are logged, each reduced over an episode by `sum`, `mean`, `max` or `last`."""
    manager: ManagerConfig = ManagerConfig()
    _required_info: dict[str, str] = PrivateAttr(default={})  # the keys that a score or a cost limit needs
    _stored_info: Any = PrivateAttr(default=None)  # an InfoLayout, for the training envs of hindsight replay

    @property
    def absent(self) -> bool:
        """Whether the config names no env, which is allowed for a run that learns from a dataset."""
        return self.type == "gym" and self.env_id is None

    @property
    def repeats(self) -> int:
        """The action repeat that ding applies. It is 1 for a family that declares `action_repeat` and applies it
        itself.
        """
        families = [cls for cls in type(self).__mro__ if cls is not EnvConfig]
        return 1 if any("action_repeat" in inspect.get_annotations(cls) for cls in families) else self.action_repeat

    @property
    def needs_single_envs(self) -> bool:
        """Whether each env needs a wrapper of its own, so that a family's native vector env cannot be used."""
        stores_info = self._stored_info and self._stored_info.size
        return bool(self.wrappers or self.repeats > 1 or self.action_range or stores_info)

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        config = usage.config
        # A network with memory is fed the last reward, and a reward model is refused where the policy imitates.
        unread = usage.imitates and not config.policy.model.has_memory
        return (
            idle_if(config.offline, OFFLINE, "collector_env_num")
            | idle_if(unread, f"{config.policy.type} reads no rewards", "reward_clip", "reward_scale")
            | idle_if(not usage.has_items, "no observation is a Sequence or a Graph", "max_items")
            | idle_if(not config.evaluators(), "every evaluator is off", "stop_value")
            | idle_if(self.absent or self.is_data, "this run plays in no env", "info_metrics")
        )


class OptimizerConfig(Section):
    learning_rate: NonNegativeSchedule = constant(3e-4)
    """This is the optimiser's learning rate, as a number or a schedule."""
    batch_size: Fixed[Count] = 64
    """Each update uses this many transitions, or this many sequences for a policy that learns on sequences."""
    optimizer: Fixed[Literal["adam", "adamw", "muon", "rmsprop"]] = "adam"
    """The optimiser is `adam`, `adamw`, `muon` or `rmsprop`. `muon` applies Muon to the hidden weight matrices, and
    AdamW to all other parameters."""
    weight_decay: NonNegative = 0.0
    """The weight decay is decoupled for `adamw` and `muon`, and added to the gradient for `adam` and `rmsprop`. With 0,
    there is none."""
    betas: tuple[Decay, Decay] = (0.9, 0.999)
    """These are Adam's decay rates β₁ and β₂, for the mean of the gradient and of its square."""
    optimizer_eps: Positive = 1e-8
    """The optimiser adds this ε to its denominator, to avoid division by zero."""
    grad_norm: Positive | None = None
    """A gradient with a larger norm is scaled down to this norm. With None, gradients are not clipped."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """Convolutions and wide layers compute in this precision, `fp32` or `bf16`. `auto` uses `bf16` if the hardware
    supports it."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return idle_if(self.optimizer == "rmsprop", "the optimiser is rmsprop", "betas")


class LearnConfig(OptimizerConfig):
    """The keys of `policy.learn`, which control the updates. A policy adds its own in a subclass."""

    unmarked_keys = dict.fromkeys(["update_per_collect"], OnResume.FIXED)

    ignore_done: Fixed[bool] = False
    """If true, every end of an episode is treated as a time limit, so values are bootstrapped even after
    termination."""


class CollectConfig(Section):
    """The keys of `policy.collect`, which say where the training data comes from, and how much each round collects."""

    type: Annotated[str, registered_in(COLLECTOR_REGISTRY)] | None = None
    """This is the collector, from those that `ding -q collector` lists. With None, it collects whole episodes if
    `n_episode` is set, and otherwise `n_sample` steps."""
    n_sample: Count = 8
    """Each round collects this many env steps in total, rounded up to the same number from each env. For a policy that
    learns on sequences, it counts sequences."""
    n_episode: Annotated[Count | None, Memory(200)] = None
    """Each round collects this many whole episodes, in place of `n_sample` steps. With None, `n_sample` applies."""
    overlap: bool | None = None
    """If true, a thread gathers the next collection while the policy learns from the current one. None turns this on
    for image observations, if the policy can act with older weights."""
    uniform_warm_up: bool = True
    """If true, the warm-up (`policy.random_collect_size`) takes uniformly random actions. If false, it uses the policy
    with its usual exploration."""
    data_path: Datasets = None
    """This is a dataset, or a list of them. Depending on the algorithm, the policy learns only from it, or uses it as
    demonstrations. With None, no dataset is read."""
    columns: ColumnsConfig | None = None
    """If the dataset is a table, this section says which columns hold the observation, the action and so on."""
    drop_fields: tuple[str, ...] = ()
    """These entries of a dataset's Dict observation are left out."""
    expert_steps: Count = 10_000
    """If a `data_path` names a trained agent, about this many env steps are recorded from it as the dataset."""
    held_out: OpenFraction = 0.1
    """This fraction of the dataset's episodes is kept out of training, for a `held_out` evaluator."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return (
            idle_if(
                usage.always_explores, "this policy always chooses its own actions in the warm-up", "uniform_warm_up"
            )
            | idle_if(not usage.config.policy.random_collect_size, "random_collect_size is 0", "uniform_warm_up")
            | idle_if(usage.config.offline, OFFLINE, "type", "n_sample", "n_episode", "overlap", "uniform_warm_up")
            | idle_if(not usage.records_expert, "no data_path names an agent to record", "expert_steps")
            | idle_if(not usage.reads_table, "no data_path names a table", "columns")
            | idle_if(not usage.reads_data, "this run reads no dataset", "drop_fields")
            | idle_if(not usage.holds_out, "no evaluator is of the type held_out", "held_out")
        )


class EvaluatorConfig(Section):
    type: Annotated[str, registered_in(EVALUATOR_REGISTRY)] | None = None
    """This is the evaluator, from those that `ding -q evaluator` lists. With None, it is chosen by what the run has: an
    env, opponents, labelled examples or only a dataset."""
    eval_freq: Whole | None = None
    """This many updates pass between two evaluations, and 0 turns the evaluator off. With None, `eval_env_steps`
    applies."""
    eval_env_steps: Count | None = None
    """This many env steps pass between two evaluations. Set this or `eval_freq`, not both. If both are None, it is
    10,000."""
    start_env_step: Whole = 0
    """No evaluation runs before this env step, except the final one."""
    start_return: Number | None = None
    """No evaluation runs, except the final one, until the latest logged training episodes, at least 10 of them, have
    had this mean return. With None, there is no such wait."""
    deterministic: bool = True
    """If true, evaluation takes the policy's best action. If false, it samples one."""
    score: Fixed[str | None] = None
    """This metric picks the best checkpoint: `info/KEY` or `success_rate`. With None, the mean return does."""
    lower_is_better: Fixed[bool] = False
    """If true, the best checkpoint is the one with the lowest score, and training stops when the score falls to
    `env.stop_value`."""
    fqe_updates: Count = 4000
    """A `held_out` evaluator makes this many updates for fitted Q evaluation (FQE)."""
    _figure: str | None = PrivateAttr(default=None)

    @property
    def figure(self) -> str | None:
        """`score`, as an evaluation's figures spell it."""
        return self._figure or self.score

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.eval_freq is not None and self.eval_env_steps is not None:
            raise ValueError("give eval_freq or eval_env_steps, not both")
        return self

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        no_estimates = idle_if(not usage.holds_out, "no evaluator is of the type held_out", "fqe_updates")
        return no_estimates | idle_if(usage.config.offline, OFFLINE, "start_return")


class NamedEvaluatorConfig(EvaluatorConfig):
    env: dict[str, Any] = Field(default={})
    """These keys of `env` have other values for this evaluator, such as `env_id`, `kwargs` or `n_evaluator_episode`."""


class EvalConfig(Section):
    evaluator: EvaluatorConfig = EvaluatorConfig()
    evaluators: dict[Name, NamedEvaluatorConfig] = Field(default={})
    """These are more evaluators, by a name that you choose. Each keeps its own best checkpoint."""


class BufferConfig(Section):
    """The keys of `policy.other.replay_buffer`, which describe the replay buffer."""

    type: Annotated[str, registered_in(BUFFER_REGISTRY)] | None = None
    """This is the kind of replay buffer, from those that `ding -q buffer` lists. With None, the policy chooses."""
    replay_buffer_size: Count = 100_000
    """The replay buffer holds this many transitions, or this many sequences for a policy that learns on sequences."""
    alpha: NonNegative = 0.6
    """The `advanced` (prioritised) buffer samples a transition or sequence in proportion to its priority to this power.
    With 0, it samples uniformly."""
    beta: FractionSchedule = constant(0.4)
    """This is the exponent of the `advanced` buffer's importance weights. With 1 they fully correct the bias of
    prioritised sampling, and with 0 not at all."""
    max_use: Count | None = None
    """The `advanced` buffer drops a transition or sequence once it has been in this many batches. With None, there is
    no limit."""
    max_staleness: Whole | None = None
    """The `advanced` buffer drops a transition or sequence once it is more than this many updates old. With None, there
    is no limit."""
    her_strategy: Literal["future", "final", "episode"] = "future"
    """The `her` buffer takes a transition's new goal from a later step of its episode (`future`), from the last step
    (`final`), or from any step (`episode`)."""
    her_replay_k: NonNegative = 4.0
    """The `her` buffer samples this many transitions with a new goal for each one with its original goal. With 0, no
    goal is replaced."""
    her_info_keys: tuple[str, ...] | None = None
    """The `her` buffer stores these entries of `info`, and passes them to the env's `compute_reward`. With None, it
    stores those that `compute_reward` reads."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        policy = usage.config.policy
        if usage.buffer != "advanced":
            return idle_if(True, f"the buffer is {usage.buffer}, and only advanced has priorities", "alpha", "beta")
        return idle_if(not policy.gives_priorities, f"this {policy.type} run computes no priorities", "alpha", "beta")


class OtherConfig(Section):
    """The keys of `policy.other`: the replay buffer and, for some policies, the exploration schedule."""

    replay_buffer: BufferConfig = BufferConfig()


class PolicyConfig(Section):
    """The keys of `policy` that every algorithm has. An algorithm adds its own in a subclass."""

    default_env_steps: ClassVar[int] = 1_000_000
    """A run that is given no way to stop trains for this many env steps."""
    default_train_iters: ClassVar[int] = 50_000
    """Such a run makes this many updates instead, if it learns only from a dataset."""
    data_use: ClassVar[DataUse] = None
    """How it uses `collect.data_path`: "offline" learns only from the dataset, "demonstrations" learns from it as well
    as from the env, and None refuses a dataset."""
    needs_data: ClassVar[bool] = False
    """If true, a run with no dataset is refused."""
    search_space: ClassVar[dict[str, Any]] = {"policy.discount_factor": (0.9, 0.95, 0.98, 0.99, 0.995)}
    """What `-m tune` searches by default, by dotted key, besides the usual keys of `learn`."""

    type: str
    """This is the algorithm. `ding -q policy` lists the choices."""
    discount_factor: Fraction = 0.99
    """Future rewards are discounted by this factor γ for each env step."""
    random_collect_size: Whole = 0
    """The run collects this many env steps as a warm-up, by default with random actions, before learning starts. With
    0, there is no warm-up."""
    model: ModelConfig = ModelConfig()
    learn: MayChange[LearnConfig] = LearnConfig()
    collect: CollectConfig = CollectConfig()
    eval: MayChange[EvalConfig] = EvalConfig()
    other: OtherConfig = OtherConfig()

    @property
    def constraint(self) -> Constraint | None:
        """The cost limit that the policy must keep, or None. With a limit, each row also holds `episode_cost`."""
        return None

    @property
    def gives_priorities(self) -> bool:
        """Whether the policy's updates set the priorities of the `advanced` (prioritised) replay buffer."""
        return True

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return idle_if(usage.config.offline, OFFLINE, "random_collect_size")

    def refuses_change(self, key: str, old: Any, config: "Config", env_step: int) -> str | None:
        """Returns the reason why a key that usually may change on resume cannot change in this run, or None.

        Args:
            key: The dotted key.
            old: Its value in the stored run.
            config: The new config.
            env_step: The env step at which the run resumes.
        """
        paths = {
            "policy.collect.data_path": self.collect.data_path,
            "reward_model.data_path": config.reward_model and config.reward_model.data_path,
        }
        if key in paths and bool(old) != bool(paths[key]):
            return "a dataset may move, but can't be added or dropped"
        if any(own.figure == key.replace("env.info_metrics.", "info/") for own, _ in config.evaluators().values()):
            return "the best checkpoint was picked by this metric"
        return None

    def collection_factors(self) -> dict[str, int]:
        """Returns the keys, with their values, whose product is the least number of steps in a collection."""
        return {"collect.n_sample": self.collect.n_sample} | self._sequence_factors()

    def batch_factors(self) -> dict[str, int]:
        """Returns the keys, with their values, whose product is the number of steps in an update."""
        return {"learn.batch_size": self.learn.batch_size} | self._sequence_factors()

    def _sequence_factors(self) -> dict[str, int]:
        return {"unroll_len": length} if isinstance(length := getattr(self, "unroll_len", None), int) else {}


class RewardModelConfig(OptimizerConfig):
    """The keys of `reward_model` that every reward model has. A reward model adds its own in a subclass."""

    needs_demonstrations: ClassVar[bool] = False

    type: str
    """This is the kind of reward model. `ding -q reward_model` lists the choices."""
    data_path: Datasets = None
    """The reward model learns from the demonstrations in this dataset. With None, it uses
    `policy.collect.data_path`."""
    hidden_size_list: Widths[tuple[Count, ...]] = (64, 64)
    """These are the widths of the reward model's dense layers, which follow an encoder of the same kind as the
    policy's."""
    learning_rate: NonNegativeSchedule = constant(1e-3)
    """This is the optimiser's learning rate, as a number or a schedule."""
    batch_size: Count = 128
    """Each update of the reward model uses at most this many of the agent's transitions."""
    steps_per_update: Count = 128
    """The reward model makes one update each time the policy has sampled this many transitions."""


class PlateauConfig(Section):
    key: str = "policy.learn.learning_rate"
    """This config key is changed when the metric stops improving. It may be any key of the policy that takes a
    schedule."""
    metric: str = "eval/return_mean"
    """This key of `metrics.jsonl` is the metric to watch."""
    mode: Literal["max", "min"] = "max"
    """With `max` a higher value of the metric is better, and with `min` a lower one."""
    threshold: NonNegative = 0.0
    """A value counts as an improvement only if it beats the best so far by more than this."""
    patience: Count = 5
    """The key is changed after this many values in a row without improvement."""
    factor: Positive = 0.5
    """Each change multiplies the key's whole schedule by this factor."""
    max_changes: Count = 5
    """The key is changed at most this many times."""


class Config(Section):
    """A run's whole config, checked and with every default filled in. Get one from `load_config`."""

    exp_name: MayChange[Folder] = "runs/default"
    """This is the run directory, where the config, the metrics and the checkpoints are written. If you leave it out, it
    is `runs/<env>_<policy>`."""
    seed: Whole = 0
    """Every random number generator of the run is seeded from this number."""
    max_env_step: MayChange[Whole | None] = None
    """Training stops after this many env steps, or updates in a run that learns only from a dataset. With None, there
    is no such limit, but a run with no other way to stop gets its policy's default budget."""
    max_train_iter: MayChange[Whole | None] = None
    """Training stops after this many updates. With None, there is no such limit."""
    time_limit: MayChange[Positive | None] = None
    """Training stops after this many seconds. With None, there is no such limit."""
    checkpoint_seconds: MayChange[Positive] = 300.0
    """This many seconds pass between two checkpoints."""
    log_env_steps: MayChange[Count] = 2000
    """This many env steps pass between two lines of metrics."""
    loggers: MayChange[Loggers] = ("tensorboard",)
    """The metrics go to these loggers as well as to `metrics.jsonl`: any of `tensorboard`, `wandb` and `mlflow`."""
    device: MayChange[str] = "auto"
    """This is the torch device to train on. `auto` takes a working GPU for images, large updates or your own network,
    and the CPU otherwise."""
    compile: MayChange[Literal["auto"] | bool] = "auto"
    """If true, the update is compiled to run faster. `auto` compiles it only in a long run that uses ding's own policy
    and networks."""
    threads: MayChange[Threads] = None
    """Torch uses this many CPU threads for learning. With None, the number is chosen from the size of an update."""
    import_names: MayChange[tuple[str, ...]] = ()
    """These modules or `.py` files are imported first, so that they can register your own policies, envs and other
    parts."""
    plateau: MayChange[tuple[PlateauConfig, ...]] = ()
    """Each rule in this list changes a hyperparameter when a metric stops improving."""
    parallel: MayChange[ParallelConfig] = ParallelConfig()
    """This section sets up distributed training, for `-m parallel` and `-m dist`."""
    league: LeagueConfig | None = None
    """With this section, the policy learns by self-play, against itself and other players of a league. With None, there
    is no league."""
    tune: MayChange[TuneConfig | None] = None
    """This section sets up the hyperparameter search of `-m tune`. With None, the search uses its defaults."""
    env: SerializeAsAny[EnvConfig]
    policy: SerializeAsAny[PolicyConfig]
    reward_model: SerializeAsAny[RewardModelConfig] | None = None
    """This section adds a reward model, whose rewards replace the env's in learning. With None, the policy learns from
    the env's rewards."""
    _evaluator_envs: dict[str, EnvConfig] = PrivateAttr(default={})
    _dropped_keys: dict[str, str] = PrivateAttr(default={})
    _inheritance: Inheritance = PrivateAttr(default=Inheritance())

    @property
    def inheritance(self) -> Inheritance:
        """The keys that the user gave, and the defaults that come from the run whose weights this one started from."""
        return self._inheritance

    @property
    def dropped_keys(self) -> dict[str, str]:
        """The keys that the user gave but that were left out of this config, each with the reason."""
        return self._dropped_keys

    @property
    def reward_model_data(self) -> Any:
        """The paths of the reward model's demonstrations, if it takes any."""
        model = self.reward_model
        return (model.data_path or self.policy.collect.data_path) if model and model.needs_demonstrations else None

    @property
    def offline(self) -> bool:
        """Whether the policy learns from stored data alone."""
        lent = self.reward_model and self.reward_model.needs_demonstrations and not self.reward_model.data_path
        return self.env.is_data or bool(
            self.policy.collect.data_path and self.policy.data_use == "offline" and not lent
        )

    def evaluators(self) -> dict[str, tuple[EvaluatorConfig, EnvConfig]]:
        """Returns each evaluator that is turned on, by name, with its env. The main one is first, and is named ""."""
        every = {"": self.policy.eval.evaluator, **self.policy.eval.evaluators}
        return {
            name: (cfg, self._evaluator_envs.get(name, self.env)) for name, cfg in every.items() if cfg.eval_freq != 0
        }

    def to_dict(self) -> dict[str, Any]:
        """Returns the config as plain data, as config.yaml and checkpoints store it."""
        return self.model_dump(mode="json", fallback=plain)
