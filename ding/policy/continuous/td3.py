"""TD3: Fujimoto et al. 2018, https://arxiv.org/abs/1802.09477

DDPG with two critics, of which the target takes the lower; noise on the target's action; and a delayed actor.
Departure: the two critics share their convolutions, or your own encoder.
"""

from typing import ClassVar

from torch import Tensor

from ding.config import Count, Fraction, NonNegative, NonNegativeSchedule, constant
from ding.data import Steps
from ding.policy.continuous.ddpg import DDPG, DDPGConfig, DDPGLearn


class TD3Learn(DDPGLearn):
    """The keys of `policy.learn` for TD3. Subclass it to add keys of your own."""

    actor_update_freq: Count = 2
    """The critics make this many updates for each update of the actor. This is the policy delay d of the paper."""
    target_theta: Fraction = 0.02
    """After each actor update, the target networks move this fraction τ of the way to the online networks."""
    noise_sigma: NonNegativeSchedule = constant(0.2)
    """This is the standard deviation σ of the smoothing noise on the target policy's action, with actions scaled to
    [-1, 1]."""
    noise_clip: NonNegative = 0.5
    """The smoothing noise on the target policy's action is clipped to ± this value (c in the paper)."""


class TD3Config(DDPGConfig):
    """The keys of `policy` for TD3. Subclass it to give your own policy more keys, or other defaults."""

    learn: TD3Learn = TD3Learn()


class TD3(DDPG):
    """TD3 for bounded continuous actions. To add a loss, subclass it and extend `critic_losses` or `actor_losses`.

    Its constructor is that of Policy, with a TD3Config.
    """

    Config: ClassVar[type[TD3Config]] = TD3Config
    cfg: TD3Config
    critics = 2

    def target_action(self, rows: Steps) -> Tensor:
        cfg, action = self.cfg.learn, super().target_action(rows)
        noise = (self.now(cfg.noise_sigma) * self.noise(action.shape)).clamp_(-cfg.noise_clip, cfg.noise_clip)
        return (action + noise).clamp_(-1, 1)
