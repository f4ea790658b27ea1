"""R2D2: Kapturowski et al. 2019, https://openreview.net/forum?id=r1lyTjAqYX

DQN on sequences, from stored recurrent states after a burn-in, with rescaled values and an ε for each env.
Departures: a sequence may run on into the next episode, with the state cleared there; a new one enters replay at the
highest priority, where the paper's actors compute one; returns shorten near its end; the LSTM feeds a linear head, and
sees the last reward clipped to ±1. A sequence counts as `unroll_len` steps, and overlaps by half if that is even.
The default loss is a mean over steps. With the paper's Adam ε of 1e-3, use `loss_reduction: sum`, as SEED RL does.
"""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor

from ding.config import BufferConfig, CollectConfig, Count, Fraction, NonNegative, Whole, constant
from ding.config.markers import StepsPerEnv
from ding.config.networks import RecurrentModelConfig, with_default_context
from ding.config.usage import OFFLINE, Usage, idle_if
from ding.data.steps import Steps, moves
from ding.model.heads import pick
from ding.policy.base import ActContext, Metrics
from ding.policy.off_policy import EpsilonOther
from ding.policy.plan import Plan
from ding.policy.value_based.dqn import DQN, DQNConfig, DQNLearn, DQNModel
from ding.policy.value_based.sequences import after_burn_in, sequence_plan
from ding.rl_utils import masked_mean, n_step_return, rescale, unrescale
from ding.utils.tree import tree_index

_EVALUATION_EPSILON = 0.001  # as in SEED RL


class R2D2Model(DQNModel, RecurrentModelConfig):
    lstm_size: Count = 64
    """This is the width of the memory, which is an LSTM unless `memory` names another kind."""


class R2D2Learn(DQNLearn):
    batch_size: Count = 32
    """Each update uses this many sequences."""
    update_per_collect: Count = 4
    """The policy makes this many updates for every `collect.n_sample` sequences."""
    target_update_freq: Count = 50
    """The target network is updated each time the policy has made this many updates."""
    value_rescale: bool = True
    """If true, the network learns Q-values through the invertible rescaling h(Q), which handles large rewards without
    clipping them."""
    priority_eta: Fraction = 0.9
    """A sequence's priority is η × its largest absolute TD error + (1 − η) × its mean absolute TD error, and this is
    η."""
    loss_reduction: Literal["mean", "sum"] = "mean"
    """With `mean`, the loss is the mean squared TD error. With `sum`, it is half the sum of the squared errors over
    each sequence, as in SEED RL."""


class R2D2Other(EpsilonOther):
    eps_alpha: NonNegative = 7.0
    """This spreads exploration over the parallel envs: env i of N uses ε = `eps^(1 + eps_alpha·i/(N − 1))`. With 0,
    every env uses `eps`."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return super().idle_keys(usage) | idle_if(usage.config.offline, OFFLINE, "eps_alpha")


class R2D2Config(DQNConfig):
    default_env_steps = 300_000

    unroll_len: Count = 16
    """The policy learns from sequences of this many steps. If `model.memory` is set, the default is 32."""
    burnin_step: StepsPerEnv[Whole] = 4
    """Each sequence starts with this many extra burn-in steps, which only update the stored recurrent state and are not
    learned from."""
    nstep: Count = 5
    """The TD target sums this many rewards before it bootstraps (the n of n-step returns)."""
    priority: bool | None = True
    """If true, replay is prioritised by the TD error, with the `advanced` buffer. None means true if the buffer's type
    is `advanced`."""
    model: R2D2Model = R2D2Model(encoder_hidden_size_list=(64,))
    learn: R2D2Learn = R2D2Learn()
    collect: CollectConfig = CollectConfig(n_sample=8)
    other: R2D2Other = R2D2Other(
        eps=constant(0.4), replay_buffer=BufferConfig(replay_buffer_size=5000, alpha=0.9, beta=constant(0.6))
    )

    _longer_with_memory = model_validator(mode="before")(with_default_context)

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        uniform = not self.is_prioritised(usage)
        return super().idle_keys(usage) | idle_if(uniform, "replay is not prioritised", "learn.priority_eta")


class R2D2(DQN):
    Config: ClassVar[type[R2D2Config]] = R2D2Config
    cfg: R2D2Config

    def plan(self, lanes: int) -> Plan:
        return sequence_plan(self.cfg, super().plan(lanes))

    def epsilon(self, turn: ActContext) -> Any:
        return super().epsilon(turn) ** (1 + self.cfg.other.eps_alpha * turn.env_index / max(turn.env_count - 1, 1))

    def sample_action(self, output: np.ndarray, mask: Any, turn: ActContext) -> np.ndarray:
        return self.epsilon_greedy(output, mask, _EVALUATION_EPSILON, turn.rng)

    def learn(self, batch: Steps) -> Metrics:
        cfg, burn_in = self.cfg.learn, self.cfg.burnin_step
        rows = tree_index(batch, slice(burn_in, None))  # [T+1, B]
        reward, discount, valid = self.learned_moves(rows)
        with torch.no_grad():
            target_output = self.target(batch)[burn_in:]
        output = after_burn_in(self.actor, batch, burn_in)
        with torch.no_grad():
            bootstrap = self._unscale(self.best_value(target_output, output if cfg.double else None, rows))
            target = self._scale(n_step_return(bootstrap, reward, discount, valid, n=self.cfg.nstep))
        q = pick(self.q_values(output[:-1]), rows["action"][:-1]).reshape(*valid.shape, -1)  # [T, B, choices]
        target = target.unsqueeze(-1).expand_as(q)
        losses = self.errors(q, target).mean(-1) * (batch["weight"][0] if "weight" in batch else 1)  # [T, B]
        loss = 0.5 * (losses * valid).sum(0).mean() if cfg.loss_reduction == "sum" else masked_mean(losses, valid)
        error = (q.detach() - target).abs().mean(-1) * valid
        priority = torch.lerp(error.sum(0) / valid.sum(0).clamp(min=1), error.amax(0), cfg.priority_eta)
        further = self.further_losses(rows)
        metrics = {"loss": loss, "q": masked_mean(bootstrap[:-1], valid), "priority": priority} | further
        return metrics | self.descend(sum(further.values(), loss))

    def learned_moves(self, rows: Steps) -> tuple[Tensor, Tensor, Tensor]:
        return moves(rows)

    def further_losses(self, rows: Steps) -> Metrics:
        return {}

    def value(self, steps: Steps) -> Tensor:
        return self._unscale(super().value(steps))

    def _scale(self, value: Tensor) -> Tensor:
        return rescale(value) if self.cfg.learn.value_rescale else value

    def _unscale(self, value: Tensor) -> Tensor:
        return unrescale(value) if self.cfg.learn.value_rescale else value
