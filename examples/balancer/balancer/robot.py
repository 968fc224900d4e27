"""What the robot senses, and how its motors answer."""

import math

from sim2real import Sensor, Signals

SIDES = ("left", "right")
WHEEL_RADIUS = 0.04  # m
TIPPED = math.radians(40)

LEFT = Sensor("left.position", "rad", step=math.tau / 1440)
RIGHT = Sensor("right.position", "rad", step=math.tau / 1440)
SENSORS = {
    "pitch": Sensor("pitch.position", "rad", bias="pitch_bias", noise="pitch_noise"),
    "pitch_rate": Sensor("gyro.y", "rad/s", noise="gyro_noise"),
    "yaw_rate": Sensor("gyro.z", "rad/s", noise="gyro_noise"),
    "left": LEFT,
    "right": RIGHT,
    "left_speed": LEFT.rate(over=0.02),
    "right_speed": RIGHT.rate(over=0.02),
}


def motors(values: Signals) -> Signals:
    """A DC motor's torque is stall_torque · (duty − speed / no_load_speed)."""
    fields = {}
    for side in SIDES:
        fields[f"actuator/{side}/gainprm/0"] = values["stall_torque"]
        fields[f"actuator/{side}/biasprm/2"] = -values["stall_torque"] / values["no_load_speed"]
    return fields
