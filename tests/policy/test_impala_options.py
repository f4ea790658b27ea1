"""IMPALA's options that are not in its paper."""

import pytest
import torch

from ding.rl_utils.losses import root_mean_square
from tests.helpers import metrics
from tests.toys import Constant


@pytest.fixture
def policy_loss(train):
    """Of the first update, where every step pays the same reward and the critic has not learned it yet."""

    def first_update(reward_scale=100, **learn):
        keys = {"max_train_iter": 1, "env.reward_scale": reward_scale, "policy.learn": learn}
        return metrics(train(Constant, "impala", 5000, keys | {"env.kwargs.length": 10_000}))[-1]["learn/policy_loss"]

    return first_update


def test_scaled_advantages_make_the_policy_loss_independent_of_the_rewards_size(policy_loss):
    assert policy_loss(1000) == pytest.approx(10 * policy_loss(100), rel=0.02)
    assert policy_loss(1000, adv_norm=True) == pytest.approx(policy_loss(100, adv_norm=True), rel=0.02)


def test_upgo_adds_its_weight_times_the_advantage_if_every_step_goes_better_than_expected(policy_loss):
    assert policy_loss(lambda_=1, upgo_weight=0.5) == pytest.approx(1.5 * policy_loss(lambda_=1), rel=1e-3)


def test_the_scale_of_the_advantages_leaves_out_the_rows_that_end_an_episode():
    assert root_mean_square(torch.tensor([1.0, -7, 100]), torch.tensor([1.0, 1, 0])) == 5
