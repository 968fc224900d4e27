"""Finds which adapter and which calibration are this robot's."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from sim2real.core.errors import UserError, unknown_name
from sim2real.deploy.drivers import ports
from sim2real.deploy.drivers.driver import LinkError
from sim2real.deploy.drivers.servos.calibration import Calibration, lerobot_files, lerobot_folder
from sim2real.deploy.drivers.servos.chain import Chain
from sim2real.deploy.drivers.servos.families import STORED, Family, Registers
from sim2real.deploy.drivers.servos.finding import (
    answering_ids,
    call_roll,
    open_chain,
    ports_to_try,
)
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.guard.guarded import GuardedRobot

OWN_FILE = "calibration.json"  # in the rig's folder
MOST_SHOWN = 3  # disagreements


class NotCalibrated(LinkError):
    """The servos on `port` answer, but no calibration is theirs."""

    def __init__(self, message: str, port: str) -> None:
        super().__init__(message)
        self.port = port


class Search:
    """Finds a robot by its calibration, which its servos also store. So a leader arm is left alone.

    Args:
        renamed: The model's name for each joint that the calibration calls something else.
        given: The calibration file. By default it is looked for.
    """

    def __init__(
        self, rig: Rig, family: Family, renamed: Mapping[str, str], given: Path | None
    ) -> None:
        self._rig, self.family, self._renamed = rig, family, renamed
        self.joints = [joint.name for joint in GuardedRobot.of(rig).robot.driven]
        if fault := unknown_name(renamed.values(), self.joints, "joint"):
            raise UserError(f"ServoBus: renamed maps the file's names to the model's: {fault}")
        self._given = self._read(given) if given else None
        self._unusable: list[str] = []

    def find(self, port: str) -> tuple[Chain, Calibration]:
        """The open chain and its calibration. With no `port`, each likely one is tried.

        Later calls find only the same robot, even if its port has a new name.
        """
        files = [self._given] if self._given else list(self._usable_files())
        found: list[tuple[Chain, Calibration]] = []
        failures: list[LinkError] = []
        for each in ports_to_try(self._rig.name, port):
            try:
                found.append(self._try(each, files))
            except LinkError as failure:
                failures.append(failure)
        if not found:
            raise self._likeliest(failures)
        chosen = [each for each in found if each[1].path in self._own_paths()] or found
        for chain, _ in found:
            if len(chosen) > 1 or chain is not chosen[0][0]:
                chain.close()
        if len(chosen) > 1:
            robots = " and ".join(f"{chain.port} ({file.path})" for chain, file in chosen)
            raise LinkError(f"there are robots on {robots}: choose with port:=… or calibration:=…")
        self._given = chosen[0][1]
        return chosen[0]

    def _likeliest(self, failures: list[LinkError]) -> LinkError:
        uncalibrated = [each for each in failures if isinstance(each, NotCalibrated)]
        if len(failures) == 1 or len(uncalibrated) == 1:
            return (uncalibrated or failures)[0]
        reasons = ". ".join(map(str, failures))
        return LinkError(
            f"the {self._rig.name} is on none of the adapters. {reasons}. Give port:=…"
        )

    def find_any(self, port: str) -> tuple[Chain, list[int]]:
        """The open chain and every id on it. A calibration is needed only to choose an adapter."""
        likely = ports_to_try(self._rig.name, port)
        chain = self.find(port)[0] if likely[1:] else open_chain(self.family, likely[0], [1])
        return chain, sorted(answering_ids(chain))

    def _try(self, port: str, files: list[Calibration]) -> tuple[Chain, Calibration]:
        ids = {servo for file in files for servo in file.ids.values()}
        chain = open_chain(self.family, port, ids | set(range(1, len(self.joints) + 1)))
        with ExitStack() as on_failure:
            on_failure.callback(chain.close)
            calibration = self._calibration_of(chain, files)
            on_failure.pop_all()
        return chain, calibration

    def _calibration_of(self, chain: Chain, files: list[Calibration]) -> Calibration:
        present = chain.scan({servo for file in files for servo in file.ids.values()})
        ids = max(
            (file.ids for file in files),
            key=lambda each: len(present & set(each.values())),
            default={},
        )
        if not (present or self._given):
            ids = self._ids_in_order(chain)
        call_roll(chain, ids)
        stored = chain.read_all(list(ids.values()), STORED)
        files = [file for file in files if set(file.ids.values()) == stored.keys()]
        nearest = min(files, key=lambda file: len(file.disagreements(stored)), default=None)
        if nearest and not nearest.disagreements(stored):
            return nearest

        if leader := _leader_with(stored):
            raise LinkError(
                f"{chain.port} is a leader arm: its servos disagree with the robot's calibration, "
                f"and agree with {leader}. Plug in the follower, or give its port:=…"
            )
        setup = f"`sim2real setup {self._rig.address or self._rig.name} --out DIR`"
        if not nearest:
            raise NotCalibrated(
                f"the servos on {chain.port} answer, but they have no calibration in "
                f"{lerobot_folder()}: give calibration:=FILE, or make one with {setup}"
                + "".join(f". {each}" for each in self._unusable[:1]),
                chain.port,
            )
        faults = nearest.disagreements(stored)
        more = f", and {len(faults) - MOST_SHOWN} more" if len(faults) > MOST_SHOWN else ""
        raise NotCalibrated(
            f"the calibration {nearest.path} disagrees with the servos on {chain.port}: "
            f"{'; '.join(faults[:MOST_SHOWN])}{more}. It is another robot's, or is out of date. "
            f"Give calibration:=FILE, or calibrate again with LeRobot or {setup}",
            chain.port,
        )

    def _ids_in_order(self, chain: Chain) -> dict[str, int]:
        """With no calibration, the ids are taken to rise from the base to the tip."""
        present = answering_ids(chain)
        if len(present) < len(self.joints):  # then from 1, or from 11 as on an OMX
            first = 10 * (min(present, default=0) // 10) + 1
            return {name: first + index for index, name in enumerate(self.joints)}
        return dict(zip(self.joints, sorted(present), strict=False))

    def _own_paths(self) -> list[Path]:
        """The calibration that was given last time, and the one in the rig's folder."""
        last = ports.load(self._rig.name).calibration
        return [*([Path(last)] if last else []), self._rig.folder / OWN_FILE]

    def _usable_files(self) -> Iterator[Calibration]:
        self._unusable.clear()
        own = self._rig.folder / OWN_FILE
        for path in filter(Path.is_file, [*self._own_paths(), *lerobot_files("robots")]):
            try:
                yield self._read(path)
            except UserError as error:
                if path == own:
                    raise
                self._unusable.append(str(error))

    def _read(self, path: Path) -> Calibration:
        """Its entries for this robot's joints. Others, such as a base's wheels, are left alone."""
        found = Calibration.read(path).servos
        servos = {self._renamed.get(name, name): each for name, each in found.items()}
        if missing := [name for name in self.joints if name not in servos]:
            spare = sorted(servos.keys() - set(self.joints), key=lambda name: servos[name].id)
            pairs = dict(zip(spare, missing, strict=False))
            cure = f". If its names differ, write ServoBus(..., renamed={pairs}) in rig.py"
            raise UserError(f"{path} has no entry for {', '.join(missing)}{cure * bool(pairs)}")
        calibration = Calibration(path, {name: servos[name] for name in self.joints})
        calibration.check()
        return calibration


def _leader_with(stored: Mapping[int, Registers]) -> Path | None:
    """The calibration of the arm that its owner moves by hand, if these are its servos."""
    for path in lerobot_files("teleoperators"):
        with suppress(UserError):
            leader = Calibration.read(path)
            if set(leader.ids.values()) == stored.keys() and not leader.disagreements(stored):
                return path
    return None
