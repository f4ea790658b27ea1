"""Evaluation can wait for an env step, or for a training return."""

from ding.config.schema import EvaluatorConfig
from ding.utils.clock import Clock
from ding.worker.evaluation_schedule import EvaluationSchedule
from tests.helpers import metrics, untimed
from tests.toys import Match

KEYS = {
    "log_env_steps": 160,
    "env.n_evaluator_episode": 5,
    "policy.collect.n_sample": 16,
    "policy.learn.learning_rate": 0.003,
    "policy.eval.evaluator": {"eval_freq": None, "eval_env_steps": 160},
}


def evaluated_at(run):
    return [line["env_step"] for line in metrics(run) if "eval/return_mean" in line]


def test_evaluation_starts_at_start_env_step(train):
    run = train(Match, "a2c", 800, KEYS | {"policy.eval.evaluator.start_env_step": 480})
    assert evaluated_at(run) == [480, 640, 800]


def test_evaluation_starts_once_training_has_reached_start_return_also_after_a_resume(train):
    keys = KEYS | {"policy.eval.evaluator.start_return": 0.9}
    run = train(Match, "a2c", 1600, keys)
    reached = next(line["env_step"] for line in metrics(run) if line.get("collect/return_mean", 0) >= 0.9)
    assert 160 < reached < evaluated_at(run)[0] <= reached + 16 < 1400
    for steps in (160, reached, 1600):
        resumed = train(Match, "a2c", steps, keys, name="resumed", resume=True)
    assert untimed(resumed) == untimed(run)


def test_a_run_that_never_reaches_start_return_is_evaluated_at_its_end(train):
    assert evaluated_at(train(Match, "a2c", 480, KEYS | {"policy.eval.evaluator.start_return": 2})) == [480]


def test_one_lucky_episode_does_not_reach_start_return():
    clock = Clock()
    clock.env_step = 10**6
    schedule = EvaluationSchedule("", EvaluatorConfig(start_return=5), None, clock, 0, None)
    due = []
    for episodes, mean in (1, 20), (9, 0), (1, 20), (4, 8), (5, 8):
        schedule.watch({"collect/episodes": episodes, "collect/return_mean": mean})
        due.append(schedule.due(closing=False))
    assert due == [False, False, False, False, True]
