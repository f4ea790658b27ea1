"""DQN: Mnih et al. 2015, https://doi.org/10.1038/nature14236

With double Q-learning (van Hasselt et al. 2016), a dueling head (Wang et al. 2016), n-step returns and prioritised
replay. Several choices at once are branches that share one target (Tavakoli et al. 2018, equation 6).
Departures: the value and advantage streams share their hidden layer, and the default loss is the squared error.
"""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ding.config import CollectConfig, Count, Fraction, ModelConfig, Positive
from ding.data.steps import Steps, each_row
from ding.envs import EnvSpec
from ding.envs.actions import ActionKind
from ding.model import Optimizer, TargetNetwork
from ding.model.heads import Categorical, pick
from ding.policy.base import ActContext, Metrics
from ding.policy.off_policy import (
    EpsilonOther,
    OffPolicy,
    ReplayConfig,
    ReplayLearn,
    epsilon_greedy,
    td_metrics,
    weighted_mean,
)


class DQNModel(ModelConfig):
    dueling: bool = True
    """If true, the network has a dueling head, so Q = V + A − mean(A)."""


class DQNLearn(ReplayLearn):
    """The keys of `policy.learn` for DQN. Subclass it to add keys of your own."""

    update_per_collect: Count = 2
    """The policy makes this many updates for every `collect.n_sample` env steps."""
    grad_norm: Positive | None = 10.0
    """A gradient with a larger norm is scaled down to this norm. With None, gradients are not clipped."""
    double: bool = True
    """If true, the online network chooses the next action and the target network values it (double Q-learning)."""
    target_update_freq: Count = 100
    """The target network is updated each time the policy has made this many updates."""
    target_theta: Fraction = 1.0
    """Each time the target network is updated, it moves this fraction of the way to the online network. With 1, it
    becomes an exact copy."""


class DQNConfig(ReplayConfig):
    """The keys of `policy` for DQN. Subclass it to give your own policy more keys, or other defaults."""

    search_space = ReplayConfig.search_space | {"policy.nstep": (1, 3, 5)}
    model: DQNModel = DQNModel(encoder_hidden_size_list=(128, 128))
    learn: DQNLearn = DQNLearn()
    collect: CollectConfig = CollectConfig(n_sample=8)
    other: EpsilonOther = EpsilonOther()


class DQN(OffPolicy):
    """DQN for discrete and multi-discrete actions. To add a loss, subclass it and extend `losses`.

    `cfg` is a DQNConfig, and `spec`, `device` and `seed` are as in Policy.
    """

    Config: ClassVar[type[DQNConfig]] = DQNConfig
    action_kinds: ClassVar[tuple[ActionKind, ...]] = ("discrete", "multi-discrete")
    has_cloning_loss = True
    head: Categorical

    def __init__(self, cfg: Any, spec: EnvSpec, device: torch.device, seed: int) -> None:
        super().__init__(cfg, spec, device, seed)
        self.head = Categorical(self.spec.action)
        self.actor = self.build_actor()
        self.target = TargetNetwork(self.actor)
        self.optimizer = Optimizer(self.parameters(), self.cfg.learn)
        self.keep_first_actor()

    def build_actor(self) -> Any:
        """Returns the online Q network. With a dueling head, its last output is the state's value V."""
        # Dueling adds V as a last output. It doesn't change the best action, so acting reads the advantages alone.
        return self.network(self.head.size + self.cfg.model.dueling)

    def epsilon(self, turn: ActContext) -> Any:
        """Returns the current ε for the envs that the ActContext `turn` describes, as a number or an array [B]."""
        return self.cfg.other.eps(turn.env_step)

    def act(self, output: np.ndarray, mask: Any, turn: ActContext) -> Steps:
        return {"action": self.epsilon_greedy(output, mask, self.epsilon(turn), turn.rng)}

    def epsilon_greedy(self, output: np.ndarray, mask: Any, epsilon: Any, rng: np.random.Generator) -> np.ndarray:
        """Returns the best action [B, ...] that `mask` allows for each row of `output` [B, n], or a random one.

        An action is random with the probability `epsilon`, and is drawn from the NumPy generator `rng`.
        """
        return epsilon_greedy(self.head, output, mask, epsilon, rng)

    def learn(self, batch: Steps) -> Metrics:
        start, end = each_row(batch)
        values = self.q_values(self.actor(start))
        metrics = self.losses(values, start, end)
        if (weight := self.cfg.learn.cloning_weight) is not None:  # for fine-tuning
            metrics["loss"] = metrics["loss"] + self.now(weight) * metrics["q"].abs() * self.cloning_loss(values, start)
        return metrics | self.descend(metrics["loss"])

    def losses(self, values: Tensor, start: Steps, end: Steps) -> Metrics:
        """Computes the TD loss of B n-step transitions.

        Args:
            values: The online network's Q-values at `start`: [B, actions], or [B, parts, actions] if multi-discrete.
            start: The rows [B, ...] where the transitions start, with `obs` and `action`.
            end: The rows [B, ...] where they end, with `obs`, the discounted sum `reward`, and `discount` (γⁿ or 0).

        Returns:
            A dict with the scalar `loss` to minimise, other scalars to log, and `priority` [B] for prioritised replay.
        """
        q = pick(values, start["action"]).movedim(0, -1)  # [B], or [choices, B]
        with torch.no_grad():
            next_value = self.best_value(self.target(end), self.actor(end) if self.cfg.learn.double else None, end)
        target = end["reward"] + end["discount"] * next_value
        loss = weighted_mean(self.errors(q, target), start)
        return {"loss": loss} | td_metrics(q, target, start)

    def cloning_loss(self, values: Tensor, rows: Steps) -> Tensor:
        """Returns a scalar loss that keeps the Q-values `values` at `rows` in favour of the initial actor's actions.

        It is CQL's penalty, with the initial actor's best action in place of a dataset's action.
        """
        mask = rows.get("action_mask")
        action = self.head.forbid(self.head.scores(self.first_actor(rows)), mask).argmax(-1)
        return (self.head.forbid(values, mask).logsumexp(-1) - pick(values, action)).mean()

    def descend(self, loss: Tensor) -> Metrics:
        """Takes an optimiser step on `loss`, updates the target networks if that is due, and returns metrics."""
        cfg = self.cfg.learn
        norm = self.optimizer.step(loss, learning_rate := self.now(cfg.learning_rate))
        if self.every(cfg.target_update_freq):
            for name, target in self.named_children():
                if isinstance(target, TargetNetwork) and name != "first_actor":
                    target.update(cfg.target_theta)
        return {"grad_norm": norm, "eps": self.now(self.cfg.other.eps), "learning_rate": learning_rate}

    def q_values(self, output: Tensor) -> Tensor:
        """Returns the Q-values [..., actions] for the network's `output` [..., n], after any dueling head.

        For multi-discrete actions, they are [..., parts, actions].
        """
        scores = self.head.scores(output)
        if not self.cfg.model.dueling:
            return scores
        value = output[..., -1:].unsqueeze(-1) if self.spec.action.choice_shape else output[..., -1:]
        return scores + (value - scores.mean(-1, keepdim=True))

    def best_value(self, output: Tensor, chooser: Tensor | None, rows: Steps) -> Tensor:
        """Returns the Q-value [...] in `output` [..., n] of the best action that the masks in `rows` allow.

        The action is chosen by the outputs `chooser`, as in double Q-learning, or by `output` itself if that is None.
        """
        scores = self.head.scores(output if chooser is None else chooser)
        value = pick(self.q_values(output), self.head.forbid(scores, rows.get("action_mask")).argmax(-1))
        return value.mean(-1) if self.spec.action.choice_shape else value

    @torch.no_grad()
    def value(self, steps: Steps) -> Tensor:
        return self.best_value(self.actor(steps), None, steps)
