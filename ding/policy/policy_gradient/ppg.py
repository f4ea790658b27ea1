"""PPG: Cobbe et al. 2021, https://arxiv.org/abs/2009.04416

PPO with separate networks. Now and then an auxiliary phase distils the values into the policy's network, through a head
of its own, while the policy is held in place. Departures: the defaults suit small tasks (the paper has one epoch, and
32 collections between phases), values are normalised in place of rewards, and both networks and both phases share one
optimiser and its gradient clip.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import torch

from ding.config import Count, NonNegative
from ding.data.steps import Steps, to_torch
from ding.envs import EnvSpec
from ding.model.network import in_pieces
from ding.policy.base import Metrics
from ding.policy.policy_gradient.actor_critic import ActorCriticModel
from ding.policy.policy_gradient.on_policy import padded_split
from ding.policy.policy_gradient.ppo import PPO, PPOConfig, PPOLearn
from ding.utils.state import Stateful
from ding.utils.tree import tree_concatenate, tree_index, tree_map


class PPGModel(ActorCriticModel):
    share_encoder: Literal[False] = False
    """This must be false, because PPG always has separate actor and critic networks."""
    memory: None = None
    """This must be None, because PPG's networks have no memory."""
    lstm_size: Literal[0] = 0
    """This must be 0, because PPG's networks have no memory."""


class PPGLearn(PPOLearn):
    epoch_per_collect: Count = 4
    """The actor and the critic train for this many epochs on each collection (`E_π` and `E_V` in the paper)."""
    aux_freq: Count = 8
    """This many rounds pass between two auxiliary phases (`N_π` in the paper)."""
    aux_train_epoch: Count = 6
    """An auxiliary phase trains for this many epochs on the collections since the previous one (`E_aux` in the
    paper)."""
    aux_batch_size: Count = 256
    """Each update of an auxiliary phase uses this many transitions."""
    aux_bc_weight: NonNegative = 1.0
    """In an auxiliary phase, this weights the KL divergence from the policy as it was before the phase (`β_clone` in
    the paper)."""


class PPGConfig(PPOConfig):
    recompute_adv: Literal[False] = False
    """This must be false, because the auxiliary phase keeps the first value targets of each collection."""
    model: PPGModel = PPGModel(activation="tanh", obs_norm=True)
    learn: PPGLearn = PPGLearn()


class AuxiliaryBuffer(Stateful):
    """B: the states and value targets of each collection since the last auxiliary phase."""

    saved = ("collections",)

    def __init__(self) -> None:
        self.collections: list[Steps] = []


class PPG(PPO):
    Config = PPGConfig
    actor_has_value = True
    cfg: PPGConfig
    critic: Any

    def __init__(self, cfg: Any, spec: EnvSpec, device: torch.device, seed: int) -> None:
        super().__init__(cfg, spec, device, seed)
        self.auxiliary = AuxiliaryBuffer()

    def after_epochs(self, steps: Steps) -> Iterator[Steps]:
        kept: Steps = {key: steps[key] for key in ("obs", "action_mask") if key in steps}
        kept["return"] = self.returns.denormalise(steps["target"])
        real = steps["valid"] > 0
        self.auxiliary.collections.append(tree_map(lambda leaf: leaf[real].cpu().numpy(), kept))
        if len(self.auxiliary.collections) >= self.cfg.learn.aux_freq:
            yield from self._auxiliary_phase()

    def learn(self, batch: Steps) -> Metrics:
        if "return" not in batch:
            return super().learn(batch)
        cfg, output, target = self.cfg.learn, self.actor(batch), self.returns.normalise(batch["return"])
        head_loss = 0.5 * self.average((output[:, self.head.size] - target).square(), batch)
        divergence = self.average(self.head.divergence(batch["old_output"], output, batch.get("action_mask")), batch)
        value_loss = 0.5 * self.average((self.critic(batch).squeeze(-1) - target).square(), batch)
        self.optimizer.step(head_loss + cfg.aux_bc_weight * divergence + value_loss, self.now(cfg.learning_rate))
        return {"aux_loss": head_loss, "aux_kl": divergence, "aux_value_loss": value_loss}

    def _auxiliary_phase(self) -> Iterator[Steps]:
        cfg = self.cfg.learn
        parts, self.auxiliary.collections = self.auxiliary.collections, []
        with torch.no_grad():
            for part in parts:
                part["old_output"] = in_pieces(self.actor, to_torch(part, self.device)).cpu().numpy()
        sizes = [len(part["return"]) for part in parts]
        sources, rows = np.repeat(np.arange(len(parts)), sizes), np.concatenate(list(map(np.arange, sizes)))
        for _ in range(cfg.aux_train_epoch):
            for chosen, valid in zip(*padded_split(self.rng.permutation(len(rows)), cfg.aux_batch_size)):
                # Joining the collections first would take their memory twice.
                order = sources[chosen].argsort(kind="stable")
                pieces = [tree_index(part, rows[chosen[sources[chosen] == index]]) for index, part in enumerate(parts)]
                yield to_torch(tree_concatenate(pieces) | {"valid": valid[order]}, self.device)
