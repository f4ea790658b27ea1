"""IMPALA: Espeholt et al. 2018, https://arxiv.org/abs/1802.01561

Departures: the defaults are Adam, a mean loss and λ = 0.95, which suit small batches; the paper's RMSProp and summed
loss are options. Where acting overlaps learning, it trails by exactly one collection, so that a seed repeats a run.
Two options are not in the paper: `upgo_weight` (Vinyals et al. 2019, https://doi.org/10.1038/s41586-019-1724-z) and
`adv_norm`.
As in the paper, the policy gradient bootstraps from the V-trace target alone, so λ shortens only that target's trace.
In rlax, λ also mixes the value into this bootstrap; the two agree at λ = 1.
"""

from typing import Literal

import torch

from ding.config import Fraction, NonNegative, Positive
from ding.data.steps import Steps, moves
from ding.policy.base import Metrics
from ding.policy.plan import Plan
from ding.policy.policy_gradient.actor_critic import ActorCritic
from ding.policy.policy_gradient.unrolls import UnrollConfig, UnrollLearn, unroll_plan
from ding.rl_utils import masked_mean, upgo, valid_count, vtrace
from ding.rl_utils.losses import root_mean_square
from ding.utils.tree import tree_index

_SMALLEST_SCALE = 1e-4  # of the advantages, below which they are not magnified further


class ImpalaLearn(UnrollLearn):
    lambda_: Fraction = 0.95
    """V-trace multiplies its trace coefficients c by this λ. Lower values give less variance and more bias."""
    rho_clip_ratio: Positive = 1.0
    """V-trace clips the importance weights of its TD errors at this value ρ̄, which decides the policy whose value is
    learned."""
    c_clip_ratio: Positive = 1.0
    """V-trace clips its trace coefficients at this value c̄."""
    rho_pg_clip_ratio: Positive = 1.0
    """The importance weights of the policy gradient are clipped at this value."""
    upgo_weight: NonNegative = 0.0
    """This is the weight of a second policy gradient, AlphaStar's upgoing policy update (UPGO), which credits an action
    with the later steps only while they go better than expected. With 0, there is none, as in IMPALA's paper."""
    adv_norm: bool = False
    """If true, each batch's advantages are divided by their root mean square, so the policy gradient keeps its size as
    the critic improves. They are not centred."""
    loss_reduction: Literal["mean", "sum"] = "mean"
    """The loss is the `mean` or the `sum` over the steps of a batch. The paper's learning rates and gradient norms
    assume `sum`."""


class ImpalaConfig(UnrollConfig):
    learn: ImpalaLearn = ImpalaLearn()


class Impala(ActorCritic):
    Config = ImpalaConfig
    cfg: ImpalaConfig

    def plan(self, lanes: int) -> Plan:
        return unroll_plan(self.cfg, lanes)

    def learn(self, batch: Steps) -> Metrics:
        cfg = self.cfg.learn
        reward, discount, valid = moves(batch)  # [T, B]
        logp, entropy, value, penalty, state = self.evaluate_actions(tree_index(batch, slice(self.cfg.unroll_len)))
        # The final row only bootstraps, so it needs no backward pass.
        final_row = tree_index(batch, slice(-1, None)) | ({} if state is None else {"state": state[None]})
        log_rho = logp.detach() - batch["logp"][:-1]
        values = torch.cat([value.detach(), self.value(final_row)])  # [T+1, B]
        target, advantage = vtrace(
            values,
            reward,
            discount,
            log_rho,
            valid,
            lambda_=cfg.lambda_,
            rho_clip=cfg.rho_clip_ratio,
            c_clip=cfg.c_clip_ratio,
            rho_pg_clip=cfg.rho_pg_clip_ratio,
        )
        if cfg.upgo_weight:
            rho = log_rho.exp().clamp(max=cfg.rho_pg_clip_ratio)
            advantage = advantage + cfg.upgo_weight * rho * upgo(values, reward, discount, valid)
        if cfg.adv_norm:
            advantage = advantage / (root_mean_square(advantage, valid) + _SMALLEST_SCALE)
        policy_loss = -masked_mean(logp * advantage, valid)
        value_loss = 0.5 * masked_mean((target - value).square(), valid)
        entropy = masked_mean(entropy, valid)
        loss = policy_loss + cfg.value_weight * value_loss - self.now(cfg.entropy_weight) * entropy
        if penalty is not None:
            loss = loss + masked_mean(penalty, valid)
        if cfg.loss_reduction == "sum":
            loss = loss * valid_count(valid)
        return {
            "grad_norm": self.optimizer.step(loss, self.now(cfg.learning_rate)),
            "loss": loss,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "kl": -masked_mean(log_rho, valid),
            "learning_rate": self.now(cfg.learning_rate),
        }
