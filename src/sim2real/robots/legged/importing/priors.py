"""The entries of a legged robot's params.yaml, beyond those of its joints and bodies."""

from sim2real.rig.mjcf import AXES
from sim2real.robots.entries import Entry, entry

MOST_PAYLOAD = 0.25  # of the robot's mass
SLIPPERY = 0.4  # the friction of rubber on a dusty, smooth floor


def legged_priors(mass: float, friction: float, rolls: bool) -> dict[str, Entry]:
    """What logs from a stand cannot show.

    Args:
        mass: The robot's, in kg.
        friction: Between its feet and the floor, as its model has it.
        rolls: Whether it is on wheels, so that no foot strikes the floor.
    """
    floors = min(SLIPPERY, friction), max(1.2, friction)
    entries = {
        "latency": entry(0, "s", (0, 0.02), (0, 0.2)),
        "floor.friction": entry(friction, "1", floors, (floors[0] / 10, 3 * floors[1])),
        "floor.spin_friction": entry(1, "1", (0.2, 1.3), (0, 10)),  # times the model's
        "payload": entry(0, "kg", (0, MOST_PAYLOAD * mass), (0, 2 * mass)),
        "gyro.noise": entry(0.02, "rad/s", (0, 0.05), (0, 1)),
        "gravity.noise": entry(0.005, "1", (0, 0.015), (0, 0.2)),
    }
    if not rolls:  # a gait that counts on all of its servos' damping bounces with any less
        entries["servo_damping"] = entry(1, "1", (0.45, 1.1), (0, 10))  # times `active_damping`
    for axis in AXES:
        entries[f"gyro.bias_{axis}"] = entry(0, "rad/s", (-0.02, 0.02), (-0.5, 0.5))
        entries[f"imu.tilt_{axis}"] = entry(0, "rad", (-0.02, 0.02), (-0.2, 0.2))
    return entries
