"""When an evaluator is due in a run, and the best score that it has given."""

import dataclasses
import logging
import math
from collections.abc import Callable

from ding.config.figures import score_key
from ding.config.schema import DEFAULT_EVAL_ENV_STEPS, Constraint, EvaluatorConfig
from ding.run.checkpoint import BEST
from ding.run.metrics import Line
from ding.run.progress import own_figures
from ding.utils.clock import Clock, Interval
from ding.utils.errors import InputError, unknown
from ding.utils.seeding import derive_seed
from ding.utils.state import State, Stateful
from ding.worker.evaluators.base import OVER_LIMIT, Evaluation, Evaluator

log = logging.getLogger("ding")
_FEWEST_TRAINING_EPISODES = 10  # that `start_return` is compared with, so that one lucky episode starts nothing


class EvaluationSchedule(Stateful):
    saved = ("_interval", "latest_return", "latest_score", "lost_episodes", "_has_seen_cost")

    def __init__(
        self,
        name: str,
        cfg: EvaluatorConfig,
        evaluator: Evaluator,
        clock: Clock,
        seed: int,
        constraint: Constraint | None,
    ) -> None:
        """The run's main evaluator has no name."""
        self.name, self._cfg, self.evaluator, self._clock, self._seed = name, cfg, evaluator, clock, seed
        self.best_file = f"best_{name}.safetensors" if name else BEST
        self._interval = Interval(cfg.eval_freq or cfg.eval_env_steps or DEFAULT_EVAL_ENV_STEPS)
        self._constraint, self.best_score = constraint, -math.inf
        self.latest_return: float | None = None
        self.latest_score: float | None = None  # as `Evaluation.score` gives it, like `best_score`
        self._best_training_return = -math.inf
        self._recent_training: list[list[float]] = []  # the episodes and the mean return of each recent line
        self._has_warned = self._has_seen_cost = False
        self._latest_summary = self._best_summary = ""
        self.lost_episodes = 0  # in the latest evaluation
        self._evaluated_at: list[int] = []

    def due(self, closing: bool) -> bool:
        if closing:
            return self._evaluated_at != [self._clock.env_step, self._clock.train_iter]
        cfg = self._cfg
        is_ready = cfg.start_return is None or self._clock.offline or self._best_training_return >= cfg.start_return
        return is_ready and self._interval.due(self._count()) and self._clock.position >= cfg.start_env_step

    def watch(self, line: Line) -> None:
        """Notes the training return of a line of metrics, for `start_return`."""
        if self._cfg.start_return is None or "collect/return_mean" not in line:
            return
        self._recent_training.append([line["collect/episodes"], line["collect/return_mean"]])
        episodes, total = 0.0, 0.0
        for lines, (count, mean) in enumerate(reversed(self._recent_training), 1):
            episodes, total = episodes + count, total + count * mean
            if episodes >= _FEWEST_TRAINING_EPISODES:
                self._best_training_return = max(self._best_training_return, total / episodes)
                self._recent_training = self._recent_training[-lines:]
                return

    def evaluate(self, interrupted: Callable[[], object]) -> Evaluation | None:
        """New episodes each time, drawn from the run's position alone: evaluating leaves no trace in training."""
        seed = derive_seed(self._seed, "eval", self.name, self._clock.position)
        evaluation = self.evaluator.evaluate(seed, interrupted)
        return None if evaluation is None else self._scored(evaluation)

    def has_reached(self, stop_value: float | None) -> bool:
        """Whether the latest evaluation was this good, and kept any limit."""
        if stop_value is None or self.latest_score is None:
            return False
        return self.latest_score >= (-stop_value if self._cfg.lower_is_better else stop_value)

    def note_best(self) -> None:
        """The latest evaluation's weights have been saved as the best."""
        assert self.latest_score is not None
        self.best_score, self._best_summary = self.latest_score, self._latest_summary

    def conclude(self) -> None:
        """Tells the user about the best checkpoint, at the end of a run."""
        if self._best_summary not in ("", self._latest_summary):
            log.info("%s is from %s", self.best_file, self._best_summary)
        if self._constraint and self.latest_return is not None and not self._has_seen_cost:
            log.warning(
                "info[%r] was missing or 0 in every evaluation, so the limit was never tested; check policy.cost_key",
                self._constraint.key,
            )
        if -math.inf < self.best_score <= OVER_LIMIT:
            log.warning(
                "no evaluation stayed within policy.cost_limit, so %s is the checkpoint that came nearest",
                self.best_file,
            )

    def accept(self, evaluation: Evaluation) -> Line:
        """Notes a finished evaluation, and returns its metrics."""
        self._interval.restart(self._count())
        self._evaluated_at = [self._clock.env_step, self._clock.train_iter]
        self.latest_return, self.latest_score = evaluation.figures.get("return_mean"), evaluation.score
        self.lost_episodes = int(evaluation.figures.get("lost_episodes", 0))
        self._has_seen_cost |= bool(self._constraint and evaluation.figures.get(f"info/{self._constraint.key}"))
        figures = own_figures({f"eval/{name}": value for name, value in evaluation.figures.items()})
        played = [] if self.latest_return is None else [f"return {self.latest_return:,.2f}"]
        self._latest_summary = ", ".join([str(self._clock), *played, *figures])
        prefix = f"eval_{self.name}" if self.name else "eval"
        return {f"{prefix}/{name}": value for name, value in evaluation.figures.items() if math.isfinite(value)}

    def get_state(self) -> State:
        # `_judged_at` is the key that checkpoints have always had.
        own = {"_judged_at": self._evaluated_at, "best_training_return": self._best_training_return}
        return super().get_state() | own | {"recent_training": [list(line) for line in self._recent_training]}

    def set_state(self, state: State) -> None:
        super().set_state(state)
        self._evaluated_at = state.get("_judged_at", [])
        self._best_training_return = state.get("best_training_return", -math.inf)
        self._recent_training = [list(line) for line in state.get("recent_training", [])]

    def _scored(self, evaluation: Evaluation) -> Evaluation:
        """With the figure that the config names as its `score`."""
        name, figures = self._cfg.figure, evaluation.figures
        setting = score_key(self.name)
        if name is not None and name not in figures:
            # An env may give a key in some episodes only, so a later evaluation may have it.
            if not ("length_mean" in figures and (name == "success_rate" or name.startswith("info/"))):
                raise InputError(f"{setting}: {unknown('metric', name, figures)}")
            if not self._has_warned:
                self._has_warned = True
                key = "is_success" if name == "success_rate" else name.removeprefix("info/")
                log.warning("%s: no episode had info[%r], so this evaluation ranks below any other", setting, key)
        if name is not None:
            figures = figures | {"score": figures.get(name, math.nan)}
        return dataclasses.replace(evaluation, figures=figures, lower_is_better=self._cfg.lower_is_better)

    def _count(self) -> int:
        return self._clock.train_iter if self._cfg.eval_freq else self._clock.position
