"""Scoring a policy on whole episodes."""

import logging
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ding.envs import EnvManager
from ding.envs.spec import Row
from ding.policy import Policy
from ding.policy.act_mode import ModeName
from ding.policy.actor import Actor
from ding.rl_utils.rewards import reward_shaper
from ding.utils.errors import EnvError
from ding.utils.seeding import derive_seed
from ding.utils.tree import Tree
from ding.worker.evaluators.base import Evaluation, Evaluator
from ding.worker.scores import Episode, Scoreboard, info_by_episode, summarise

log = logging.getLogger("ding")

_LONG_EPISODE = 30_000  # an Atari game has at most 27,000 steps
_ENDLESS_EPISODE = 1_000_000
_MAX_CUTS_IN_A_ROW = 50


class InteractionSerialEvaluator(Evaluator):
    """Each env plays a fixed share of the episodes. Taking the first ones to end would favour short episodes."""

    evaluates_on: ClassVar[Any] = "env"

    def __init__(self, policy: Policy, envs: EnvManager, episodes: int, deterministic: bool = True) -> None:
        self.policy, self.envs, self._deterministic = policy, envs, deterministic
        self._shares = np.bincount(np.arange(episodes) % envs.count, minlength=envs.count)

    def evaluate(self, seed: int, interrupted: Callable[[], object] = lambda: False) -> Evaluation | None:
        envs, cfg = self.envs, self.envs.source.cfg
        actor = Actor(
            self.policy, envs.count, derive_seed(seed, "act"), reward_shaper(cfg.reward_clip, cfg.reward_scale)
        )
        scores, left = Scoreboard(envs.count, envs), self._shares.copy()
        starts = np.zeros(envs.count, np.int64)  # since each env last finished an episode
        episodes: list[Episode] = []
        lost: list[Episode] = []
        envs.env_step = self.policy.clock.position
        envs.take_lost()  # of an evaluation that was interrupted
        row = envs.reset(derive_seed(seed, "envs"))
        moves = 0
        while len(episodes) < self._shares.sum():
            if interrupted():
                return None
            row = envs.step(self._act(actor, row))
            if envs.lost:  # an env that has played its share goes on, but its episodes don't count
                lost += [Episode.lost(env_index) for env_index in envs.take_lost() if left[env_index]]
            starts[envs.env_indices] += row["first"]
            for episode in scores.add(row, envs.env_indices):
                starts[episode.env_index] = 0
                if left[episode.env_index]:
                    left[episode.env_index] -= 1
                    episodes.append(episode)
                    self._finished(episode.env_index, row)
            if envs.faults and starts.max() > _MAX_CUTS_IN_A_ROW:
                raise EnvError(f"evaluation env {starts.argmax()} failed in {_MAX_CUTS_IN_A_ROW} episodes in a row")
            if (moves := moves + 1) == _LONG_EPISODE + 1 and scores.lengths.max() > _LONG_EPISODE:
                log.warning(
                    "an evaluation episode has passed %d steps; if it has no end, set env.max_episode_steps", moves - 1
                )
            if moves > _ENDLESS_EPISODE and not cfg.max_episode_steps and scores.lengths.max() > _ENDLESS_EPISODE:
                raise EnvError(
                    f"an evaluation episode has no end after {_ENDLESS_EPISODE:,} steps; set env.max_episode_steps"
                )
        episodes.sort(key=lambda episode: episode.env_index)
        faults = {f"env_{kind}": count for kind, count in envs.faults.items()}
        figures = summarise(episodes + lost, envs.source, envs.env_step) | faults
        constraint, excess = self.policy.cfg.constraint, 0.0
        if constraint is not None and (cost := figures.get(f"info/{constraint.key}")) is not None:
            excess = max(cost - constraint.limit, 0.0)
            figures["within_limit"] = float(not excess)
        return Evaluation([episode.total for episode in episodes], figures, info_by_episode(episodes, cfg), excess)

    def fault_counts(self) -> dict[str, int]:
        return self.envs.faults

    def _act(self, actor: Actor, row: Row) -> Tree:
        policy, env_indices = self.policy, self.envs.env_indices
        mode: ModeName = "best" if self._deterministic else "sample"
        action = actor.decide(actor.see(row, env_indices), env_indices, mode, policy.clock.position)["action"]
        if policy.spec.guessed:  # the env's range of actions may not be the dataset's
            return self.envs.spec.action.from_record(policy.spec.action.record(action))
        return action

    def _finished(self, env_index: int, row: Row) -> None:
        """An episode that counts has ended in this row."""
