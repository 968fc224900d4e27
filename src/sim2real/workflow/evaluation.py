"""`sim2real.evaluate`."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from sim2real.control.loading import SHIPPED
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError, notify
from sim2real.core.figures import Figure
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet, parameter_sheet, with_interval, with_unit
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario
from sim2real.rig.terms import Score
from sim2real.sim.evaluation import MOST_WORLDS, Evaluation, on_each_course
from sim2real.sim.statistics import Statistic
from sim2real.sim.verdict import Verdict, aim
from sim2real.ui.console import progress
from sim2real.ui.page import Part, write_page
from sim2real.ui.plots import sample_figures
from sim2real.workflow import arguments
from sim2real.workflow.arguments import Overrides, ParamsLike, PathLike, Paths, RigLike, public
from sim2real.workflow.result import Result


@dataclass(repr=False, eq=False)
class EvaluateResult(Result):
    """A policy's scores in the randomised simulator.

    Attributes:
        policy: Its name or path, as it was given.
        episodes: How many were run on each course.
        params: Those that the episodes were drawn from.
        verdict: Whether it is good, in words.
        advice: What to try next, if it is not good.
        others: The results of the policies that it was run `against`.
    """

    policy: str
    episodes: int
    params: Params
    _evaluation: Evaluation
    _draw: Callable[[], list[Figure]] | None
    _difference: Evaluation | None = None
    verdict: str = field(init=False)
    advice: list[str] = field(default_factory=list)
    others: list["EvaluateResult"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.verdict = self._evaluation.verdict().text

    @property
    def good(self) -> bool:
        """Whether every score is within the rig's `good` range, on every course."""
        return self._evaluation.verdict().good

    @property
    def scores(self) -> dict[str, float]:
        """Each of the rig's scores. With several courses, it is the mean over them."""
        return self._evaluation.means()

    @property
    def by_course(self) -> dict[str | None, dict[str, Statistic]]:
        """Each score's `.value` and 95% `.interval`. A rig with no courses has the one key None."""
        return {course: dict(scores) for course, scores in self._evaluation.scores.items()}

    @property
    def difference(self) -> dict[str, float] | None:
        """For one of `others`: its scores minus the first policy's, in the same episodes."""
        return self._difference.means() if self._difference else None

    def as_json(self) -> dict[str, Any]:
        content = self._scores_as_json()
        if self.others:
            policies = []
            for each in self, *self.others:
                difference = each._difference and each._difference.as_json()
                row = {"policy": each.policy, **each._scores_as_json(), "difference": difference}
                policies.append(row)
            content = {"policies": policies}
        return {**content, "episodes": self.episodes, "advice": self.advice}

    def summary(self) -> list[Sheet | str]:
        sheets = []
        for each in self, *self.others:
            title = f"{each._title}: {self.episodes} randomised episodes, with 95% intervals"
            sheets.append(_score_sheet(title, each._evaluation, each._evaluation.verdict()))
        for each in self.others:
            assert each._difference
            title = f"{each._title} minus {self._title}, in the same episodes"
            sheets.append(_score_sheet(title, each._difference))
        verdicts = [f"{each._title}: {each.verdict}" for each in self.others]
        return [*sheets, self._headline, *(f"- {each}" for each in self.advice), *verdicts]

    def figures(self) -> list[Figure]:
        """A few episodes, which are simulated when this is called."""
        if not self._draw:
            raise UserError("episodes in the emulator cannot be drawn")
        return self._draw()

    @property
    def _title(self) -> str:
        return "the shipped policy" if self.policy == SHIPPED else self.policy

    def _scores_as_json(self) -> dict[str, Any]:
        return self._evaluation.as_json() | {"good": self.good, "verdict": self.verdict}

    @property
    def _headline(self) -> str:
        return f"{self._title}: {self.verdict}" if self.others else self.verdict

    def _write_report(self, path: Path) -> None:
        figures = self.figures() if self._draw else []
        parts: list[Part] = [*self.summary(), *figures, parameter_sheet(self.params.described())]
        write_page(path, f"eval {self.params.rig}", self._headline, self.good, parts)


@public()
def evaluate(
    rig: RigLike,
    policy: PathLike = SHIPPED,
    *,
    params: ParamsLike = None,
    episodes: int = 100,
    courses: Paths | None = None,
    against: Paths = (),
    overrides: Overrides = (),
    seed: int = 0,
    report: PathLike | None = None,
    force: bool = False,
    quiet: bool = False,
) -> EvaluateResult:
    """Score a policy in the simulator, randomised over the params' ranges.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        policy: A policy file, a controller's .py file, the name of one of the rig's own, or
            "shipped". A .hex file with a student is run in the emulator.
        params: `Params` or a file. By default, those that the policy was trained on.
        episodes: How many to run on each course.
        courses: One or several, each a name or a file. By default, all of the rig's.
        against: One or several other policies, to run in the same episodes.
        overrides: Values or ranges in place of those in `params`, as in `{"delay": (0.1, 0.2)}`.
        seed: Of the randomisation. The same seed gives the same episodes.
        report: An HTML page to write.
        force: Whether to replace `report` if it exists.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        Its `.scores` as plain numbers, their intervals `.by_course`, and whether it is `.good`.
    """
    from sim2real.learn.advice import Trial
    from sim2real.learn.comparison import compare

    episodes = arguments.whole_number(episodes, "episodes", 1, arguments.MOST_EPISODES)
    scenario = Scenario(seed=arguments.whole_number(seed, "seed", 0, arguments.LARGEST_SEED))
    names = [arguments.policy_name(each) for each in (policy, *arguments.one_or_many(against))]
    report = arguments.output(report, "report", force)
    has_names = not (isinstance(rig, Rig) or isinstance(params, Params))  # to put in a command
    rig = find_rig(rig)
    chosen = arguments.chosen_courses(rig, courses) or list(rig.courses.names)
    changes = arguments.override_texts(rig, overrides)
    if any(name.endswith(".hex") for name in names):
        if len(names) > 1:
            raise UserError("a .hex file is scored alone, and not against other policies")
        firmware = Path(names[0])
        result = _emulated(rig, firmware, params, changes, episodes, scenario, chosen, quiet)
    else:
        policies, loaded = arguments.policies_and_params(rig, names, params, changes)
        with progress("evaluating", 1, quiet) as update:
            found, differences = compare(rig, policies, loaded, episodes, scenario, chosen, update)
        on_worst = replace(scenario, course=found[0].verdict().worst)
        draws = [partial(sample_figures, rig, each, loaded, on_worst, chosen) for each in policies]
        gaps = [None, *differences]
        result, *others = (
            EvaluateResult(name, episodes, loaded, each, draw, gap)
            for name, each, draw, gap in zip(names, found, draws, gaps, strict=True)
        )
        result.others = others
        if not result.good:
            trial = Trial(rig, policies[0], loaded, min(episodes, MOST_WORLDS), on_worst)
            result.verdict = " ".join([result.verdict, *trial.about_failures()])
            commands = rig, names[0], policies[0], params, changes, on_worst.course
            steps = _next_commands(*commands) if has_names else NEXT_CALLS
            result.advice = [*steps, *trial.about_the_ranges()]
    if report:
        result._write_report(report)
    return result


NEXT_CALLS = [
    "Train a better policy with `sim2real.train`: `start=` adapts this one to other params, and "
    "`resume=True` with more `steps=` continues its run.",
    "See some episodes with this result's `.plot()`.",
]


def _next_commands(
    rig: Rig, name: str, policy: Policy, params: ParamsLike, changes: list[str], course: str | None
) -> list[str]:
    """Commands that train a better policy, and that show this one."""
    from sim2real.learn.advice import longer
    from sim2real.learn.run import FILE, load_run

    def command(word: str, *more: object) -> str:
        return f"`{shlex.join(['sim2real', word, rig.address or rig.name, *map(str, more)])}`"

    folder, given = Path(name).parent, ["--params", params] if params else []
    flags = [*given, *(f"--set={each}" for each in changes)]
    words: list[object]
    if policy.trained_on and flags:
        why, words = "Adapt it to these params", ["--from", name, *flags, "--out", "adapted"]
    elif policy.trained_on and Path(name).is_file() and (folder / FILE).is_file():
        steps = longer(load_run(folder, rig).recipe.steps)
        why, words = "Train it for longer", ["--out", folder, "--resume", "--steps", steps]
    else:
        why = "Train a new policy" + ("" if params else ", adding `--params` if you have a fit")
        words = [*flags, "--out", "retrained"]
    on_course = ["--course", course] if course else []
    watch = command("render", "--policy", name, *given, *on_course, "--out", "episode.mp4")
    return [f"{why}: {command('train', *words)}", f"Watch an episode: {watch}"]


def _emulated(
    rig: Rig,
    path: Path,
    params: ParamsLike,
    changes: list[str],
    episodes: int,
    scenario: Scenario,
    courses: Sequence[str],
    quiet: bool,
) -> EvaluateResult:
    from sim2real.deploy.avr.image import read_image
    from sim2real.deploy.students.finding import student_with_id
    from sim2real.deploy.students.lockstep import run_episodes

    image, loaded = read_image(path, rig.name), rig.params(params, changes)
    if loaded.settings != rig.params(params).settings:
        raise UserError("a binary fixes its own settings; --set can change only parameters")
    if not params and (student := student_with_id(rig, image.student, path)):
        loaded = student.trained_on.overriding(changes)
    elif not params:
        notify(f"{path} has no student file beside it, so it is scored on the rig's own params")
    loaded = loaded.model_copy(update={"settings": {}})
    with progress("emulating", 1, quiet) as update:
        play = partial(run_episodes, rig, image, loaded, episodes)
        found = on_each_course(rig, play, scenario, courses, update)
    return EvaluateResult(f"{path}, emulated", episodes, loaded, found, None)


def _score_sheet(title: str, result: Evaluation, verdict: Verdict | None = None) -> Sheet:
    """A row for each course, or for each score if the rig has no courses."""
    cells = {
        course: {name: with_interval(each.as_json(name), name) for name, each in scores.items()}
        for course, scores in result.scores.items()
    }
    declared, names = result.rig.scores, list(result.means())
    if None in cells:
        header = ["score", "value", "unit"]
        units = {n: _unit(declared[n], result.scores[None][n].runs) for n in names}
        rows = [[name, cells[None][name], units[name]] for name in names]
        subjects: list[tuple[str | None, list[str]]] = [(None, [name]) for name in names]
    else:
        header = [result.rig.courses.word, *(with_unit(n, declared[n].unit) for n in names)]
        rows = [[str(course), *(row.get(n, "–") for n in names)] for course, row in cells.items()]
        subjects = [(course, list(declared)) for course in cells]
    if not verdict or not any(score.good for score in declared.values()):
        return Sheet(title, header, rows)
    marked = []
    for index, (course, judged) in enumerate(subjects):
        if aims := [
            f"{n} must be {aim(declared[n])}" for n in verdict.faults[course] if n in judged
        ]:
            marked.append(index)
            rows[index].append(f"poor: {'; '.join(aims)}")
        else:
            rows[index].append("good" if any(declared[n].good for n in judged) else "")
    return Sheet(title, [*header, "verdict"], rows, marked)


def _unit(score: Score, runs: int | None) -> str:
    if score.during == "share":
        return "share of the time"
    return "share of runs" if runs else score.unit
