"""Holds a jointed robot's simulator to its logs. Nothing here is for any one robot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params
from sim2real.data.bags.recording import Recording
from sim2real.identify import signals
from sim2real.identify.conventions import described
from sim2real.identify.finding import Mistake
from sim2real.identify.fit import Estimate, Fit
from sim2real.identify.fitting import Fitting
from sim2real.identify.problem import Advance
from sim2real.identify.procedure import Procedure
from sim2real.identify.run import Run
from sim2real.identify.stage import FEWEST_WINDOWS, Stage, source_of
from sim2real.rig.conventions import Conventions
from sim2real.rig.scenario import Scenario
from sim2real.robots.jointed.identify.hints import JointHints, kind_of
from sim2real.robots.jointed.identify.unknowns import EFFECTS, MEASURED_DIRECTLY, unknowns_of
from sim2real.robots.jointed.joints import Joint
from sim2real.robots.jointed.robot import Robot

GOOD_ENOUGH = np.radians(1)  # the RMS error of a joint whose model can be trained on
STILL = 10  # times its noise, within which a joint has not moved
PAST_A_LIMIT = 0.01  # of a joint's range: more than a soft stop gives
OTHER_ZERO = 0.5  # rad by which a zero is further off than any careful calibration leaves it
FORGOTTEN = 1.5  # s: in a window this long, an error in a servo's initial state does not matter
OVERLAPS = 3  # of the windows, so that the fit does not depend on where they were cut
MOST_SECONDS = 90  # of the logs that are fitted, for six joints. A larger robot gets fewer.


class Windows(NamedTuple):
    """Seconds of open loop: in a fit, in a check, and in the search for a fault."""

    fitted: float
    checked: float
    probed: float


# A servo corrects its own errors, so it can be replayed for longer than other drives can.
SERVO_WINDOWS, OTHER_WINDOWS = Windows(6.0, 10.0, 0.6), Windows(1.6, 0.25, 0.2)


@dataclass(frozen=True, kw_only=True)
class JointFitting(Fitting):
    """Fits every parameter that has a range, or those in `free`.

    Attributes:
        effects: Those that are looked for in each joint, and kept where the logs support them.
    """

    robot: Robot
    effects: Sequence[str] = EFFECTS
    warm_up: float = 0.2
    hints: ClassVar[type[JointHints]] = JointHints

    def __post_init__(self) -> None:
        if fault := unknown_name(self.effects, EFFECTS, "effect"):
            raise UserError(fault)

    @property
    def is_servoed(self) -> bool:
        return all(joint.drive == "position" or joint.is_determined for joint in self.robot.joints)

    def run(self, recording: Recording, params: Params) -> Run:
        """A servo that was not logged is taken to be where it was sent, or else at its zero."""
        run = signals.with_speeds(Run.of(recording))
        if run.commands is None:
            raise UserError(f"{recording.path} holds no commands, so there is nothing to replay")
        commands, assumed = dict(run.commands), dict(run.assumed)
        for joint in (joint for joint in self.robot.joints if not run.has(joint.position)):
            place = np.full(len(run.seconds), np.clip(params[f"{joint.name}.zero"], *joint.span(1)))
            if joint.drive == "position":
                sent = commands[joint.command]
                place = commands[joint.command] = np.where(np.isnan(sent), place, sent)
            if joint.drive == "position" or joint.is_determined:
                assumed |= {joint.position: place, joint.velocity: 0 * place}
        return replace(run, commands=commands, assumed=assumed)

    def fit_runs(self, runs: Sequence[Run], prior: Params, advance: Advance) -> Fit:
        runs = self.with_starts(runs, prior)
        logged, moving = self._logged(runs), self._moving(runs)
        if not moving:
            raise UserError("no joint moves in these logs, so there is nothing to fit")
        direct: dict[str, Estimate] = {}
        for joint in logged:
            own = [run for run in runs if run.has(joint.position)]
            direct |= self.noises(joint, own) | _limits_passed(joint, own, prior)
        stage, tolerances = self.stage(runs, prior), self.tolerances_for(runs, prior)
        widened, hints = Fit(direct).applied_to(prior), self.hints(logged, prior)
        fit = Procedure(stage, widened, tolerances, hints, advance).fit(runs)
        step = runs[0].rig.spec(Scenario()).option.timestep
        for name, each in fit.estimates.items():
            if kind_of(name) == "delay":  # which is only defined to within a physics step
                fit.estimates[name] = replace(
                    each, low=max(each.low - step, 0), high=each.high + step
                )
        if fit.mistake and fit.mistake.cause != "touch":
            return fit  # what was read straight off such logs is wrong too
        fit.estimates |= direct
        fit.mistake = self._other_zeros(fit, runs, prior) or fit.mistake
        fit.estimates |= self.carried_over(fit.estimates, moving, prior)
        idle = [joint for joint in self.robot.driven if joint not in moving]
        fit.warnings += _idle_warnings(idle, logged, fit) + _range_warnings(runs, direct, prior)
        return fit

    def noises(self, joint: Joint, runs: Sequence[Run]) -> dict[str, Estimate]:
        """Of a joint's readings, in runs that hold them."""
        found = {
            "noise": signals.noise(runs, joint.position),
            "speed_noise": _speed_noise(joint, runs),
        }
        return {
            f"{joint.name}.{kind}": Estimate.within(each, each / 2, source_of(runs))
            for kind, each in found.items()
        }

    def carried_over(
        self, found: Mapping[str, Estimate], moving: Sequence[Joint], prior: Params
    ) -> dict[str, Estimate]:
        """Estimates for joints that `stage` left out. Here it leaves out none that has a like."""
        return {}

    def stage(self, runs: Sequence[Run], prior: Params) -> Stage:
        """A servo soon forgets its start, so in long windows that need not be fitted."""
        joints, seconds = self.robot.joints, sum(run.shown_seconds[-1] for run in runs)
        window = min(self.windows.fitted, seconds / FEWEST_WINDOWS)
        starts: dict[str, float] = {}
        for joint in joints if not self.is_servoed or window < FORGOTTEN else ():
            is_held = joint.drive == "position" and joint not in self._logged(runs)
            starts |= {} if is_held or joint.is_determined else _start_errors(joint, runs)
        return Stage(
            predicts={j.position: signals.noise(runs, j.position) for j in self._logged(runs)},
            starts=starts,
            unknowns=unknowns_of(joints, self._moving(runs), prior, self.free, self.effects),
            window=window,
            overlaps=1 if self.is_servoed else OVERLAPS,
            warm_up=self.warm_up,
            seconds=MOST_SECONDS * min(1, (6 / len(joints)) ** 2),
        )

    def predicted(self, runs: Sequence[Run], params: Params) -> list[str]:
        return list(self.tolerances or [joint.position for joint in self._logged(runs)])

    def tolerances_for(self, runs: Sequence[Run], params: Params) -> dict[str, float]:
        usual = {joint.position: GOOD_ENOUGH * joint.scale for joint in self._logged(runs)}
        return usual | dict(self.tolerances or {})

    def replayed_window(self) -> float:
        return self.windows.checked

    def with_starts(self, runs: Sequence[Run], params: Params) -> Sequence[Run]:
        known = [
            run.has(j.position) or j.position in run.assumed
            for run in runs
            for j in self.robot.joints
        ]
        return runs if all(known) else super().with_starts(runs, params)

    def probes(
        self, recording: Recording, params: Params, tolerances: Mapping[str, float]
    ) -> list[tuple[Run, Stage]]:
        probes = super().probes(recording, params, tolerances)
        return [(run, replace(stage, window=self.windows.probed)) for run, stage in probes]

    def suspects(self, params: Params) -> dict[str, float]:
        found = super().suspects(params).items()
        return {name: each for name, each in found if kind_of(name) not in MEASURED_DIRECTLY}

    @property
    def windows(self) -> Windows:
        return SERVO_WINDOWS if self.is_servoed else OTHER_WINDOWS

    def _logged(self, runs: Sequence[Run]) -> list[Joint]:
        return [j for j in self.robot.joints if any(run.has(j.position) for run in runs)]

    def _moving(self, runs: Sequence[Run]) -> list[Joint]:
        return [
            joint
            for joint in self._logged(runs)
            if max(np.ptp(run[joint.position]) for run in runs if run.has(joint.position))
            >= STILL * min(signals.noise(runs, joint.position), 0.002 * joint.scale)
        ]

    def _other_zeros(self, fit: Fit, runs: Sequence[Run], prior: Params) -> Mistake | None:
        """The fitted zero serves the simulator, but the joint's limits and targets need it too."""
        zeros = {}
        for joint in self.robot.joints:
            each = fit.estimates.get(name := f"{joint.name}.zero")
            if (
                each
                and max(each.low - prior[name], prior[name] - each.high) > OTHER_ZERO * joint.scale
            ):
                zeros[joint.name] = each.value - prior[name]
        return described([Conventions(zeros=zeros)], runs[0].rig) if zeros else None


def _start_errors(joint: Joint, runs: Sequence[Run]) -> dict[str, float]:
    if not (own := [run for run in runs if run.has(joint.position)]):
        return {joint.position: 0.1 * joint.scale, joint.velocity: 1.0 * joint.scale}
    # A speed is filtered, or taken from positions, so it is also wrong by some of its change.
    changes = np.concatenate([np.diff(run.state(joint.velocity)) for run in own])
    speed = _speed_noise(joint, own) + float(np.std(changes)) / 2
    return {joint.position: signals.noise(own, joint.position), joint.velocity: speed}


def _speed_noise(joint: Joint, runs: Sequence[Run]) -> float:
    speeds = [replace(run, signals={"speed": run.state(joint.velocity)}) for run in runs]
    return signals.noise(speeds, "speed")


def _limits_passed(joint: Joint, runs: Sequence[Run], prior: Params) -> dict[str, Estimate]:
    """Any limit that it went past, which the model must then have wrong."""
    source, found = source_of(runs), {}
    if joint.range:
        slack = PAST_A_LIMIT * (joint.range[1] - joint.range[0])
        places = np.concatenate([run[joint.position] for run in runs])
        for kind, sign in ("lower", -1), ("upper", 1):
            name, furthest = f"{joint.name}.{kind}", sign * float(np.max(sign * places))
            if sign * (furthest - prior[name]) > slack:
                limit = furthest + sign * slack
                found[name] = Estimate(limit, limit, limit, source)
    return found


def _idle_warnings(idle: Sequence[Joint], logged: Sequence[Joint], fit: Fit) -> list[str]:
    """One for all the joints that did not move, and fared alike."""
    alike: dict[tuple[bool, bool], list[str]] = {}
    for joint in idle:
        is_shared = any(f"{joint.name}.{kind}" in fit.estimates for kind in ("gain", "damping"))
        alike.setdefault((joint in logged, is_shared), []).append(joint.name)
    warnings = []
    for (is_logged, is_shared), names in alike.items():
        was, it = ("were", "each") if names[1:] else ("was", "it")
        what = "never moved" if is_logged else f"{was} not logged"
        then = "copies similar motors' values" if is_shared else "keeps its first guesses"
        warnings.append(f"{', '.join(names)} {what}, so {it} {then}")
    return warnings


def _range_warnings(
    runs: Sequence[Run], direct: Mapping[str, Estimate], prior: Params
) -> list[str]:
    warnings = [
        f"the logs go past {name} = {prior[name]:.3g}, so it is now {estimate.value:.3g}: "
        "check that joint's zero and units"
        for name, estimate in direct.items()
        if kind_of(name) in ("lower", "upper")
    ]
    for name, command in runs[0].rig.commands.items():
        sent = np.concatenate([np.nan_to_num(run.commands[name]) for run in runs if run.commands])
        low, high = command.range
        spare = (high - low) / 2
        if sent.min() < low - spare or sent.max() > high + spare:
            warnings.append(
                f"{name} goes from {sent.min():.3g} to {sent.max():.3g}, far outside the rig's "
                f"{low:.3g} to {high:.3g}: check its unit, and its ctrlrange in model.xml"
            )
    return warnings
