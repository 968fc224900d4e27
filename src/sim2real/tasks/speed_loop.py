"""Senses a wheeled robot's speed and turn rate, and holds them by PI with feed-forward.

That is the baseline of `velocity`, and the inner loop of `path`.
"""

from dataclasses import replace

import numpy as np

from sim2real.core.angles import wrap_angle
from sim2real.core.errors import UserError, unknown_name
from sim2real.core.params import Params, cached_by_params, reference
from sim2real.core.signals import Array, Signals
from sim2real.rig.belief import Belief
from sim2real.rig.mirror import Mirror
from sim2real.robots.wheeled.kinds import POSE, WHEELS
from sim2real.robots.wheeled.robot import WheeledRobot
from sim2real.robots.wheeled.steady import Limits, commands_for

# Factors on the gains that follow from the params. A params file's `baseline` may change them.
GAINS = {
    "speed_p": 1.2,
    "speed_i": 0.7,
    "turn_p": 1.15,
    "turn_i": 0.35,
    "speed_windup": 0.014,  # the largest error that is integrated, in s of full acceleration
    "turn_windup": 0.09,  # and as a share of the top yaw rate
    "look_ahead": 2.1,  # of pure pursuit at rest, in corridors
    "look_ahead_time": 2.1,  # and what it gains with speed, in steering delays
    "cornering": 0.84,  # the share of the grip that the speed profile uses in corners
    "accelerating": 1.05,  # and of the most acceleration, after them
    "braking": 0.2,  # and before them
    "braking_lead": 0.8,  # how early it brakes, in delays
    "pursuit_speed_p": 0.65,  # these four replace the first four, under pure pursuit
    "pursuit_speed_i": 0.35,
    "pursuit_turn_p": 1.65,
    "pursuit_turn_i": 1.0,
}
SLOW = {"forward": 0.08, "turn": 0.3}  # m/s and rad/s, below which friction can end a stop
SATURATED = 0.97  # of a command
ROLLING = 0.2  # m/s: a steered robot that is slower than this steers as if it were this fast
# A robot whose parameter is at the low end of its range must still manage what is asked.
WEAK_WHEN_LOW = ("top_speed", "grip", "front_grip", "steering_limit", "spin_ratio", "reverse")


def _gains_of(params: Params) -> dict[str, float]:
    if fault := unknown_name(params.baseline, GAINS, "gain"):
        raise UserError(f"the params' baseline: {fault}")
    for name, gain in params.baseline.items():
        if not np.all(np.isfinite(gain) & (gain >= 0)):
            raise UserError(f"the params' baseline: {name} must be 0 or more, not {gain:g}")
    return GAINS | params.baseline


class SpeedLoop:
    """Turns a motion to aim for into commands.

    Args:
        robot: Whose sensors it uses.
        has_pose: Whether the readings hold a pose, even if the robot has none on board.

    Attributes:
        limits: For some params, what even a weak robot among their ranges can do.
        gains: For some params, `GAINS` with their changes.
    """

    def __init__(self, robot: WheeledRobot, has_pose: bool = False) -> None:
        self.robot, self.is_steered = robot, robot.kind == "ackermann"
        self._has_pose = has_pose
        self.limits, self.gains = cached_by_params(self._limits), cached_by_params(_gains_of)

    @property
    def size(self) -> float:
        """The larger of the wheelbase and the track that the rig was made with, in m."""
        own = reference(self.robot.folder / "params.yaml")
        return max(own["wheelbase"], own["track"])

    def sensors(self, belief: Belief) -> dict[str, str]:
        """The sensor that shows each axis, for those that have one."""
        params, has = belief.params, set(self.robot.on_board)
        has_pose, rate = self._has_pose or set(POSE) <= has, belief.settings.rate
        chosen = {}
        for axis, reading, own, pose_noise in (
            ("forward", "speed", "speed", "tracker.noise"),
            ("turn", "yaw_rate", "gyro", "tracker.yaw_noise"),
        ):
            if reading in has:
                is_sooner = _lateness("tracker", belief) < _lateness(own, belief)
                is_better = is_sooner and params[pose_noise] * rate <= params[f"{own}.noise"]
                chosen[axis] = "tracker" if has_pose and is_better else own
            elif set(WHEELS) <= has or has_pose:
                chosen[axis] = "encoders" if set(WHEELS) <= has else "tracker"
        return chosen

    def delay(self, axis: str, belief: Belief) -> float:
        """Seconds from a command until the sensors begin to show it."""
        params, sensor = belief.params, self.sensors(belief).get(axis)
        lag = params["steering_lag" if self.is_steered and axis == "turn" else "motor_lag"]
        delay = params["delay"] + 0.5 / belief.settings.rate + lag
        return delay + (_lateness(sensor, belief) if sensor else 0)

    def response(self, axis: str, params: Params) -> tuple[float, float]:
        """An axis's time constant (s), and its top speed."""
        can = self.limits(params)
        return (can.speed_lag, can.speed) if axis == "forward" else (can.turn_lag, can.yaw_rate)

    def sense(self, belief: Belief) -> Signals:
        """`forward` and `turn`, where some sensor shows them. Call it once a tick."""
        params, readings, found = belief.params, belief.readings, {}
        for axis, sensor in (sensors := self.sensors(belief)).items():
            if sensor == "speed":
                found[axis] = readings["speed"] / params["speed.scale"]
            elif sensor == "gyro":
                found[axis] = (readings["yaw_rate"] - params["gyro.bias"]) / params["gyro.scale"]
            elif sensor == "encoders":
                found[axis] = self._from_wheels(belief)[axis]
        if self._has_pose or "tracker" in sensors.values():
            tracked = self._from_poses(belief)
            found = {axis: found.get(axis, tracked[axis]) for axis in sensors}
        for axis, values in found.items():
            belief.memory[f"sensed.{axis}"] = values
        return found

    def rolling(self, belief: Belief, speed: Array, aim: Array) -> Array:
        """The speed to steer for. Near rest it has the sign of the aim, and not of the noise."""
        least = min(ROLLING, self.limits(belief.params).speed / 4)
        return np.where(np.abs(speed) > least, speed, np.where(aim < 0, -least, least))

    def feed_forward(
        self, belief: Belief, speed: Array, turn: Array, acceleration: Array, rolling: Array
    ) -> Signals:
        """The commands for a motion. A steered robot steers for the speed `rolling`."""
        commands = commands_for(self.robot.kind, speed, turn, belief.params, acceleration)
        if self.is_steered:
            commands["steering"] = self.robot.commands_for(rolling, turn, belief.params)["steering"]
        return commands

    def commands(self, belief: Belief, aim: Signals, prefix: str = "") -> Signals:
        """PI with feed-forward. Call it once a tick, after `sense`.

        Args:
            belief: The controller's.
            aim: `forward` (m/s) and `turn` (rad/s).
            prefix: Of the names of the P and I gains, as in `GAINS`.
        """
        memory, grip = belief.memory, self.limits(belief.params).grip
        sensed = {axis: memory[f"sensed.{axis}"] for axis in self.sensors(belief)}
        is_resting = self.is_resting(belief, aim, sensed)
        push = dict.fromkeys(aim, np.zeros_like(aim["forward"]))  # m/s², and rad/s
        for axis in sensed:
            named = prefix + ("speed" if axis == "forward" else "turn")
            push[axis] = self._feedback(belief, axis, aim[axis], named)
            memory[f"{axis}.integral"] = np.where(is_resting, 0.0, memory[f"{axis}.integral"])
        speed, acceleration = aim["forward"], np.clip(push["forward"], -2 * grip, 2 * grip)
        rolling = self.rolling(belief, sensed.get("forward", speed), speed)
        sent = self.feed_forward(belief, speed, aim["turn"] + push["turn"], acceleration, rolling)
        return {name: np.where(is_resting, 0.0, values) for name, values in sent.items()}

    def is_resting(self, belief: Belief, aim: Signals, motion: Signals) -> Array:
        """Where the motors are to be off: nothing is asked, and the robot has nearly stopped.

        It takes a real push to wake it again, so that noise does not.
        """
        is_resting = (aim["forward"] == 0) & (aim["turn"] == 0)
        for axis, speed in motion.items():
            slow = SLOW[axis] * (1 + 3 * belief.memory["resting"])
            is_resting = is_resting & (np.abs(speed) < slow)
        belief.memory["resting"] = is_resting
        return is_resting

    def sent(self, belief: Belief) -> Signals:
        """The last commands, for a policy to see."""
        return {f"sent.{name}": values for name, values in belief.requested.items()}

    def mirror(self, same: tuple[str, ...], negated: tuple[str, ...]) -> Mirror:
        """Of what `sent` gives and of the actions `forward` and `turn`, with a task's own names."""
        same, negated = (*same, "forward"), (*negated, "turn")
        if self.is_steered:
            return Mirror((*same, "sent.throttle"), (*negated, "sent.steering"))
        return Mirror(same, negated, {"sent.left": "sent.right"})

    def _feedback(self, belief: Belief, axis: str, aim: Array, named: str) -> Array:
        """PI, by Skogestad's improved SIMC rule for a first-order lag behind a delay."""
        gains = self.gains(belief.params)
        is_speed, delay = axis == "forward", self.delay(axis, belief)
        lag = self.response(axis, belief.params)[0]
        scale = 1 / lag if is_speed else 1  # the speed's output is an acceleration
        gain = scale * (lag + delay / 3) / (2 * delay)
        if is_speed:
            most = self.limits(belief.params).acceleration
            band = gains["speed_windup"] * most
        else:  # a robot that turns poorly needs more than its own top yaw rate
            usual = self.robot.limits(belief.params).yaw_rate
            band, most = gains["turn_windup"] * usual, 2 * usual
        error = aim - belief.memory[f"sensed.{axis}"]
        growth = gains[f"{named}_i"] * gain / min(lag + delay / 3, 8 * delay) / belief.settings.rate
        integral = belief.memory[f"{axis}.integral"]
        winds_up = self._is_saturated(belief, axis) & (error * integral > 0)
        integral = integral + growth * np.where(winds_up, 0.0, np.clip(error, -band, band))
        belief.memory[f"{axis}.integral"] = integral = np.clip(integral, -most, most)
        return gains[f"{named}_p"] * gain * error + integral

    def _is_saturated(self, belief: Belief, axis: str) -> Array:
        sent = {name: np.abs(values) > SATURATED for name, values in belief.requested.items()}
        if self.is_steered:
            return sent["throttle" if axis == "forward" else "steering"]
        return sent["left"] | sent["right"] if axis == "forward" else sent["left"] & sent["right"]

    def _from_wheels(self, belief: Belief) -> Signals:
        params = belief.params
        left, right = (params["wheel_radius"] * belief.readings[name] for name in WHEELS)
        track = params["track"] * (1 if self.is_steered else params["track_factor"])
        return {"forward": (left + right) / 2, "turn": (right - left) / track}

    def _from_poses(self, belief: Belief) -> Signals:
        """The smoothed change of the pose, which is also kept as `tracked.AXIS`."""
        memory, rate = belief.memory, belief.settings.rate
        pose = dict(zip(POSE, self.pose(belief), strict=True))
        x, y, yaw = ((pose[n] - memory[f"last.{n}"]) * memory["has_pose"] for n in POSE)
        moved = {
            "forward": x * np.cos(pose["yaw"]) + y * np.sin(pose["yaw"]),
            "left": y * np.cos(pose["yaw"]) - x * np.sin(pose["yaw"]),
            "turn": wrap_angle(yaw),
        }
        for name, values in pose.items():
            memory[f"last.{name}"] = values
        memory["has_pose"] = np.ones_like(x)
        share = 1 / (1 + _smoothing(belief) * rate)
        for axis, change in moved.items():
            before = memory[f"tracked.{axis}"]
            memory[f"tracked.{axis}"] = before + share * (change * rate - before)
        return {axis: memory[f"tracked.{axis}"] for axis in moved}

    def pose(self, belief: Belief) -> tuple[Array, Array, Array]:
        """The base's x, y and yaw. A lost pose stops the robot, and must not spoil the memory."""
        readings = {name: belief.readings[name] for name in POSE}
        known = {name: np.where(np.abs(v) < 1e6, v, 0.0) for name, v in readings.items()}
        return self.robot.base_pose(known, belief.params)

    def _limits(self, params: Params) -> Limits:
        weak = {name: params.lowest[name] for name in WEAK_WHEN_LOW if name in params.parameters}
        usual, least = self.robot.limits(params), self.robot.limits(params.fixing(**weak))
        return replace(least, speed_lag=usual.speed_lag, turn_lag=usual.turn_lag)


def _smoothing(belief: Belief) -> float:
    """The time constant (s) with which speeds from a tracker are smoothed."""
    return max(belief.params["tracker.period"], 0.5 / belief.settings.rate)


def _lateness(sensor: str, belief: Belief) -> float:
    """The mean age (s) of a speed from this sensor."""
    age = belief.params[f"{sensor}.lag"] + belief.params[f"{sensor}.period"] / 2
    return age + (_smoothing(belief) + 0.5 / belief.settings.rate if sensor == "tracker" else 0)
