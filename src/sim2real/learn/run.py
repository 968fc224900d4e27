"""A training run's full configuration, which is saved in its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.files import Strict, read_yaml, validated, write_atomically, yaml_text
from sim2real.core.params import Params, checked
from sim2real.learn.choosing import choose_settings
from sim2real.learn.recipe import ALGORITHMS, Recipe, find_recipe
from sim2real.learn.warm_start import WarmStart, find_warm_start
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import rig_of_file

FILE = "run.yaml"
ADJUSTABLE = {
    *("steps", "minutes", "patience", "threads", "device"),
    *("learning_rate", "entropy", "epochs", "batch"),
}


class Plan(Strict):
    """What run.yaml holds. It is data alone, so it can also be sent to another machine."""

    algo: str
    seed: int = Field(ge=0, lt=2**31)
    recipe: Recipe
    params: Params
    reasons: dict[str, str] = {}  # for the settings and entries of the recipe that nobody stated
    command: str = ""
    rig_folder: str | None = None  # only to remind the user, who must name it again
    task: str | None = None  # the name of the rig's task, if it has one
    start: str | None = None  # the policy that it started from, which is never opened again

    @model_validator(mode="after")
    def _suits_its_algorithm(self) -> Self:
        if fault := unknown_name([self.algo], ALGORITHMS, "algorithm"):
            raise ValueError(fault)
        if self.algo != "sac" and self.recipe.worlds * self.recipe.rollout < 2:
            raise ValueError("worlds × rollout must be at least 2")
        return self


@dataclass(frozen=True)
class TrainingRun:
    """A plan, with the rig that it is for and any policy that it starts from."""

    rig: Rig
    plan: Plan
    warm_start: WarmStart | None = None

    @property
    def params(self) -> Params:
        return self.plan.params

    @property
    def recipe(self) -> Recipe:
        return self.plan.recipe

    @property
    def stated_params(self) -> Params:
        """The params without the derived settings, which other params would change."""
        stated = {k: v for k, v in self.params.settings.items() if k not in self.plan.reasons}
        return self.params.model_copy(update={"settings": stated})

    @property
    def choices(self) -> dict[str, dict[str, Any]]:
        """The `value` and `reason` of each setting that was derived from the params."""
        values = self.params.settings | self.recipe.model_dump()
        return {k: {"value": values[k], "reason": why} for k, why in self.plan.reasons.items()}

    def curriculum_progress(self, done: float) -> float:
        """A run that starts from a policy skips the curriculum."""
        return 1.0 if self.plan.start else done

    def resumed(self, overrides: Sequence[str], command: str) -> "TrainingRun":
        """The same run, with `overrides` of the recipe's adjustable names."""
        changes = _by_name(overrides)
        if fixed := changes.keys() - ADJUSTABLE:
            raise UserError(
                f"--resume cannot change {min(fixed)}; only {', '.join(sorted(ADJUSTABLE))}"
            )
        recipe = validated(Recipe, self.recipe.model_dump() | changes, "training")
        update = {"recipe": recipe, "command": f"{self.plan.command}; {command}"}
        return replace(self, plan=self.plan.model_copy(update=update))

    def save(self, folder: Path) -> None:
        content = self.plan.model_dump(mode="json", exclude_none=True)
        write_atomically(folder / FILE, yaml_text(content))


def plan_run(
    rig: Rig,
    params: Path | Params | None = None,
    algo: str | None = None,
    seed: int = 0,
    overrides: Sequence[str] = (),
    command: str = "",
    recipe_name: str | None = None,
    start_from: str | WarmStart | None = None,
) -> TrainingRun:
    """Work out a run's whole configuration.

    Args:
        params: The robot's, or their file. By default, those that come with the rig.
        algo: `ppo`, `lstm` or `sac`. By default, that of the recipe or of `start_from`.
        overrides: Each is `name=value`, for the recipe, a setting or a parameter.
        command: What the user typed, for the record.
        recipe_name: One of the rig's `recipes`.
        start_from: A policy to carry on from, or to learn from.
    """
    if not rig.rewards:
        raise UserError(f"the {rig.name} has nothing to learn: give it `tasks`, or `rewards`")
    loaded = params if isinstance(params, Params) else rig.params(params)
    start = find_warm_start(rig, start_from, loaded) if isinstance(start_from, str) else start_from
    if start and not (algo or recipe_name):
        algo = start.algo
    algo, usual = find_recipe(rig, recipe_name, algo)
    if start:
        usual |= _recipe(usual).for_fine_tuning() | start.inherited(algo, usual)
    # The user's params file has the last word on a setting, but an LSTM has no use for a stack.
    kept = loaded.settings.keys() - ({"frames"} if algo == "lstm" else set())
    usual = {name: value for name, value in usual.items() if name not in kept}

    given = _by_name(overrides)
    if fault := unknown_name([*usual, *given], [*Recipe.model_fields, *rig.adjustable_names()]):
        raise UserError(fault)
    texts = [*(f"{name}={value}" for name, value in usual.items()), *overrides]
    loaded = loaded.overriding(t for t in texts if t.partition("=")[0] not in Recipe.model_fields)
    choices = choose_settings(rig, loaded, _recipe(usual | given).model_dump(exclude_unset=True))
    settings = {k: v for k, v in choices.values.items() if k not in Recipe.model_fields}
    loaded = loaded.model_copy(update={"settings": settings})
    rig.settings(loaded)  # refuses what does not go together
    content = {
        "algo": algo,
        "seed": seed,
        "params": loaded,
        "recipe": _recipe(choices.values),
        "reasons": choices.reasons,
        "command": command,
        "rig_folder": folder_of(rig),
        "task": rig.task or None,
        "start": start.name if start else None,
    }
    return TrainingRun(rig, validated(Plan, content, "training"), start)


def _by_name(overrides: Sequence[str]) -> dict[str, str]:
    """A user who gives the run's length gets all of it."""
    changes = dict(override.partition("=")[::2] for override in overrides)
    return {"patience": "0", **changes} if changes.keys() & {"steps", "minutes"} else changes


def _recipe(changes: Mapping[str, Any]) -> Recipe:
    own = {name: value for name, value in changes.items() if name in Recipe.model_fields}
    return validated(Recipe, own, "training")


def load_run(folder: Path, given: Rig | None = None) -> TrainingRun:
    """The run in `folder`. If its rig is not installed, the user must have `given` it."""
    path = folder / FILE
    plan = validated(Plan, read_yaml(path), path)
    if plan.rig_folder and not (given and folder_of(given)):
        raise UserError(
            f"{folder} was trained with the rig in {plan.rig_folder}; name that folder as the rig"
        )
    rig = rig_of_file(plan.params.rig, path, given)
    if (plan.task or "") != rig.task:
        address = plan.rig_folder or rig.name
        raise UserError(f"{folder} was trained on another task; name the rig as {address}")
    params = checked(plan.params.model_dump(), rig.reference, path)
    return TrainingRun(rig, plan.model_copy(update={"params": params}))


def folder_of(rig: Rig) -> str | None:
    """The folder that the user named, unless the rig is shipped or installed."""
    return rig.address if rig.address not in ("", rig.name) else None
