"""The experiment of a legged robot on a stand."""

import math
from dataclasses import replace
from itertools import chain, cycle, islice, product, repeat

import numpy as np

from sim2real.core.params import Params
from sim2real.core.signals import Array, Sample
from sim2real.core.units import GRAVITY
from sim2real.deploy.drivers.experiment import Script
from sim2real.rig.declaration import Rig
from sim2real.robots.jointed.real.hardware import Excite, RealRobot
from sim2real.robots.jointed.real.route import Bounds, Router
from sim2real.robots.jointed.real.waveforms import AT_WAYPOINT, Waveforms
from sim2real.robots.legged.robot import LeggedRobot

AMPLITUDES = (0.05, 0.08, 0.11, 0.14, 0.18, 0.23, 0.3)  # rad
ROAM = 0.25  # of the amplitude: how far from the stance its poses are
STRIDE_SPEED = 1.5  # times √(g / leg length): about the most that a gait asks of a joint, in rad/s
SPIN = 0.5  # of a wheel's largest command, which is meant to reach its top speed under load


class ExciteOnStand(Excite):
    """Shakes every joint around the stance, as fast as a gait would, and spins the wheels."""

    placement = (
        "Fix the robot's body to a stand, upright, so that its legs hang free and can reach "
        "nothing: the stand is not checked for collisions. The legs will move fast, and any wheels "
        "will spin. Keep a hand by the power switch."
    )
    highest = 6.0

    def __init__(self, rig: Rig, params: Params, argument: str | None = None) -> None:
        super().__init__(rig, params, argument)
        real = self._real
        assert isinstance(real.robot, LeggedRobot)
        self._robot, wheels = real.robot, [leg.wheel for leg in real.robot.legs]
        self._wheels = [wheel for wheel in wheels if wheel and wheel.drive == "velocity"]
        # A wheel has no path to follow, so the arm's planner is told to leave it alone.
        self._real = RealRobot(
            robot=real.robot,
            table=None,
            grippers=(),
            uncommanded=[wheel.name for wheel in self._wheels],
            speed=min(real.speed, STRIDE_SPEED * math.sqrt(GRAVITY / real.robot.leg_length)),
            span=1.0,
            seed=real.seed,
        )

    def script(self) -> Script:
        legs, resting = super().script(), {wheel.command: 0.0 for wheel in self._wheels}
        reading = yield next(legs)
        for spins in chain(self._spins(), repeat(resting)):
            try:
                command = legs.send(reading)
            except StopIteration:
                return
            reading = yield command | spins

    def _bounds(self, start: Array) -> Bounds:
        """Amplitudes grow in turn, from the feet up, while the links stay clear of each other."""
        places = np.array([self._robot.place_in_leg(joint) for joint in self._joints])
        amplitudes = np.full(len(start), AMPLITUDES[0])
        for amplitude, place in product(AMPLITUDES[1:], np.unique(places)[::-1]):
            larger = np.where(places == place, amplitude, amplitudes)
            bounds = self._around_stance(start, larger)
            room = replace(bounds, amplitude=bounds.amplitude + (bounds.high - bounds.low) / 2)
            router = Router(self._real, room, np.random.default_rng(0))
            if router.has_room((bounds.low + bounds.high) / 2):
                amplitudes = larger
        return self._around_stance(start, amplitudes)

    def _around_stance(self, start: Array, amplitudes: Array) -> Bounds:
        widest = self._widest(start, amplitudes)
        stance, roam = self._robot.stance + widest.zero_offset, ROAM * widest.amplitude
        low, high = np.clip([stance - roam, stance + roam], widest.low, widest.high)
        return replace(widest, low=low, high=high)

    def _spins(self) -> list[Sample]:
        """The wheels' commands at each tick: a servo's waveforms, but of speed."""
        if not (names := [wheel.command for wheel in self._wheels]):
            return []
        rate, rng = self.settings.rate, np.random.default_rng(self._real.seed)
        tops = SPIN * np.abs([self.rig.commands[name].range for name in names]).min(axis=1)
        forms = Waveforms(rate, tops * rate, tops, self.highest, rng)
        count = max(int(self._seconds / AT_WAYPOINT) - 2, 1)  # so that they stop before the legs do
        shakes = islice(cycle([forms.steps, forms.sweep, forms.creep]), count)
        speeds = np.vstack([shake() for shake in shakes])
        return [dict(zip(names, each, strict=True)) for each in speeds.tolist()]
