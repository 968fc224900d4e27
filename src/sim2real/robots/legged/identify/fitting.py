"""A legged robot on a stand is a few small arms. This says how their fit differs from one arm's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from sim2real.core.params import Params
from sim2real.data.bags.recording import Recording
from sim2real.identify.fit import Estimate, Fit
from sim2real.identify.problem import Advance
from sim2real.identify.run import FEWEST_READINGS, Run
from sim2real.identify.stage import Stage
from sim2real.rig.topics import BOARD_TIME
from sim2real.robots.jointed.identify.fitting import FORGOTTEN, JointFitting, Windows
from sim2real.robots.jointed.identify.hints import kind_of
from sim2real.robots.jointed.identify.unknowns import DEFINE_A_MOTOR, OF_MOTOR, identical_motors
from sim2real.robots.jointed.joints import Joint, descendants
from sim2real.robots.legged.identify.held import as_held
from sim2real.robots.legged.identify.hints import StandHints
from sim2real.robots.legged.robot import LeggedRobot

SECONDS_A_JOINT, MOST_SECONDS = 12.0, 72.0  # of the logs that are fitted
CALMEST = 0.1  # the fraction of a log in which its noise is measured
AS_SET = 1.25  # times the model's gain: how far off a gain that the owner set usually is
MASS_DOUBT = 1.25  # times its mass in the model: how far off a link's usually is
FITTED = (*OF_MOTOR, "bias", "stiffness")
FORCES = (*DEFINE_A_MOTOR, "force_limit")  # which the logs show only beside the links' masses
HARDLY_SHOWN = ("damping", "armature", "friction", "creep")  # beside a servo's gain and damping
CARRIED_OVER = (*OF_MOTOR, "noise", "speed_noise")


@dataclass(frozen=True, kw_only=True)
class StandFitting(JointFitting):
    """Fits a legged robot's motors to logs in which its base was held.

    Only the legs that moved are fitted. The others copy their motors' values from those. The links
    and the zeros are taken on trust, or a gain could be scaled along with all that it moves.

    Attributes:
        free: The parameters to fit, if not the motors'. Name a link's or a zero to have it fitted.
    """

    robot: LeggedRobot
    warm_up: float = 0.1
    hints = StandHints
    replays_tasks = False

    def run(self, recording: Recording, params: Params) -> Run:
        """A wheel that was not logged is taken to turn as it was asked to, or else to rest."""
        run = super().run(recording, params)
        assert run.commands is not None
        assumed = dict(run.assumed)
        for wheel in self._wheels:
            if not run.has(wheel.position):
                asked = np.nan_to_num(run.commands[wheel.command]) * (wheel.drive == "velocity")
                assumed = {wheel.position: 0 * asked, wheel.velocity: asked} | assumed
        return replace(run, assumed=assumed)

    def with_starts(self, runs: Sequence[Run], params: Params) -> Sequence[Run]:
        return super().with_starts([as_held(run, self.robot, params) for run in runs], params)

    def robot_sensors(self, runs: Sequence[Run], params: Params) -> list[str]:
        return [name for name in runs[0].rig.sensors if name != BOARD_TIME]

    @property
    def is_servoed(self) -> bool:
        """A wheel's speed loop forgets its start as soon as a servo does."""
        spun = [wheel for wheel in self._wheels if wheel.drive == "velocity"]
        return all(j.drive == "position" or j.is_determined or j in spun for j in self.robot.joints)

    @property
    def windows(self) -> Windows:
        """A leg is quicker than an arm. A wheel's angle drifts, so it is checked over less time."""
        usual = super().windows
        if not self.is_servoed:
            return usual
        return usual._replace(
            fitted=FORGOTTEN, checked=usual.probed if self._wheels else usual.checked
        )

    def fit_runs(self, runs: Sequence[Run], prior: Params, advance: Advance) -> Fit:
        fit = super().fit_runs(runs, prior, advance)
        fit.estimates = {n: _for_training(n, each, prior) for n, each in fit.estimates.items()}
        return fit

    def stage(self, runs: Sequence[Run], prior: Params) -> Stage:
        stage, moving = super().stage(runs, prior), self._moving(runs)
        shown = self._shown(moving)
        unknowns = {
            name: each
            for name, each in stage.all_unknowns(prior).items()
            if _owner(name) in shown and (self.free or kind_of(name) in FITTED)
        }
        for name, each in unknowns.items():
            if kind_of(name) == "gain" and not each.trusted:
                unknowns[name] = replace(each, likely=(each.guess / AS_SET, each.guess * AS_SET))
            if kind_of(name) == "force_limit":  # as an optional effect, it changes only if it must
                unknowns[name] = replace(each, likely=(each.guess, each.guess))
        at_once = max(len(self._moving([run])) for run in runs)
        seconds = SECONDS_A_JOINT * len(moving) / max(at_once, 1)
        return replace(stage, unknowns=unknowns, seconds=min(seconds, MOST_SECONDS))

    def probes(
        self, recording: Recording, params: Params, tolerances: Mapping[str, float]
    ) -> list[tuple[Run, Stage]]:
        """Only the logged joints' motors and zeros are suspected, as each suspect costs time."""
        probes = []
        for run, stage in super().probes(recording, params, tolerances):
            shown = {f"{j.name}.{kind}" for j in self._logged([run]) for kind in (*FITTED, "zero")}
            suspects = {name: each for name, each in stage.unknowns.items() if name in shown}
            probes.append((run, replace(stage, unknowns=suspects)))
        return probes

    def noises(self, joint: Joint, runs: Sequence[Run]) -> dict[str, Estimate]:
        """Where it moves most calmly. In a fast sweep, a clock's jitter would pass for noise."""
        return super().noises(joint, [_calmest(joint, run) for run in runs])

    def carried_over(
        self, found: Mapping[str, Estimate], moving: Sequence[Joint], prior: Params
    ) -> dict[str, Estimate]:
        """A joint copies the same joint of other legs, or else any joint with the same motor.

        That one carries the same load, so what its values make up for is the same too. The interval
        covers every motor of the kind, as nothing says which of them this one is most like.
        """
        places = {joint.name: self.robot.place_in_leg(joint) for joint in self.robot.joints}
        copies = {}
        for alike in identical_motors(self.robot.joints, prior):
            measured = [joint.name for joint in alike if joint in moving]
            for idle in (joint.name for joint in alike if measured and joint not in moving):
                donors = [name for name in measured if places[name] == places[idle]]
                for kind in CARRIED_OVER:
                    names = [f"{donor}.{kind}" for donor in donors or measured]
                    every = [found[n] for joint in alike if (n := f"{joint.name}.{kind}") in found]
                    if f"{idle}.{kind}" in prior.parameters and set(names) <= found.keys():
                        copies[f"{idle}.{kind}"] = _copy([found[name] for name in names], every)
        return copies

    @property
    def _wheels(self) -> list[Joint]:
        return [leg.wheel for leg in self.robot.legs if leg.wheel and leg.wheel.actuator]

    def _shown(self, joints: Sequence[Joint]) -> set[str]:
        """The joints and bodies of the limbs that hold these. A held base passes nothing on."""
        model, names = self.robot.model, set()
        bodies = {joint.name: model.joint(joint.name).bodyid[0] for joint in self.robot.joints}
        for limb in (descendants(model, body) for body in bodies.values()):
            if any(bodies[joint.name] in limb for joint in joints):
                names |= {model.body(body).name for body in limb}
                names |= {name for name, body in bodies.items() if body in limb}
        return names


def _owner(parameter: str) -> str:
    return parameter.rpartition(".")[0]


def _for_training(name: str, found: Estimate, prior: Params) -> Estimate:
    """Forces are only as sure as the masses.

    What is hardly shown would take up all the model's error, so its interval is cut to its first
    range, or to a factor of 2 if that reaches further.
    """
    low, high = prior.parameters[name].range
    if kind_of(name) in HARDLY_SHOWN:
        found = found.narrowed(min(low, found.value / 2), max(high, 2 * found.value))
    if kind_of(name) not in FORCES:
        return found
    least, most = found.value / MASS_DOUBT, found.value * MASS_DOUBT
    return replace(found, low=min(found.low, least), high=max(found.high, most))


def _calmest(joint: Joint, run: Run) -> Run:
    """The rows around which the joint moves, but its speed changes least: a second at least."""
    speed, second = run.state(joint.velocity), max(round(1 / run.ticks.mean()), 1)
    changes = scipy.ndimage.uniform_filter1d(np.abs(np.gradient(speed)), second)
    rests = scipy.ndimage.median_filter(np.abs(speed), second) < CALMEST * np.abs(speed).mean()
    count = max(round(CALMEST * len(speed)), second, FEWEST_READINGS)
    rows = np.sort(np.lexsort((changes, rests))[:count])
    read = {joint.position: run[joint.position][rows], joint.velocity: speed[rows]}
    return Run(run.rig, run.name, run.seconds[rows], read, None)


def _copy(donors: Sequence[Estimate], alike: Sequence[Estimate]) -> Estimate:
    plain = [each.plain for each in donors if each.plain is not None]
    return Estimate(
        value=float(np.mean([each.value for each in donors])),
        low=min(each.low for each in alike),
        high=max(each.high for each in alike),
        source=f"copied from similar motors, {donors[0].source}",
        identified=False,
        together=True,
        draws=tuple(np.mean([each.draws for each in donors], axis=0).tolist()),
        plain=float(np.mean(plain)) if plain else None,
    )
