"""Writes a run's checkpoints, metrics and result."""

import contextlib
import copy
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ding.config import Config
from ding.policy import Policy
from ding.run.checkpoint import LAST, PREVIOUS, Checkpoint, remove_leftovers, write_checkpoint
from ding.run.directory import RunDirectory
from ding.run.loggers.chosen import ChosenLoggers
from ding.run.loggers.logged_run import LoggedRun
from ding.run.metrics import Line, MetricsLog
from ding.run.progress import Display, own_figures
from ding.utils.errors import StorageError
from ding.utils.state import State

log = logging.getLogger("ding")

_SCORES = {"evaluation return": "eval/return_mean", "top-1 accuracy": "eval/top1", "fitted Q": "eval/fqe_value"}


class Recorder:
    """A resumed run writes nothing until `begin` is called, so one that fails before it trains stays as it was."""

    def __init__(
        self, directory: RunDirectory, config: Config, policy: Policy, display: Display, resumed: Checkpoint | None
    ) -> None:
        self.directory, self.display, self._config, self._policy = directory, display, config, policy
        self._folder = directory.checkpoints
        self._description = {"config": config.to_dict(), "spaces": policy.spec.to_json()}
        self._description["hardware"] = {"device": str(policy.device), "gpus": torch.cuda.device_count()}
        if defaults := config.inheritance.defaults:
            self._description["inherited_defaults"] = dict(defaults)
        self._metrics_bytes = resumed.header["metrics_bytes"] if resumed else 0
        self._first_step = policy.clock.position
        self._loggers = ChosenLoggers(
            LoggedRun(directory, config, "train_iter" if policy.clock.offline else "env_step")
        )
        self._checkpoint_clock = self._clock() if resumed else None
        self._saved_at = time.monotonic()
        self._waiting: list[Callable[[], object]] = []  # what is to be written once the run has begun
        self.has_begun = False
        if not resumed:
            self.begin()

    def begin(self) -> None:
        if not self.has_begun:
            self.directory.begin(self._config)
            self._metrics = MetricsLog(self.directory.path, self._metrics_bytes)
            self.has_begun = True
            try:
                self._loggers.open(self._metrics.lines(), self._first_step)
            finally:  # a second Ctrl-C may end the wait for a service
                while self._waiting:
                    self._waiting.pop(0)()

    def reconfigure(self, config: Config) -> None:
        """For keys that change while the run goes on."""
        self._config, self._description["config"] = config, config.to_dict()
        if self.has_begun:
            self.directory.write_config(config)
        self._once_begun(lambda: self._loggers.write_config(config))

    def write(self, line: Line) -> None:
        self._once_begun(lambda: self._metrics.write(line))
        self._once_begun(lambda: self._loggers.write(line))
        self.display.note(line)

    def save_best(self, name: str, score: float, lost_episodes: int) -> bool:
        """Returns False if the disk had no room for it."""
        header = self._description | self._clock() | {"score": score, "lost_episodes": lost_episodes}
        weights, attributes = copy.deepcopy((self._policy.weights(), self._policy.changed_attributes()))
        with _surviving_a_full_disk():
            self._once_begun(lambda: write_checkpoint(self._folder / name, header, weights, attributes=attributes))
            return True
        return False

    @property
    def has_checkpoint(self) -> bool:
        return self._checkpoint_clock is not None

    def checkpoint_due(self) -> bool:
        return self.has_begun and time.monotonic() - self._saved_at >= self._config.checkpoint_seconds

    def save(self, state: State) -> None:
        self.begin()
        clock = self._clock()
        # With no progress, the last checkpoint is only rewritten: a copy of it would be no fallback.
        keep_as = None if clock == self._checkpoint_clock else self._folder / PREVIOUS
        try:
            self._metrics.sync()
            header = self._description | clock | {"metrics_bytes": self._metrics.size}
            weights, attributes = self._policy.weights(), self._policy.changed_attributes()
            write_checkpoint(self._folder / LAST, header, weights, state, keep_as, attributes)
            self._checkpoint_clock = clock
            self._loggers.note_checkpoint()
        finally:
            remove_leftovers(self._folder)
            self._saved_at = time.monotonic()

    def save_if_possible(self, state: State) -> None:
        with _surviving_a_full_disk():
            self.save(state)

    def finish(self, result: dict[str, Any]) -> None:
        if not self.has_begun:
            log.info("the run in %s is unchanged", self.directory.name)
            return
        self._metrics.close()
        try:
            self.directory.write_result(result)
        except StorageError as error:
            if result["stop_reason"] != "error":
                raise
            log.warning("%s", error)  # the error that stopped the run is the one to raise
        finally:
            self._loggers.finish(result)
        if not result["train_iter"] and result["stop_reason"] == "budget":
            log.warning("the budget ran out before the first update, in the warm-up (policy.random_collect_size)")
        latest = self.display.latest
        scores = [f", {label} {latest[key]:,.2f}" for label, key in _SCORES.items() if key in latest][-1:]
        scores += [f", {figure}" for figure in own_figures(latest)]
        if lost := result["lost_episodes"]:
            scores.append(f" (not counting {lost} episodes lost to the env's faults)")
        log.info(
            "stopped (%s) at %s after %s s%s; the run is in %s",
            result["stop_reason"],
            self._policy.clock,
            f"{result['seconds']:,.0f}",
            "".join(scores),
            self.directory.name,
        )

    def _once_begun(self, write: Callable[[], object]) -> None:
        if self.has_begun:
            write()
        else:
            self._waiting.append(write)

    def _clock(self) -> dict[str, Any]:
        return self._policy.clock.get_state()


@contextlib.contextmanager
def _surviving_a_full_disk() -> Iterator[None]:
    """A full disk doesn't stop the run, since there may be room for the next checkpoint."""
    try:
        yield
    except StorageError as error:
        log.warning("no checkpoint was written, and the previous one is kept: %s", error)
