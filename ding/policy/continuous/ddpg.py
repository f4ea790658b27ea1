"""DDPG: Lillicrap et al. 2016, https://arxiv.org/abs/1509.02971

Departures, as in the TD3 paper's re-tuned DDPG: exploration noise is Gaussian, the action joins the critic at its
first layer, and there is no batch normalisation or weight decay. The actor also pays for saturating its tanh.
"""

from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from ding.config import CollectConfig, Count, Fraction, NonNegativeSchedule, constant
from ding.config.usage import NO_EXPLORATION, Usage, idle_if
from ding.data.steps import Steps
from ding.envs import EnvSpec
from ding.envs.actions import ActionKind
from ding.model import Network, Optimizer, TargetNetwork
from ding.model.heads import Squashed, make_head
from ding.policy.base import ActContext, Metrics
from ding.policy.continuous.recurrent import MemoryReplayConfig, network_with_memory, plan_with_memory, transitions
from ding.policy.off_policy import OffPolicy, ReplayLearn
from ding.policy.plan import Plan


class DDPGLearn(ReplayLearn):
    batch_size: Count = 128
    """Each update uses this many transitions."""
    learning_rate_actor: NonNegativeSchedule | None = None
    """This is the actor's learning rate. With None, `learning_rate` is used."""
    learning_rate_critic: NonNegativeSchedule | None = None
    """This is the critic's learning rate. With None, `learning_rate` is used."""
    target_theta: Fraction = 0.01
    """After each actor update, the target networks move this fraction τ of the way to the online networks."""
    actor_update_freq: Count = 1
    """The critic makes this many updates for each update of the actor."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        both = self.learning_rate_actor and self.learning_rate_critic
        return super().idle_keys(usage) | idle_if(both, "each optimiser has its own learning rate", "learning_rate")


class NoisyCollect(CollectConfig):
    n_sample: Count = 1
    """Each round collects this many env steps, summed over all envs."""
    noise_sigma: NonNegativeSchedule = constant(0.1)
    """This is the standard deviation of the Gaussian exploration noise on continuous actions."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return super().idle_keys(usage) | idle_if(not usage.explores, NO_EXPLORATION, "noise_sigma")


class DDPGCollect(NoisyCollect):
    noise_units: Literal["policy", "env"] = "policy"
    """With `policy`, `noise_sigma` is measured on actions scaled to [-1, 1]. With `env`, it is in the env's own action
    units."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return super().idle_keys(usage) | idle_if(not usage.explores, NO_EXPLORATION, "noise_units")


class DDPGConfig(MemoryReplayConfig):
    learn: DDPGLearn = DDPGLearn()
    collect: DDPGCollect = DDPGCollect()


class DDPG(OffPolicy):
    Config: ClassVar[Any] = DDPGConfig
    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("continuous",)
    needs_bounded_actions = True
    has_cloning_loss = True
    critics: ClassVar[int] = 1

    def __init__(self, cfg: Any, spec: EnvSpec, device: torch.device, seed: int) -> None:
        super().__init__(cfg, spec, device, seed)
        self.head = Squashed(self.spec.action) if self.spec.action.kind == "continuous" else make_head(self.spec.action)
        self.actor = network_with_memory(self, self.head.size)
        self.actor.shrink_output(0.01)  # start in the middle of the range, far from saturation
        self.critic = self.build_critic()
        self.actor_target, self.critic_target = TargetNetwork(self.actor), TargetNetwork(self.critic)
        self.actor_optimizer = Optimizer(self.actor.parameters(), self.cfg.learn)
        self.critic_optimizer = Optimizer(self.critic.parameters(), self.cfg.learn)
        self.keep_first_actor()

    def build_critic(self) -> Network:
        """Returns the critics as one network, which maps rows and actions [B, D] to outputs [critics, B, 1]."""
        return network_with_memory(self, 1, action_inputs=self.head.size, members=self.critics)

    def plan(self, lanes: int) -> Plan:
        return plan_with_memory(self.cfg, super().plan(lanes))

    def act(self, output: np.ndarray, mask: Any, turn: ActContext) -> Steps:
        cfg = self.cfg.collect
        sigma = cfg.noise_sigma(turn.env_step)
        if cfg.noise_units == "env":
            sigma = sigma / np.maximum(self.spec.action.half_range, 1e-12)
        noisy = self.head.mode(output, mask) + sigma * turn.rng.standard_normal(output.shape)
        return {"action": noisy.clip(-1, 1).astype(np.float32)}

    def q_of(self, output: Tensor) -> Tensor:
        """Returns the Q-values [critics, ...] for the critics' `output` [critics, ..., n]."""
        return output.squeeze(-1)

    def action_of(self, output: Tensor, rows: Steps) -> Tensor:
        """Returns the actions [B, D] in [-1, 1] that the critics read, for the actor's `output` [B, D] at `rows`."""
        return output.tanh()

    def action_taken(self, rows: Steps) -> Tensor:
        """Returns the actions [B, D] that are stored in `rows`, as the critics read them."""
        return rows["action"]

    def target_action(self, rows: Steps) -> Tensor:
        """Returns the target actor's actions [B, D] at `rows`. TD3 adds its smoothing noise to them."""
        return self.action_of(self.actor_target(rows), rows)

    def actor_losses(self, output: Tensor, rows: Steps) -> Tensor:
        """Returns the actor's loss [B] for each of the `rows` [B, ...]. `output` [B, D] is the actor's, before tanh."""
        return self.head.overshoot(output) - self.q_of(self.critic(rows, self.action_of(output, rows)))[0]  # type: ignore[operator]

    def critic_losses(self, start: Steps, end: Steps) -> Metrics:
        """Computes the critics' TD loss on B n-step transitions.

        Args:
            start: The rows [B, ...] where the transitions start, with `obs` and `action`.
            end: The rows [B, ...] where they end, with `obs`, the discounted sum `reward`, and `discount` (γⁿ or 0).

        Returns:
            A dict with the scalar `loss` to minimise, other scalars to log, and `priority` [B] for prioritised replay.
        """
        with torch.no_grad():
            next_q = self.critic_target(end, self.target_action(end)).amin((0, 2))
            target = torch.addcmul(end["reward"], end["discount"], next_q)
        return self.critic_loss(self.critic(start, self.action_taken(start)).squeeze(-1), target, start)

    def learn(self, batch: Steps) -> Metrics:
        cfg = self.cfg.learn
        start, end = transitions(batch, self.cfg)
        metrics = self.critic_losses(start, end)
        self.critic_optimizer.step(metrics["loss"], self.now(cfg.learning_rate_critic or cfg.learning_rate))
        if not self.every(cfg.actor_update_freq):
            return metrics
        output = self.actor(start)
        actor_loss = self.actor_losses(output, start).mean()
        if cfg.cloning_weight is not None:  # TD3+BC's penalty, for fine-tuning
            distance = (self.action_of(output, start) - self.action_of(self.first_actor(start), start)).square().mean()
            actor_loss = actor_loss + self.now(cfg.cloning_weight) * metrics["q"].abs() * distance
        self.actor_optimizer.step(actor_loss, self.now(cfg.learning_rate_actor or cfg.learning_rate))
        self.actor_target.update(cfg.target_theta)
        self.critic_target.update(cfg.target_theta)
        return metrics | {"actor_loss": actor_loss}

    @torch.no_grad()
    def value(self, steps: Steps) -> Tensor:
        return self.q_of(self.critic(steps, self.action_of(self.actor(steps), steps))).amin(0)
