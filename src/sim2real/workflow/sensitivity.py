"""`sim2real.sensitivity`."""

from dataclasses import dataclass
from typing import Any

from sim2real.control.loading import SHIPPED
from sim2real.core.errors import UserError
from sim2real.core.figures import Figure, check_picture_suffix, save_figures
from sim2real.core.params import Params
from sim2real.core.sheets import Sheet
from sim2real.rig.registry import find_rig
from sim2real.rig.scenario import Scenario
from sim2real.sim import evaluation
from sim2real.ui.console import progress
from sim2real.workflow import arguments
from sim2real.workflow.arguments import Overrides, ParamsLike, PathLike, Paths, RigLike, public
from sim2real.workflow.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class SensitivityResult(Result):
    """A policy's scores as one parameter changes.

    Attributes:
        points: For each value tried, that value and each score, by name.
        episodes: How many were run at each value.
    """

    points: list[dict[str, float]]
    episodes: int
    _figure: Figure

    def as_json(self) -> dict[str, Any]:
        return {"points": self.points, "episodes": self.episodes}

    def summary(self) -> list[Sheet | str]:
        names = list({name: None for point in self.points for name in point})  # some lack a score
        rows = [list(map(point.get, names)) for point in self.points]
        return [Sheet(self._figure.title, names, rows)]

    def figures(self) -> list[Figure]:
        return [self._figure]


@public()
def sensitivity(
    rig: RigLike,
    policy: PathLike = SHIPPED,
    *,
    vary: Overrides,
    params: ParamsLike = None,
    episodes: int = 100,
    courses: Paths | None = None,
    overrides: Overrides = (),
    seed: int = 0,
    plot: PathLike | None = None,
    force: bool = False,
    quiet: bool = False,
) -> SensitivityResult:
    """Score a policy at evenly spaced values of one parameter, with the rest randomised.

    Args:
        rig: A `Rig`, the name of one, or its folder.
        policy: As `evaluate` takes it.
        vary: The parameter and the range to cover, as in `{"delay": (0, 0.4)}`.
        params: `Params` or a file. By default, those that the policy was trained on.
        episodes: How many to run at each value, on each course.
        courses: One or several, each a name or a file. By default, the rig's first.
        overrides: Values or ranges in place of those in `params`.
        seed: Of the randomisation. The same seed gives the same episodes.
        plot: A .png, .svg or .pdf file to write.
        force: Whether to replace `plot` if it exists.
        quiet: Whether to hide progress. Warnings are still given.

    Returns:
        The scores at each value, as `.points`.
    """
    episodes = arguments.whole_number(episodes, "episodes", 1, arguments.MOST_EPISODES)
    scenario = Scenario(seed=arguments.whole_number(seed, "seed", 0, arguments.LARGEST_SEED))
    if path := arguments.output(plot, "plot", force):
        check_picture_suffix(path)
    rig = find_rig(rig)
    if len(varied := arguments.override_texts(rig, vary)) != 1:
        raise UserError(f"vary takes one parameter, not {len(varied)}")
    chosen = arguments.chosen_courses(rig, courses) or rig.courses.names[:1]
    [loaded_policy], loaded = arguments.policies_and_params(rig, [policy], params, overrides)

    def score(fixed: Params, advance: evaluation.Progress) -> evaluation.Evaluation:
        return evaluation.evaluate(rig, loaded_policy, fixed, episodes, scenario, chosen, advance)

    with progress("evaluating", 1, quiet) as update:
        points, figure = evaluation.vary(rig, loaded, varied[0], score, update)
    if path:
        save_figures(path, [figure])
    return SensitivityResult(points, episodes, figure)
