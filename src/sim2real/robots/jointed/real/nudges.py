"""Finds which way each joint turns, from one small motion of each."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from itertools import product

import numpy as np

from sim2real.control.safety import Safety
from sim2real.core.errors import UserError
from sim2real.core.params import Params
from sim2real.core.signals import Array, Sample, Signals, batch_of_one, sample_at
from sim2real.deploy.drivers.direction_check import Ask, DirectionCheck
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.guard.guarded import GuardedRobot
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.real.bearings import question_about
from sim2real.robots.jointed.real.driver import JointedDriver
from sim2real.robots.jointed.real.following import Follower

NUDGE, SMALL_JOINT = 0.1, 0.25  # rad, and at most this fraction of a joint's range
REST, MOVE = 0.25, 0.7  # s before each way, and of each
MOVED, FREELY = 0.4, 0.75  # the fractions of its command's travel that show this of a joint
LEAST_SAG = 0.02  # rad. A servo's own offset may explain less.
LEAST_GRAVITY = 0.2  # of a joint's load. Its zero or a cable may explain less.
MOST_UNKNOWNS = 10  # joints, of whose directions every combination is tried
AGAIN, UNSURE = "again", "unsure"


class Nudges(DirectionCheck):
    """Each motion is small, because the model cannot yet be trusted to keep the robot clear."""

    def __init__(self, rig: Rig, params: Params, driver: JointedDriver) -> None:
        self._guarded = guarded = GuardedRobot.of(rig)
        self._rig = replace(rig, features=[replace(guarded, keeps_clear=False)])
        self._params, self._settings, self._driver = params, rig.settings(params), driver
        self._robot, self._joints = guarded.robot, guarded.robot.driven
        self._is_servo = np.array([joint.drive == "position" for joint in self._joints])
        self._rest = np.full(len(self._joints), np.nan)  # until control is first taken

    def problems(self) -> list[str]:
        return self._driver.directions.problems()

    def unchecked(self) -> list[str]:
        """Until the driver has connected no calibration counts, so each joint is tried once."""
        return self._driver.directions.unchecked(self._driver.calibrated_directions)

    def run(self, ask: Ask | None, say: Callable[[str], None]) -> None:
        """Save what gravity shows, and then what the owner answers, from the base outwards."""
        driver, joints = self._driver, self._joints
        driver.only_nudges = True
        with closing(driver):
            driver.connect()
            indices = [joints.index(joint) for joint in self._guarded.commanded]
            self._take_control()
            trials = {index: self._try(index) for index in indices}
            guesses = self._possible_signs({n: sag for n, (_, sag) in trials.items() if sag})
            signs = np.ones(len(joints))
            for index in indices:
                name, left = joints[index].name, {each[index] for each in guesses}
                if len(left) == 1:
                    sign, evidence = left.pop(), "its sag under gravity"
                elif ask and name not in self._guarded.known_directions:
                    sign, evidence = self._ask(index, trials[index][0], signs, ask, say), "you"
                else:
                    sign = 0
                if sign:
                    guesses = [each for each in guesses if each[index] == sign]
                    driver.directions.save(name, bool(sign > 0))
                    way = "as in the model" if sign > 0 else "the other way"
                    say(f"{name} turns {way}, judging by {evidence}")
                elif name in set(driver.calibrated_directions) - set(
                    driver.directions.agreements()
                ):
                    driver.directions.save(name, True)
                    say(f"{name} was not checked: it is taken to turn as its calibration says")
                signs[index] = 1 if driver.directions.agreements().get(name, True) else -1

    def _try(self, index: int) -> tuple[float, float]:
        """A nudge that the joint follows, and its sag, or 0 if that shows nothing."""
        joint = self._joints[index]
        low, high = joint.span(1)
        size = min(NUDGE * joint.scale, SMALL_JOINT * (high - low))

        def risk(nudge: float) -> tuple[float, float]:
            pose = self._pose_if(1) + nudge * (np.arange(len(self._joints)) == index)
            return self._risk(pose), abs(pose[index] - (low + high) / 2)

        # A soft servo that lies on something must take up its sag before it moves.
        first, second = sorted((size, -size), key=risk)
        for nudge in first, second, 2 * first, 2 * second:
            commanded, measured = self._nudge(index, nudge)
            if np.ptp(measured) > MOVED * size:
                # Friction and lag cancel between the last halves of the ways out and back.
                half = commanded.shape[1] // 2
                commanded, measured = commanded[:, half:], measured[:, half:]
                is_free = (np.ptp(measured, axis=1) > FREELY * np.ptp(commanded, axis=1)).all()
                sag = float(np.mean(measured - commanded))
                sags = self._is_servo[index] and abs(sag) > LEAST_SAG * joint.scale
                return nudge, sag if is_free and sags else 0.0
        raise UserError(
            f"{joint.name} did not move when it was asked to, either way. Check that nothing is "
            "in its way, that its motor is on and its controller active, and the joints' order"
        )

    def _risk(self, pose: Array) -> float:
        return float(self._guarded.collisions.intrusions(pose[None]).sum())

    def _question(self, joint: Joint, signs: Array) -> tuple[str, tuple[str, ...]]:
        return question_about(self._guarded, joint, self._pose_if(signs))

    def _possible_signs(self, sags: dict[int, float]) -> list[Array]:
        """Each joint's sign, in every combination under which gravity could give these sags.

        A joint that is reversed also puts the links beyond it elsewhere, so they go together.
        """
        if not sags or len(self._joints) > MOST_UNKNOWNS:
            return []
        guesses = np.array(list(product((1, -1), repeat=len(self._joints))))
        poses = self._pose_if(guesses)
        holding = np.array([self._robot.torques(pose, 0, 0) for pose in poses])
        pulls = -guesses * holding / [joint.load for joint in self._joints]
        is_against = (pulls[:, list(sags)] * np.sign(list(sags.values())) < -LEAST_GRAVITY).any(1)
        # What the robot leans on may push a joint either way.
        uncertainties = {joint.name: NUDGE * joint.scale for joint in self._joints}
        is_free = (self._guarded.collisions.spare_room(poses, uncertainties) > 0).all(axis=1)
        return list(guesses[~(is_against & is_free)])

    def _ask(
        self, index: int, nudge: float, signs: Array, ask: Ask, say: Callable[[str], None]
    ) -> int:
        """1 if the joint turns as in the model, −1 if not, and 0 if the owner cannot tell."""
        joint, answer = self._joints[index], AGAIN
        question, ways = self._question(joint, signs)
        if joint.name in self._driver.calibrated_directions:
            question += " (Enter believes the calibration.)"
        while answer == AGAIN:
            say(f"Watch {joint.name}. It moves a little, and comes back.")
            self._nudge(index, nudge, rest=6 * REST)
            answer = ask(question, [*sorted(ways), AGAIN, UNSURE])
        return 0 if answer == UNSURE else 1 if (answer == ways[0]) == (nudge > 0) else -1

    def _pose_if(self, signs: Array | int) -> Array:
        """The model's pose for the robot at rest, if its joints turn with these signs."""
        robot = self._robot
        return robot.home + signs * (self._rest - robot.zero_offsets(self._params) - robot.home)

    def _take_control(self) -> Sample:
        """Servos keep their first aim, or the robot would sag further at each nudge."""
        while not self._driver.prepare(self._driver.read()):
            pass
        reading = self._driver.read()
        pose = np.array([reading[joint.position] for joint in self._joints])
        self._rest = np.where(self._is_servo & ~np.isnan(self._rest), self._rest, pose)
        return reading

    def _calibrated(self, raw: Sample) -> Signals:
        """No task is running, so its goals and supplied readings are not known."""
        unknown = dict.fromkeys(self._rig.all_sensors, np.nan)
        return self._rig.readings(batch_of_one(unknown | raw), self._params)

    def _nudge(self, index: int, nudge: float, rest: float = REST) -> tuple[Array, Array]:
        """Move one joint out and back. Returns its commands and positions, as way × tick."""
        rig, rate, driver = self._rig, self._settings.rate, self._driver
        safety = Safety(rig, self._params, self._settings, on_task=False)
        follower = Follower(self._guarded, self._params, rate)
        still, ramp = np.zeros(round(rest * rate)), np.linspace(0, 1, max(round(MOVE * rate), 4))
        reading, commanded, measured = self._take_control(), [], []
        halt = sample_at(rig.safe_command(self._calibrated(reading)))
        aims = zip(self._joints, self._rest.tolist(), strict=True)
        halt |= {joint.command: aim for joint, aim in aims if joint.drive == "position"}
        try:
            for share in np.concatenate([still, ramp, still + 1, 1 - ramp]):
                aim = self._rest + share * nudge * (np.arange(len(self._joints)) == index)
                asked = batch_of_one(rig.with_defaults(follower.command(aim, reading)))
                command = safety.filter(self._calibrated(reading), asked)
                if reason := safety.reason():
                    raise UserError(reason.why)
                driver.send(sample_at(command), reading)
                reading = driver.read()
                commanded.append(aim[index])
                measured.append(reading[self._joints[index].position])
        finally:
            driver.stop(halt, reading)
        moving = slice(len(still), None)
        return np.reshape(commanded, (2, -1))[:, moving], np.reshape(measured, (2, -1))[:, moving]
