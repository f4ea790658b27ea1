"""The config of an algorithm that builds on DQN for discrete actions, and on SAC for continuous ones."""

from ding.config import CollectConfig, Count, Positive
from ding.config.usage import Usage, idle_if
from ding.policy.continuous.sac import SACLearn
from ding.policy.value_based.dqn import DQNConfig, DQNLearn


class DQNOrSACLearn(SACLearn, DQNLearn):
    update_per_collect: Count = 1
    """The policy makes this many updates for every `collect.n_sample` env steps."""
    grad_norm: Positive | None = None
    """A gradient with a larger norm is scaled down to this norm. With None, gradients are not clipped."""
    target_update_freq: Count = 1
    """With discrete actions, the target network is updated each time the policy has made this many updates."""

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        return (SACLearn if usage.continuous else DQNLearn).idle_keys(self, usage)


class DQNOrSACConfig(DQNConfig):
    learn: DQNOrSACLearn = DQNOrSACLearn()
    collect: CollectConfig = CollectConfig(n_sample=1)

    def idle_keys(self, usage: Usage) -> dict[str, str]:
        of_dqn = "learn.double", "learn.target_update_freq", "model.dueling", "other.eps"
        of_sac = "learning_rate_q", "learning_rate_policy", "learning_rate_alpha", "auto_alpha", "target_entropy"
        if usage.continuous:
            return super().idle_keys(usage) | idle_if(
                True, f"with continuous actions, {self.type} builds on SAC", *of_dqn
            )
        reason = f"with discrete actions, {self.type} builds on DQN, whose learning rate is policy.learn.learning_rate"
        return super().idle_keys(usage) | {f"learn.{key}": reason for key in of_sac}
