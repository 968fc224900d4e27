"""What `setup` tells the car's owner: the firmware, the links, and where to put the car."""

from collections.abc import Collection

from sim2real import Placement, Sample
from sim2real.rigs.car.identify.gyro import has_gyro

VARIANTS = {
    "tb6612": "Most kits: chip U1 on the shield has 24 legs. If in doubt, take this one",
    "drv8835": "Older kits: U1 is only 2 × 3 mm, with no legs standing out",
}
LINKS = {
    "socket://192.168.4.1:100": "The kit's Wi-Fi. Set the switch to Cam, and join its network",
    "ble://": "A Bluetooth module. Set the switch to Cam",
}
FIRST_RUN = (
    "Lay an L of tape: 1.5 m, a sharp right turn, and 1.2 m (or the course that you gave as "
    "course:=). Stand the car at its start, with the tape under the middle sensor."
)
BESIDE_THE_TAPE = (
    "Lay 1.5 m of matt black tape on a light floor, straight out from a flat wall. Point the car "
    "along it at the wall, about 1 m away, with the tape under its LEFT IR sensor and not the "
    "right one. Keep everything else 0.8 m away."
)
ON_THE_TAPE = "Stand the car on the tape, 1 m from the wall and pointing at it."
FACING_THE_WALL = "Point the car squarely at the wall, 1.5 m away, with 0.3 m clear behind it."


def placements(reading: Sample, left_out: Collection[str]) -> list[Placement]:
    """Two with a gyro. Without one the tape is the protractor, and needs a third."""
    # Each of these ends with the car's centre about where it began, and none needs a heading.
    at_first = {
        "wiring": "It will shuffle back and forth, then spin.",
        "floor": "It will spin on the spot, to see the floor and the tape.",
        "link": "It will stand still for ten seconds, while its link is timed.",
    }
    wall = Placement(FACING_THE_WALL, {"wall": "It will drive at the wall and back a few times."})
    if has_gyro(reading) and "gyro" not in left_out:
        turning = {"gyro": "It will spin and pivot both ways, while its gyro measures the turns."}
        return [Placement(BESIDE_THE_TAPE, at_first | turning), wall]
    turning = {
        "turn": "As it has no gyro, it will time its spins by the tape, one way and the other.",
        "circle": "It will drive small circles, one way and then the other.",
    }
    return [Placement(BESIDE_THE_TAPE, at_first), Placement(ON_THE_TAPE, turning), wall]
