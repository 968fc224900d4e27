"""How good a trained policy is, and what to try if it is poor."""

from typing import Any

from sim2real.control.policy import Policy
from sim2real.learn.advice import USUAL_EPISODES, Trial, longer
from sim2real.learn.run import TrainingRun
from sim2real.rig.scenario import Scenario
from sim2real.sim.evaluation import Evaluation, summarise
from sim2real.sim.workers import count_cores


def trial_of(run: TrainingRun, policy: Policy) -> Trial:
    """Episodes as `eval` plays them, on the rig's first course if it has any."""
    threads = min(count_cores(run.recipe.threads), 2)  # so few worlds gain nothing from more
    scenario = Scenario(course=run.rig.courses.default, threads=threads)
    return Trial(run.rig, policy, run.params, USUAL_EPISODES, scenario)


def judge(run: TrainingRun, trial: Trial, steps: int, levelled_off: bool) -> dict[str, Any]:
    """The verdict on a policy's `trial_of`, and advice if it is poor."""
    rig, course = run.rig, run.rig.courses.default
    evaluation = Evaluation(rig, {course: summarise(rig, trial.scores)})
    good, verdict, *_ = evaluation.verdict()
    if len(rig.courses.names) > 1:
        verdict += f" That is on {course}; `sim2real eval` scores every {rig.courses.word}."
    advice = [*_about_training(run, steps, levelled_off), *trial.about_the_ranges()]
    return {
        "good": good,
        "verdict": verdict if good else " ".join([verdict, *trial.about_failures()]),
        "scores": evaluation.means(),
        "commonest_failure": trial.commonest_failure()[0],
        "advice": [] if good else advice,
    }


def _about_training(run: TrainingRun, steps: int, levelled_off: bool) -> list[str]:
    if levelled_off:
        advice = [
            "It had stopped improving, so try another `--seed`, wider layers with "
            "`--set layers=256,128`, or a longer history with `--set frames=N`. curves.csv shows "
            "what each term of the reward earned."
        ]
    else:
        advice = [f"Train for longer, with `--resume --steps {longer(steps)}`."]
    if not run.plan.start and run.rig.default_policy.exists():
        advice.append("Start from the policy that comes with the rig, with `--from shipped`.")
    return advice
