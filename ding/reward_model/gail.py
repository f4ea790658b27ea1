"""GAIL: Ho and Ermon 2016, https://arxiv.org/abs/1606.03476

A discriminator tells the expert's transitions from the agent's, and the agent is rewarded for fooling it.
With an off-policy learner it is trained on replay, as in Kostrikov et al. 2019.
Departure: its log-odds are held near 0.
"""

from torch import Tensor
from torch.nn import functional

from ding.config import NonNegative
from ding.data import Steps
from ding.reward_model.imitation import Imitation, ImitationConfig


class GAILConfig(ImitationConfig):
    logit_penalty: NonNegative = 0.01
    """This is the weight of a penalty on the discriminator's squared logits. It keeps the discriminator from
    saturating, since a saturated one gives no gradient."""


class GAIL(Imitation):
    Config = GAILConfig

    def log_odds(self, rows: Steps) -> Tensor:
        return self.score(rows)

    def loss(self, rows: Steps) -> Tensor:
        log_odds = self.log_odds(rows)
        expert, agent = log_odds.chunk(2)
        cross_entropy = (functional.softplus(-expert) + functional.softplus(agent)).mean()  # equation 17
        return cross_entropy + self.cfg.logit_penalty * log_odds.square().mean()

    def reward_of(self, log_odds: Tensor) -> Tensor:
        return functional.softplus(log_odds)  # −log D, where D is the chance that the agent made the transition
