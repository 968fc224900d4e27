"""Each graph, described once for its launch file and for `sim2real run`."""

from collections.abc import Mapping

from sim2real.core.errors import UserError, unknown_name
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.graph.arguments import DRIVEN, KINDS, RUNNING, argument_help_for
from sim2real.rig.camera import SIMULATED, Camera
from sim2real.rig.declaration import Rig
from sim2real.rig.mobile import Mobile
from sim2real.rig.registry import find_rig, is_rig, rig_names

NO_POLICY, ON_BOARD = "none", "board"


class Graph:
    """A graph with its arguments, still as text. An empty argument is one that was not given.

    Args:
        name: RIG_KIND, where RIG is a name or a folder; or KIND alone, with `rig` among `given`.
    """

    def __init__(self, name: str, given: Mapping[str, str]) -> None:
        self.name = name
        self.given = {key: value for key, value in given.items() if value != ""}
        named, _, self.kind = name.rpartition("_")
        if self.kind not in KINDS or (named and not is_rig(named) and "rig" not in self.given):
            names = [f"{rig}_{kind}" for rig in rig_names() for kind in KINDS]
            raise UserError(
                f"unknown graph {name!r}; valid: {', '.join(names)}; "
                f"or one of {', '.join(KINDS)} with rig:=FOLDER"
            )
        if not named and "rig" not in self.given:
            raise UserError(f"{name} needs rig:=NAME or rig:=FOLDER")
        self.rig: Rig = find_rig(self.given.get("rig", named))
        if named and "rig" in self.given and self.rig.name != named:
            raise UserError(f"rig:={self.given['rig']} is a {self.rig.name}, not a {named}")
        if fault := unknown_name(self.given, self.argument_help, "argument"):
            raise UserError(f"{name}: {fault}")
        if self.rig.courses.read:
            self.rig = self.rig.on_course(self.given.get(self.rig.courses.word))
        if self.watches_student and self.source != "watcher":
            raise UserError(
                f"policy:={ON_BOARD} watches a real board, or one that `emulate --firmware` serves"
            )

    @classmethod
    def real(cls, rig: Rig, given: Mapping[str, str]) -> "Graph":
        return cls(f"{rig.address or rig.name}_real", given)

    @property
    def argument_help(self) -> dict[str, str]:
        argument_help, courses = argument_help_for(self.kind), self.rig.courses
        if not self.rig.feature(Camera):
            for name in argument_help.keys() & {"camera", "pictures"}:
                del argument_help[name]
        if self.kind in RUNNING and courses.read:
            argument_help[courses.word] = f"The {courses.word} to follow: a name or a file"
        elif self.kind in DRIVEN and courses.names:
            argument_help[courses.word] = f"A {courses.word}'s name or file, in simulation"
        if not hardware_of(self.rig).has_servo_bus:
            argument_help.pop("calibration", None)
        if self.kind in DRIVEN and (argument := hardware_of(self.rig).experiment_argument):
            argument_help |= [argument]
        return argument_help

    @property
    def source(self) -> str:
        """The role of the step that readings come from."""
        if self.kind == "real" and self.given.get("port") != "sim":
            return "watcher" if self.watches_student else "bridge"
        return "player" if self.kind == "replay" else "mujoco_sim"

    @property
    def has_external_policy(self) -> bool:
        """Whether the user's own node requests the commands (`policy:=none`)."""
        return self.given.get("policy") == NO_POLICY and "experiment" not in self.given

    @property
    def watches_student(self) -> bool:
        """Whether a student on the rig's own board drives (`policy:=board`)."""
        return self.given.get("policy") == ON_BOARD and "experiment" not in self.given

    @property
    def needs_pictures(self) -> bool:
        experiment = hardware_of(self.rig).experiments.get(self.given.get("experiment", ""))
        return bool(experiment and experiment.needs_pictures)

    @property
    def camera(self) -> str | None:
        """Where its pictures come from, if it has any."""
        is_rendered = self.needs_pictures and self.source == "mujoco_sim"
        return self.given.get("camera", SIMULATED if is_rendered else None)

    @property
    def roles(self) -> list[str]:
        """Its steps, in the order in which a reading passes them. Under ROS each is a node."""
        if self.kind == "train":
            return ["trainer"]
        roles = [self.source, *(["camera"] if self.camera else []), *self.rig.topics.sensors]
        if self.has_external_policy:
            roles += ["cmd_vel", "safety_stop"] if self.rig.feature(Mobile) else ["safety_stop"]
        elif not self.watches_student:
            controller = "experiment" if "experiment" in self.given else "policy_runner"
            roles += [controller, "safety_stop"]
        roles += ["recorder"] if "record" in self.given else []
        return [*roles, "web"] if self.given.get("viewer") == "web" else roles

    @property
    def words(self) -> list[str]:
        return [f"{key}:={value}" for key, value in self.given.items()]
