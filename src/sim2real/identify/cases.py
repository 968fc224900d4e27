"""A cases file: real runs, the policy that drove each, and perhaps how each turned out."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, RootModel

from sim2real.control.loading import SHIPPED, load_policy, named_policies
from sim2real.control.policy import Policy, hand_written_names
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.files import read_yaml, validated
from sim2real.core.params import Params
from sim2real.data.bags.origin import own_params
from sim2real.data.bags.recording import Recording
from sim2real.identify.fitting import fitting_of
from sim2real.identify.provenance import find_driver
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario


class Case(BaseModel):
    """One real run. If its bag does not name its course, the rig's word for one is a key too.

    Its paths start from the `folder` of its file.
    """

    # A bag may be named 1.
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow", allow_inf_nan=False)

    bag: str  # or a log
    policy: str = SHIPPED
    real: float | None = None  # the main score as you saw it; it overrules the bag

    def driver(self, folder: Path, recording: Recording, params: Params) -> Policy:
        """Its policy, which is refused if the recording shows that another drove."""
        policies = self._policies(folder, recording, params)
        return find_driver(recording, policies, _driven_with(recording) or params, self.policy)

    def conditions(
        self, folder: Path, recording: Recording, params: Params, needs_score: bool = True
    ) -> tuple[Params, Scenario, float | None]:
        """The params and the scenario that match the run, and its real score."""
        rig = recording.rig
        course, word = self._course(rig), rig.courses.word
        if course and (folder / course).is_file():
            course = str(folder / course)
        params, scenario, shown = fitting_of(rig).as_recorded(recording, params, course)
        real, needed = shown if self.real is None else self.real, []
        if real is None and needs_score:
            needed.append(f"`real:` with its score for `{rig.main_score}` (1 for yes, 0 for no)")
        if rig.courses.names and not scenario.course:
            needed.append(f"`{word}:` with a {word} file or one of {', '.join(rig.courses.names)}")
        if needed:
            raise UserError(
                f"{self.bag} does not record enough; add to its case {', and '.join(needed)}"
            )
        return params, replace(scenario, driven_with=_driven_with(recording)), real

    def _course(self, rig: Rig) -> str | None:
        words = [rig.courses.word] if rig.courses.names else []
        others = self.model_extra or {}
        if fault := unknown_name(others, [*Case.model_fields, *words], "key"):
            raise UserError(f"the case of {self.bag}, a {rig.name}, has an {fault}")
        return None if (course := others.get(rig.courses.word)) is None else str(course)

    def _policies(self, folder: Path, recording: Recording, params: Params) -> Iterator[Policy]:
        """Those that the case may mean. A shipped one may be that of an earlier release."""
        rig, path = recording.rig, folder / self.policy
        is_in_a_clone = Path(self.policy).parts[-3:] == ("config", rig.name, "policy.onnx")
        if self.policy == SHIPPED or is_in_a_clone:
            yield load_policy(rig, path if is_in_a_clone and path.exists() else SHIPPED, params)
            for earlier in sorted(rig.folder.glob("earlier/policy-*.onnx")):
                yield load_policy(rig, earlier, params)
        elif self.policy in named_policies(rig):
            yield load_policy(rig, self.policy, params)
            for earlier in sorted(rig.folder.glob(f"earlier/{self.policy}-*.onnx")):
                yield load_policy(rig, earlier, params)
        elif self.policy not in hand_written_names(rig):
            yield load_policy(rig, path, params)
        else:  # the rig's own are made from params, and it was the run's own that drove
            settings = recording.details("policy").get("settings", params.settings)
            driven_by = (own_params(recording) or params).model_copy(update={"settings": settings})
            yield load_policy(rig, self.policy, driven_by)


def _driven_with(recording: Recording) -> Params | None:
    """A controller's calibration and feed-forward came from its params, however wrong they were."""
    is_known = recording.details("params") and not recording.student_id
    return own_params(recording) if is_known else None


class Cases(RootModel[list[Case]]):
    root: list[Case] = Field(min_length=1, max_length=1000)


def read_cases(path: Path) -> list[Case]:
    return validated(Cases, read_yaml(path), path).root


def is_cases_file(path: Path) -> bool:
    """Whether an input of `fit` lists cases. The only log in YAML is that of `ros2 topic echo`."""
    if path.suffix.lower() not in (".yaml", ".yml", ".json") or not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4096)
    has_key = re.search(rb"""\bbag["']?\s*:""", start) is not None
    return has_key or (path.suffix.lower() != ".json" and b"stamp" not in start)
