"""XQC: Palenicek et al. 2025, https://arxiv.org/abs/2509.25174

SAC with a critic that is easy to optimise: it has batch norm, weights of unit length, and a cross-entropy loss over
fixed returns. The transitions' starts and ends pass through it as one batch, so both get the same statistics.
Departures: the default networks suit a CPU, and dizoo/mujoco/xqc_paper_config.py has the paper's; the default learning
rate is constant; the temperature's loss is taken in log α; the actor's batch statistics move only when it is updated;
and the rewards' scale is raised if the largest return so far would fall outside the critic's range.
"""

from typing import Annotated, Any, ClassVar

import torch
from pydantic import Field
from torch import Tensor

from ding.config import CollectConfig, Count, Fraction, NonNegativeSchedule, Positive, constant
from ding.config.fields import Number
from ding.config.markers import Fixed, HeadWidth
from ding.config.networks import Layers
from ding.config.usage import Usage, idle_if
from ding.data.steps import Rollout, Steps, each_row
from ding.model.batch_norm import BatchNormNetwork
from ding.model.heads import Squashed
from ding.policy.base import Metrics
from ding.policy.continuous.return_scale import ReturnScale, RunningReturns
from ding.policy.continuous.sac import ContinuousSAC, SACLearn
from ding.policy.distributional.support import CHECK_PERIOD, Support, SupportModel
from ding.policy.off_policy import ReplayConfig, weighted_mean
from ding.utils.tree import tree_map


class XQCModel(SupportModel):
    critic_hidden_size_list: Layers = (128, 128, 128)
    """These are the widths of the critics' dense layers. The actor uses `encoder_hidden_size_list`."""
    n_atom: HeadWidth[Annotated[Count, Field(ge=2)]] = 101
    """The return distribution has this many atoms, evenly spaced from `v_min` to `v_max` (N in the paper)."""
    v_min: Number | None = -5.0
    """This is the lowest return that the critics can represent, after `reward_norm` has scaled it. None means −1/(1 −
    γ)."""
    v_max: Number | None = 5.0
    """This is the highest return that the critics can represent, after `reward_norm` has scaled it. None means 1/(1 −
    γ)."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        own = self.network or self.critic_network
        return (
            super().idle_keys(usage)
            | idle_if(own, "the critics are your own networks", "critic_hidden_size_list")
            | idle_if(self.layer_norm, "xqc has batch norm in its place", "layer_norm")
        )


class XQCLearn(SACLearn):
    learning_rate: NonNegativeSchedule = constant(3e-4)
    """This is the optimiser's learning rate, as a number or a schedule."""
    batch_size: Count = 256
    """Each update uses this many transitions."""
    update_per_collect: Fixed[Count] = 2
    """The critics are updated this many times for every `collect.n_sample` env steps."""
    actor_update_freq: Count = 3
    """The critics make this many updates for each update of the actor."""
    target_theta: Fraction = 0.005
    """After each update, the target critics move this fraction τ of the way to the online critics."""
    alpha: Positive = 0.01
    """This is the temperature, which weights the entropy bonus. With `auto_alpha`, it is only the initial value."""
    target_entropy: Number | None = None
    """With `auto_alpha`, the policy's entropy is held at this value, in nats. None means −(action dimensions) / 2."""
    huber_delta: None = None
    """This must be None, because the critic's loss is a cross-entropy."""


class XQCConfig(ReplayConfig):
    data_use = None

    reward_norm: Fixed[bool] = True
    """If true, rewards are divided by the running standard deviation of the discounted return."""
    model: XQCModel = XQCModel(encoder_hidden_size_list=(128, 128, 128))
    learn: XQCLearn = XQCLearn()
    collect: CollectConfig = CollectConfig(n_sample=1)


class XQC(ContinuousSAC):
    Config: ClassVar[Any] = XQCConfig
    cfg: Any
    actor: Any
    critic: Any  # two of them, as logits [2, B, atoms]
    has_cloning_loss = True

    def build_networks(self) -> None:
        model, self.head = self.cfg.model, Squashed(self.spec.action)
        for_critics = model.model_copy(update={"encoder_hidden_size_list": model.critic_hidden_size_list})
        self.actor = self.network(2 * self.head.size, kind=BatchNormNetwork)
        self.critic = self.network(model.n_atom, for_critics, BatchNormNetwork, action_inputs=self.head.size, members=2)
        support = Support(model, self.cfg.discount_factor)
        self.return_scale = ReturnScale(float(support.atoms.abs().max())).to(self.device)
        self.support = support.to(self.device)
        self.running_returns = RunningReturns(self.cfg.discount_factor)

    def observe_rewards(self, rollout: Rollout) -> None:
        if self.cfg.reward_norm:
            self.return_scale.observe(*self.running_returns.advance(rollout))

    def learn(self, batch: Steps) -> Metrics:
        cfg = self.cfg.learn
        start, end = each_row(batch)
        size = len(start["action"])
        with torch.no_grad():
            next_action, next_logp = self.head.reparameterised(self.actor(end), self.noise(start["action"].shape))
            both = {"obs": tree_map(lambda *halves: torch.cat(halves), start["obs"], end["obs"])}  # [2B, ...]
            actions = torch.cat([start["action"], next_action])
            with self.critic_target.network.batch_statistics():
                first, second = self.critic_target(both, actions)[:, size:].softmax(-1)  # each [B, atoms]
            following = torch.where(((first - second) @ self.support.atoms <= 0)[:, None], first, second)
            reward = end["reward"] / self.return_scale() - end["discount"] * self.log_alpha.exp() * next_logp
        if self.every(CHECK_PERIOD):
            self.support.warn_if_narrow(following, reward, end["discount"])
        with self.critic.batch_statistics():
            logits = self.critic(both, actions)[:, :size].transpose(0, 1)  # [B, 2, atoms]
        losses, priority = self.support.losses(logits, following, reward, end["discount"])
        metrics = {"loss": weighted_mean(losses, start), "priority": priority}
        self.critic_optimizer.step(metrics["loss"], self.now(cfg.learning_rate_q or cfg.learning_rate))
        self.critic.normalise_weights()
        self.critic_target.update(cfg.target_theta)
        q = self.support.mean(logits.detach()).mean()
        if self.every(cfg.actor_update_freq):
            with self.actor.batch_statistics():
                metrics |= self.update_actor(start, q)
            self.actor.normalise_weights()
        return metrics | {"q": q * self.return_scale(), "reward_scale": self.return_scale()}

    def q_of(self, output: Tensor) -> Tensor:
        return self.support.mean(output).min(0).values

    def default_target_entropy(self, rows: Steps) -> float:
        return -self.head.size / 2

    def value(self, steps: Steps) -> Tensor:
        return super().value(steps) * self.return_scale()
