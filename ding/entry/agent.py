"""A trained policy, for use one observation at a time."""

import warnings
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from ding.build.stored import require_registered, stored_config, stored_policy
from ding.config.files import ConfigSource, RawConfig
from ding.config.resolve import resolve
from ding.data.steps import Steps, to_torch
from ding.entry.table_rows import TableRows
from ding.envs import EnvSpec
from ding.envs.limits import LARGEST_VALUE, beyond_limit, float_fields
from ding.envs.managers.manager import ALL
from ding.envs.observations import has_mask
from ding.envs.pettingzoo_adapter import TeamEnv
from ding.envs.schedules import apply_setting, settings_at, with_final_settings
from ding.envs.source import make_source
from ding.envs.turns import TurnEnv
from ding.model.privileged import actor_spec
from ding.model.sequence_network import SequenceNetwork
from ding.policy import Policy
from ding.policy.actor import Actor
from ding.rl_utils.rewards import reward_shaper
from ding.run.checkpoint import find_checkpoint, open_checkpoint
from ding.utils.errors import InputError
from ding.utils.tree import tree_map


class Agent:
    """A trained policy that acts on one observation at a time. Get one from `ding.load` or `Trainer.agent`.

    It takes the env's own observations, with no batch axis, and returns actions of the env's action space. For a team,
    both are dicts by agent name. An agent that learned from a table also takes a table row, as a dict by column name or
    as a list in the order of `columns`, and returns the action's label if the table had labels.

    Args:
        policy: The trained policy.
        config: The run's config, as plain data.
        folder: The folder in which the config's relative paths are looked up.
        seed: The seed for sampled actions.
    """

    def __init__(self, policy: Policy, config: RawConfig, folder: Path | None = None, seed: int = 0) -> None:
        self.policy, self._config, self._folder = policy, config, folder
        env = config["env"]
        self.shape_reward = reward_shaper(env["reward_clip"], env["reward_scale"])
        self._actor = Actor(policy, 1, seed, self.shape_reward)
        self._acting_spec = actor_spec(policy.spec, policy.cfg.model.critic_only_keys)
        self._actors: dict[Any, Actor] = {None: self._actor}  # by seat, each with its own memory
        self._started: set[Any] = set()  # the seats that have acted in this episode

    @property
    def observation_space(self) -> gymnasium.Space:
        """The space of the observations that `act` takes: the env's space, without any `critic_only_keys`."""
        return self._acting_spec.observation_space

    @property
    def action_space(self) -> gymnasium.Space:
        """The space of the actions that `act` returns, which is the env's action space."""
        return self.policy.spec.action_space

    @property
    def columns(self) -> list[str] | None:
        """The names of the columns that `act` reads, in order, or None if the agent did not learn from a table."""
        spec = self._acting_spec
        return TableRows(spec, spec.table).columns if spec.table else None

    def reset(self) -> None:
        """Starts a new episode, which clears the policy's state, such as its memory. Call it after each env reset."""
        self._started.clear()

    def act(
        self, obs: Any, deterministic: bool = True, *, reward: float | None = None, info: Any = None, seat: Any = None
    ) -> Any:
        """Chooses an action for one observation, and advances the policy's memory if it has one.

        Args:
            obs: One observation, as the env gives it.
            deterministic: If true, it takes the best action. If false, it samples one.
            reward: The reward that came with `obs`. A memory that was trained on the previous reward needs it, and so
                does a Decision Transformer.
            info: The info dict that came with `obs`. It is needed if it holds the `action_mask`.
            seat: In a turn-based game, the name of the player who is to move. Each seat has its own memory, but the
                seats of `env.team` share one, as they did in training.

        Returns:
            One action, which can be passed to the env's `step`.
        """
        seat, spec = self._memory_of(seat), self.policy.spec
        holds_mask = has_mask(spec.observation_space) or (spec.table and spec.table.mask_columns)
        if info is None and spec.masked and spec.team is None and not holds_mask:
            warnings.warn('this agent was trained with action masks; pass info={"action_mask": ...}', stacklevel=2)
        seen, actor = self._see(self._acting_spec, obs, reward, info, seat=seat), self._actor_of(seat)
        decision = actor.decide(seen, ALL, "best" if deterministic else "sample", self.policy.clock.env_step)
        self._started.add(seat)
        if (table := (spec := self._acting_spec).table) is not None and table.labels:
            rows = TableRows(spec, table)
            if spec.guessed or rows.cells_of(obs) is not None:  # an env's own observation gets an action for that env
                return rows.answer(spec.action.record(decision["action"]))
        action, team = self.policy.spec.action.to_each_env(decision["action"])[0], self.policy.spec.team
        return action if team is None else team.split(action, team.members_in(obs))

    def value(
        self, obs: Any, *, reward: float | None = None, info: Any = None, state: Any = None, seat: Any = None
    ) -> float:
        """Estimates the value of one observation. It does not advance the policy's memory.

        Args:
            obs: One observation. It must include any `critic_only_keys`.
            reward, info, seat: As in `act`.
            state: The env's global state, from `env.state()`. A team needs it if the env has one.

        Returns:
            The expected discounted return, in the units of the rewards after clipping and scaling.
        """
        seat = self._memory_of(seat)
        if seat in self._started and isinstance(getattr(self.policy, "critic", None), SequenceNetwork):
            raise InputError(
                f"this {self.policy.cfg.type} critic has a memory of its own, which acting doesn't keep up to date, "
                "so it can give a value only for an episode's first observation"
            )
        if (team := self.policy.spec.team) is not None and team.state_space is not None and state is None:
            raise InputError("this team's value depends on the env's global state; pass state=env.state()")
        recurrent = {"state": self._actor_of(seat).recurrent_state} if self._actor.recurrent else {}
        steps = tree_map(
            lambda leaf: leaf[None], self._see(self.policy.spec, obs, reward, info, state, seat) | recurrent
        )
        return self.policy.value(to_torch(steps, self.policy.device)).item()

    def make_env(self, task: int = 0) -> gymnasium.Env:
        """Returns a new env like the one that the agent was trained in, with its wrappers.

        The attributes that `env.schedules` sets have their final values. For a multi-task run, `task` is the index of
        the task to make.
        """
        require_registered(self._config, self._folder, "env")
        source = make_source(resolve(self._config, self._folder).env.model_copy(update={"rivals": {}}))
        env = source.make(task)
        for name, value in settings_at(with_final_settings(source.cfg), 0).items():
            apply_setting(env, name, value)
        return env.unwrapped.env if isinstance(env.unwrapped, TeamEnv | TurnEnv) else env

    def _memory_of(self, seat: Any) -> Any:
        return None if any(fnmatchcase(str(seat), name) for name in self._config["env"].get("team") or ()) else seat

    def _actor_of(self, seat: Any) -> Actor:
        if seat not in self._actors:
            self._actors[seat] = Actor(self.policy, 1, 0, self.shape_reward)
            self._actors[seat].rng = self._actor.rng
        return self._actors[seat]

    def _see(
        self, spec: EnvSpec, obs: Any, reward: float | None, info: Any, state: Any = None, seat: Any = None
    ) -> Steps:
        model, first = self.policy.cfg.model, seat not in self._started
        if (team := spec.team) is not None:
            own = {agent: obs[agent] for agent in team.members_in(obs)} if isinstance(obs, Mapping) else {}
            if not own:
                raise InputError(
                    "a team takes a dict of observations, "
                    f"with a key for each active agent among {', '.join(team.names)}"
                )
            obs, info, reward = team.join(own, info or {}, state), None, None
        if reward is None and not first and self._actor.recurrent and getattr(model, "lstm_feedback", False):
            warnings.warn("this agent's memory was trained on the last reward; pass it as reward=...", stacklevel=3)
        if reward is None and not first and self.policy.reads_returns:
            warnings.warn(
                "this agent subtracts each reward from its target return; pass it as reward=...", stacklevel=3
            )
        row = spec.blank_row(1)
        if spec.table and (cells := (table := TableRows(spec, spec.table)).cells_of(obs)) is not None:
            table.write(row, cells, info or {})
        else:
            spec.write(row, 0, obs, info or {})
        row["first"][0], row["reward"][0] = first, np.nan_to_num(reward or 0)
        if broken := beyond_limit(float_fields(row)):
            raise InputError(f"{broken[0]} holds a NaN or an infinity, or a value beyond ±{LARGEST_VALUE:g}")
        return self._actor_of(seat).see(row, ALL)


def load(path: str | Path, config: ConfigSource | None = None, *, device: str = "cpu", seed: int = 0) -> Agent:
    """Loads a trained agent. This needs no env, and runs no code that the checkpoint names.

    Args:
        path: A checkpoint file, or a run directory, whose best checkpoint is then used.
        config: If the run used your own code, name that code again here, as a file or a dict. Give the run's whole
            config, or only its `env`, `import_names` or `policy.model`.
        device: The torch device that the agent runs on.
        seed: The seed for sampled actions.

    Returns:
        The Agent.
    """
    checkpoint = open_checkpoint(find_checkpoint(path))
    raw, folder = stored_config(checkpoint, config)
    return Agent(stored_policy(checkpoint, raw, folder, device, seed), raw, folder, seed)
