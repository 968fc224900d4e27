"""Which way each joint of one real robot was found to turn, kept between runs."""

from collections.abc import Collection

from platformdirs import user_config_path

from sim2real.core.files import Strict, read_yaml, validated, write_atomically, yaml_text
from sim2real.core.identity import JointIdentity, difference
from sim2real.rig.conventions import Conversion, conventions_of
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.guard.guarded import GuardedRobot


class RobotDirections(Strict):
    model: dict[str, JointIdentity] | None
    # For each joint, the robot's name for its position, and whether that rises as the model's does.
    joints: dict[str, tuple[str, bool]]


class SavedDirections(Strict):
    robots: dict[str, RobotDirections]  # by folder and namespace


class Directions:
    """Directions are saved in the robot's own terms, so they hold when `Conventions` change.

    The file is read each time, since `doctor` may have run meanwhile.
    """

    def __init__(self, rig: Rig, namespace: str) -> None:
        self._rig, self._guarded = rig, GuardedRobot.of(rig)
        self._path = user_config_path("sim2real") / f"{rig.name}.directions.yaml"
        self._key = f"{rig.folder.resolve()} {namespace}".rstrip()
        conversions = conventions_of(rig).conversions(rig)
        self._conversions = {
            joint.name: conversions.get(joint.position, Conversion(joint.position))
            for joint in self._guarded.commanded
        }
        self._command = f"sim2real doctor {rig.address or rig.name} armed:=true"
        self._command += f" namespace:={namespace}" if namespace else ""

    def agreements(self) -> dict[str, bool]:
        """For each joint that is settled, whether it now turns as in the model."""
        found, agreements = self._found(), dict.fromkeys(self._guarded.known_directions, True)
        for name, (source, scale, _) in self._conversions.items():
            if name in found and found[name][0] == source:
                agreements[name] = found[name][1] == (scale > 0)
        return agreements

    def save(self, joint: str, agrees: bool) -> None:
        source, scale, _ = self._conversions[joint]
        joints = self._found() | {joint: (source, agrees == (scale > 0))}
        own = RobotDirections(model=self._rig.reference.robot, joints=joints)
        saved = SavedDirections(robots=self._robots() | {self._key: own})
        write_atomically(self._path, yaml_text(saved.model_dump(mode="json")))

    def problems(self) -> list[str]:
        if not (wrong := {name for name, agrees in self.agreements().items() if not agrees}):
            return []
        cure = sorted(wrong ^ set(conventions_of(self._rig).reversed))
        return [
            f"{', '.join(sorted(wrong))} turns the other way than in the model: among the features "
            f"in rig.py, write Conventions(reversed={cure}). If you have fixed it in another way, "
            f"run `{self._command}`"
        ]

    def unchecked(self, trusted: Collection[str]) -> list[str]:
        """`trusted` are the joints whose directions the robot's calibration gives."""
        settled = {*self.agreements(), *trusted}
        if not (names := [name for name in self._conversions if name not in settled]):
            return []
        return [
            f"it is not yet known which way {', '.join(names)} turns. At a terminal, run "
            f"`{self._command}`, which moves each joint a little and may ask what you saw. If you "
            f"are sure of them, write {type(self._guarded).__name__}(..., "
            f"known_directions={names}) in rig.py"
        ]

    def _robots(self) -> dict[str, RobotDirections]:
        if not self._path.exists():
            return {}
        return validated(SavedDirections, read_yaml(self._path), self._path).robots

    def _found(self) -> dict[str, tuple[str, bool]]:
        found = self._robots().get(self._key)
        is_ours = found and not difference(found.model, self._rig.reference.robot)
        return dict(found.joints) if found and is_ours else {}
