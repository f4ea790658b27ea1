"""Replay that is mostly of a model's making."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import torch
from torch import Tensor

from ding.config import Count, Fraction, NonNegativeSchedule, constant
from ding.config.markers import Memory
from ding.data import Rollout, Steps
from ding.data.buffers.uniform import UniformBuffer
from ding.data.steps import Relabel, to_torch
from ding.utils.state import Stateful
from ding.utils.tree import tree_concatenate, tree_map
from ding.world_model.ensemble import Ensemble, EnsembleConfig, Moves

_MOST_HELD_OUT, _MOST_ROWS = 5000, 10_000  # of the real steps; and of those in one pass through the model
_GOLDEN_RATIO = (5**0.5 - 1) / 2

Rollouts = Annotated[Count, Memory(2, ("step", "train_freq"))]


class WorldModelConfig(EnsembleConfig):
    train_freq: Count = 250
    """This many env steps pass between two trainings of the world model. After each, it generates new rollouts."""
    rollouts_per_step: Rollouts = 40
    """After each training, the world model generates this many rollouts for each env step of `train_freq` (M in the
    paper, which has 400)."""
    rollout_length: NonNegativeSchedule = constant(1)
    """Each model rollout has this many steps (k in the paper), as a number or a schedule. It is rounded, and is at
    least 1."""
    rollout_retain: Count = 4
    """The rollouts from this many of the latest trainings of the world model are kept for replay."""
    real_ratio: Fraction = 0.05
    """This fraction of each batch is real transitions, and the rest comes from the world model."""


class ImaginedReplay(Stateful):
    """Stands in for a buffer. Real steps go to `own`; they train the model, and its short rollouts branch from them."""

    saved = ("own", "_model", "_rounds", "_trained_at", "_error")
    waiting = 0

    def __init__(
        self, own: UniformBuffer, model: Ensemble, cfg: Callable[[], WorldModelConfig], act: Callable[[Tensor], Tensor]
    ) -> None:
        """`cfg` gives the config as it now is. `act` samples the policy's actions for a batch of observations."""
        self.own, self._model, self._cfg, self._act = own, model, cfg, act
        self._rounds: list[Steps] = []  # of rollouts, as [2, N, ...] transitions
        self._trained_at, self._error = 0, 0.0
        self._imagined: Steps | None = None  # those joined

    def __len__(self) -> int:
        return len(self.own)

    def push(self, rollout: Rollout) -> None:
        self.own.push(rollout)

    def can_sample(self, count: int) -> bool:
        return len(self.own) >= 2  # one to learn from, and one to hold out

    def sample(self, count: int, relabel: Relabel | None = None) -> Steps:
        cfg, now = self._cfg(), self.own.clock.env_step
        if not self._rounds or now - self._trained_at >= cfg.train_freq:
            self._trained_at = now
            self._train_and_roll_out(cfg, relabel and functools.partial(relabel, own=False))
        if self._imagined is None:
            self._imagined = tree_concatenate(self._rounds, axis=1)
        real = round(count * cfg.real_ratio)
        drawn = self.own.rng.integers(self._imagined["reward"].shape[1], size=count - real)
        imagined = tree_map(lambda leaf: leaf.take(drawn, axis=1), self._imagined)
        return tree_concatenate([imagined, self.own.sample(real, relabel)], axis=1) if real else imagined

    def update_priorities(self, priorities: Any) -> None:
        """Both kinds of step are drawn uniformly."""

    def metrics(self) -> dict[str, float]:
        steps = sum(part["reward"].shape[1] for part in self._rounds)
        return {"world_model/held_out_error": self._error, "world_model/steps": steps} if steps else {}

    def _train_and_roll_out(self, cfg: WorldModelConfig, relabel: Relabel | None) -> None:
        ids, now, model = self.own.usable_ids(), self.own.clock.env_step, self._model
        real = to_torch(self.own.ring.read(ids, relabel), model.device)
        obs = real["obs"].reshape(2, len(ids), -1).float()
        # By its place in the buffer, so that a step that is held out stays so.
        order = (ids * _GOLDEN_RATIO) % 1
        held_out = order < min(cfg.holdout_ratio, _MOST_HELD_OUT / len(ids))
        held_out[order.argmin()], held_out[order.argmax()] = True, False
        moves = Moves(obs[0], real["action"][0], real["reward"][1], obs[1], real["discount"][1] == 0)
        self._error = model.fit(moves, to_torch(held_out, model.device), cfg.learning_rate(now))
        starts = to_torch(self.own.rng.integers(len(ids), size=cfg.rollouts_per_step * cfg.train_freq), model.device)
        length = max(round(cfg.rollout_length(now)), 1)
        made = [move for rows in starts.split(_MOST_ROWS) for move in self._roll_out(obs[0][rows], length)]
        self._rounds = [*self._rounds, tree_concatenate(made, axis=1)][-cfg.rollout_retain :]
        self._imagined = None

    def _roll_out(self, obs: Tensor, length: int) -> list[Steps]:
        made, shape = list[Steps](), self._model.spec.obs.shape
        while len(made) < length and len(obs):
            move = self._model.step(obs, self._act(obs.view(-1, *shape)))
            discount = self.own.ring.window.discount * ~move.terminal
            pairs = {"obs": (move.obs.view(-1, *shape), move.next_obs.view(-1, *shape)), "action": (move.action,) * 2}
            pairs |= {"reward": (move.reward,) * 2, "discount": (discount,) * 2}
            made.append({key: torch.stack(pair).cpu().numpy() for key, pair in pairs.items()})
            obs = move.next_obs[~move.terminal]
        return made
