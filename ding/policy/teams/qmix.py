"""QMIX: Rashid et al. 2018, https://arxiv.org/abs/1803.11485

The team's value is a monotonic mix of each agent's own, so each can pick its best action alone. Targets are double Q's.
Departures: the agents have LSTMs, are not fed their last action, and learn on sequences from stored states, as in R2D2,
not on whole episodes; and one hypernetwork makes all the mixer's weights. Where an agent's action has several discrete
parts, each part has a utility of its own in the mix, so the best joint action is still found part by part.
"""

import functools
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ding.config import BufferConfig, CollectConfig, Count, Whole
from ding.config.markers import HeadWidth, StepsPerEnv
from ding.config.schema import RecurrentModelConfig
from ding.data.steps import Steps, moves
from ding.envs import EnvSpec
from ding.model import Network, TargetNetwork
from ding.model.heads import constant_like, make_head, pick
from ding.model.team import StateNetwork, TeamNetwork, member_spec, state_spec
from ding.policy.base import ActContext, Metrics
from ding.policy.off_policy import EpsilonOther
from ding.policy.plan import Plan
from ding.policy.value_based.dqn import DQN, DQNConfig, DQNLearn
from ding.policy.value_based.sequences import after_burn_in, sequence_plan
from ding.rl_utils import masked_mean, n_step_return
from ding.utils.tree import tree_index


class QMIXModel(RecurrentModelConfig):
    lstm_size: Whole = 64
    """Each agent's LSTM has this many units. With 0, there is no LSTM."""
    lstm_feedback: Literal[False] = False
    """This must be false, because an agent's memory gets only that agent's observations."""
    share_agents: bool = True
    """If true, all the agents share one network, which gets the agent's index as an input. If false, each has its
    own."""
    mixer_size: HeadWidth[Count] = 32
    """This is the width of the mixing network's hidden layer."""


class QMIXLearn(DQNLearn):
    batch_size: Count = 32
    """Each update uses this many sequences."""
    target_update_freq: Count = 50
    """The target networks are updated each time the policy has made this many updates."""


class QMIXConfig(DQNConfig):
    default_env_steps = 300_000
    data_use = None

    unroll_len: Count = 10
    """The policy learns from sequences of this many steps. If the number is even, the sequences overlap by half."""
    burnin_step: StepsPerEnv[Whole] = 0
    """Each sequence starts with this many extra burn-in steps, which only update the stored recurrent state and are not
    learned from."""
    priority: Literal[False] | None = None
    """This must be None or false, because sequences are sampled uniformly."""
    model: QMIXModel = QMIXModel(encoder_hidden_size_list=(64,))  # type: ignore[assignment]
    learn: QMIXLearn = QMIXLearn()
    collect: CollectConfig = CollectConfig(n_sample=8)
    other: EpsilonOther = EpsilonOther(replay_buffer=BufferConfig(replay_buffer_size=10_000))

    @property
    def gives_priorities(self) -> bool:
        return False


class MonotonicMixer(nn.Module):
    """Q_tot [..., 1] from the agents' utilities [..., N]. Its weights come from the state, and are never negative."""

    def __init__(self, hypernetwork: Network, agents: int, width: int) -> None:
        super().__init__()
        self.hypernetwork, self._sizes = hypernetwork, [agents * width, width, width, 1]

    def forward(self, rows: Steps, utilities: Tensor) -> Tensor:
        first, bias, second, value = self.hypernetwork(rows).split(self._sizes, dim=-1)
        hidden = (utilities.unsqueeze(-1) * first.abs().unflatten(-1, (utilities.shape[-1], -1))).sum(-2) + bias
        return (functional.elu(hidden) * second.abs()).sum(-1, keepdim=True) + value


class QMIX(DQN):
    Config: ClassVar[Any] = QMIXConfig
    action_kinds = ("multi-discrete",)
    for_teams = True
    mixer: MonotonicMixer

    @classmethod
    def why_not(cls, spec: EnvSpec) -> str | None:
        return (
            "it takes the maximum over each agent's discrete actions, and a Box is continuous"
            if spec.action.reals
            else None
        )

    def plan(self, lanes: int) -> Plan:
        return sequence_plan(self.cfg, super().plan(lanes))

    def build_actor(self) -> TeamNetwork:
        count, width = len(self.spec.action.choices), self.cfg.model.mixer_size
        self.mixer = MonotonicMixer(self.state_network((count + 2) * width + 1), count, width)
        self.mixer_target = TargetNetwork(self.mixer)
        return self.team_network()

    def team_network(self) -> TeamNetwork:
        make_member = functools.partial(self.network, make_head(member_spec(self.spec, False).action).size)
        return TeamNetwork(self.spec, self.cfg.model.share_agents, make_member)

    def state_network(self, outputs: int, sizes: Any = None, **options: Any) -> Network:
        model = self.cfg.model
        own = model.feedforward(
            encoder_hidden_size_list=sizes or model.encoder_hidden_size_list, obs_norm=model.obs_norm
        )
        return self.network(outputs, own, StateNetwork, state_spec(self.spec), **options)

    def act(self, output: np.ndarray, mask: Any, turn: ActContext) -> Steps:
        best = self.head.mode(output, mask)
        explores = turn.rng.random(best.shape) < self.epsilon(turn)  # each agent, and each part, by itself
        return {"action": np.where(explores, self.head.uniform(len(output), mask, turn.rng), best)}

    def learn(self, batch: Steps) -> Metrics:
        cfg, rows = self.cfg, tree_index(batch, slice(self.cfg.burnin_step, None))  # [T+1, B]
        reward, discount, valid = moves(rows)
        output = after_burn_in(self.actor, batch, cfg.burnin_step)
        with torch.no_grad():
            target_output = self.target(batch)[cfg.burnin_step :]
            best = self.best_actions(output if cfg.learn.double else target_output, rows)
            bootstrap = self.mixed(self.mixer_target, target_output, best, rows)
            target = n_step_return(bootstrap, reward, discount, valid, n=cfg.nstep)
        q = self.mixed(self.mixer, output, rows["action"], rows)[:-1]
        loss = masked_mean(self.errors(q, target), valid)  # equation 6
        return {"loss": loss, "q": masked_mean(q.detach(), valid)} | self.descend(loss)

    def best_actions(self, output: Tensor, rows: Steps) -> Tensor:
        return self.head.forbid(self.head.scores(output), rows["action_mask"]).argmax(-1)

    def mixed(self, mixer: Any, output: Tensor, action: Tensor, rows: Steps) -> Tensor:
        """The team's value of these actions [..., parts]."""
        return mixer(rows, pick(self.head.scores(output), action) * self.present(rows)).squeeze(-1)

    def present(self, rows: Steps) -> Tensor:
        """[..., parts] whether the agent that takes each part of the joint action is in the episode."""
        present, team = rows["obs"]["present"], self.spec.team
        if team is None or team.is_stacked:
            return present
        return present.index_select(-1, constant_like(present, team.owners[0]))

    @torch.no_grad()
    def value(self, steps: Steps) -> Tensor:
        output = self.actor(steps)
        return self.mixed(self.mixer, output, self.best_actions(output, steps), steps)
