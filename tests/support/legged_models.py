"""Legged robots of our own, of any size, whose layout is known.

    text = mjcf(Plan(legs=6, size=0.1))     # or urdf(...)

Each leg hangs straight down in the model's own pose, or on an insect sticks straight out. Names
say nothing of sides: leg `n` has the joints `j{n}_0`, `j{n}_1`… and ends in the body `end{n}`.
Even legs are on the left, and `n + 1` is the mirror image of `n`. Pair 0 is at the front.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

FORWARD, LEFT, UP = np.eye(3)


@dataclass(frozen=True)
class Plan:
    """Attributes:
    size: A leg's length, in m. The robot's density is the same at any size.
    foot: sphere, capsule, cylinder, mesh, box (a sole on an ankle) or wheel.
    roll: Whether a leg has a joint that swings it sideways.
    insect: Whether the legs stick out sideways.
    knee: The knees' range, in rad.
    drive: The actuators of an MJCF: position or motor.
    yaw: How far the robot is turned in its base's frame, in rad.
    head: Whether it has a neck of two joints.
    geared: Whether an MJCF has hobby servos: strong, but with much damping and inertia.
    pairs: Whether an MJCF collides only through explicit pairs, with a floor of its own.
    """

    legs: int = 4
    size: float = 0.3
    foot: str = "sphere"
    roll: bool = True
    insect: bool = False
    knee: tuple[float, float] = (-2.5, 2.5)
    drive: str = "position"
    yaw: float = 0.0
    head: bool = False
    geared: bool = False
    pairs: bool = False

    @property
    def trunk_mass(self):
        return 150 * self.size**3

    @property
    def feet(self):
        return [f"end{leg}" for leg in range(self.legs)]


class Link(NamedTuple):
    """Its place is in its parent's frame. Its shape is a kind, a centre and MuJoCo's sizes."""

    name: str
    parent: str
    joint: str
    place: np.ndarray
    axis: np.ndarray
    limits: tuple[float, float] | None
    shape: tuple[str, np.ndarray, tuple[float, ...]]
    mass: float


def links(plan):
    size, mass, found = plan.size, plan.trunk_mass / 20, []
    for leg in range(plan.legs):
        side, rows = 1 - 2 * (leg % 2), plan.legs // 2
        hip = size * np.array(
            [0.6 * (rows - 1 - 2 * (leg // 2)) / max(rows - 1, 1), 0.25 * side, 0]
        )
        along = size / 2 * (side * LEFT if plan.insect else -UP)
        bend = side * FORWARD if plan.insect else LEFT
        # The right side's first axis is reversed, so that the mirror's signs differ.
        joints = [(hip, side * bend, (-2, 2)), (along, bend, plan.knee)]
        if plan.roll:
            first = (hip, UP if plan.insect else FORWARD, (-0.8, 0.8))
            joints = [first, (0.1 * size * side * LEFT, *joints[0][1:]), joints[1]]
        shapes = [("sphere", 0 * UP, (size / 20,))] * (len(joints) - 1)
        radius = size / 15
        if plan.foot in ("box", "wheel"):
            shapes.append(("sphere", along / 2, (size / 20,)))
            joints.append((along, LEFT, None if plan.foot == "wheel" else (-1.2, 1.2)))
        shapes.append(
            {
                "sphere": ("sphere", along, (radius,)),
                "capsule": ("capsule", 0.6 * along, (radius, size / 5)),
                "cylinder": ("cylinder", along, (radius, radius / 2)),
                "mesh": ("mesh", along, (radius,)),
                "box": ("box", -radius * UP, (size / 4, size / 10, size / 50)),
                "wheel": ("cylinder", 0.1 * size * side * LEFT, (size / 6, size / 30)),
            }[plan.foot]
        )
        parent = "trunk"
        for index, (joint, shape) in enumerate(zip(joints, shapes, strict=True)):
            name = f"end{leg}" if index == len(joints) - 1 else f"link{leg}_{index}"
            found.append(Link(name, parent, f"j{leg}_{index}", *joint, shape, mass))
            parent = name
    if plan.head:
        ball = ("sphere", 0.1 * size * UP, (size / 12,))
        place = size * np.array([0.1, 0, 0.3])
        found.append(Link("neck", "trunk", "pan", place, UP, (-1, 1), ball, mass))
        found.append(Link("head", "neck", "nod", 0.2 * size * UP, LEFT, (-1, 1), ball, mass))
    return found


def trunk(plan):
    half = plan.size * np.array([0.6 if plan.legs > 2 else 0.15, 0.15, 0.08])
    return "box", 0.1 * plan.size * UP, tuple(half)


def words(numbers):
    return " ".join(f"{each:.6g}" for each in numbers)


def mjcf(plan, extra=""):
    """`extra` is more XML at the top level, such as a keyframe."""
    every = links(plan)
    strength = (5 if plan.geared else 2) * plan.trunk_mass * 9.81 * plan.size / plan.legs

    def geom(name, shape, mass):
        kind, centre, sizes = shape
        axis = LEFT if kind == "cylinder" or (kind == "capsule" and plan.insect) else UP
        return (
            f'<geom name="{name}_shape" type="{kind}" pos="{words(centre)}" size="{words(sizes)}" '
            f'zaxis="{words(axis)}" mass="{mass}"' + ' mesh="ball"' * (kind == "mesh") + "/>"
        )

    def children(parent):
        return "".join(
            f'<body name="{each.name}" pos="{words(each.place)}">'
            f'<joint name="{each.joint}" axis="{words(each.axis)}" '
            + (f'range="{words(each.limits)}"/>' if each.limits else "/>")
            + f"{geom(each.name, each.shape, each.mass)}{children(each.name)}</body>\n"
            for each in every
            if each.parent == parent
        )

    def actuator(link):
        start, span = f'name="{link.joint}" joint="{link.joint}"', f"{-strength} {strength}"
        if plan.drive == "motor":
            return f'<motor {start} gear="{strength}" ctrlrange="-1 1"/>'
        if not link.limits:
            return f'<velocity {start} kv="{strength / 100}" forcerange="{span}"/>'
        kv = 0 if plan.geared else strength / 8
        return f'<position {start} kp="{4 * strength}" kv="{kv}" forcerange="{span}"/>'

    # As in the Open Duck's model of an STS3215.
    damping, armature = (strength / 5.8, strength / 120) if plan.geared else (0, strength / 1000)
    pairs = "".join(
        f'<pair geom1="ground" geom2="{foot}_shape" friction="0.7 0.7"/>' for foot in plan.feet
    )
    return f"""<mujoco>
<compiler angle="radian"/><option integrator="implicitfast"/>
<asset><mesh name="ball" builtin="sphere" params="2" scale="{words([plan.size / 15] * 3)}"/></asset>
<default>
  <joint damping="{damping}" armature="{armature}"/>
  <geom contype="{int(not plan.pairs)}" conaffinity="0"/>
</default>
<worldbody>{'<geom name="ground" type="plane" size="0 0 1"/>' * plan.pairs}
<body name="trunk" pos="0 0 {1.3 * plan.size}"><freejoint/><frame euler="0 0 {plan.yaw}">
{geom("trunk", trunk(plan), plan.trunk_mass)}{children("trunk")}</frame></body>
</worldbody>
<contact>{pairs * plan.pairs}</contact>
<actuator>{"".join(map(actuator, every))}</actuator>{extra}
</mujoco>"""


def urdf(plan):
    """It has no capsules or meshes, and no `yaw`."""

    def link(name, shape, mass):
        kind, centre, sizes = shape
        geometry = {
            "sphere": f'radius="{sizes[0]}"',
            "cylinder": f'radius="{sizes[0]}" length="{2 * sizes[-1]}"',
            "box": f'size="{words(2 * np.array(sizes))}"',
        }[kind]
        moment = mass * max(sizes) ** 2 / 2
        return f"""<link name="{name}">
<inertial><origin xyz="{words(centre)}"/><mass value="{mass}"/>
  <inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><origin xyz="{words(centre)}" rpy="{math.pi / 2 * (kind == "cylinder")} 0 0"/>
  <geometry><{kind} {geometry}/></geometry></collision></link>"""

    parts = [link("trunk", trunk(plan), plan.trunk_mass)]
    for each in links(plan):
        low, high = each.limits or (0, 0)
        parts.append(
            f"""{link(each.name, each.shape, each.mass)}
<joint name="{each.joint}" type="{"revolute" if each.limits else "continuous"}">
  <parent link="{each.parent}"/><child link="{each.name}"/>
  <origin xyz="{words(each.place)}"/><axis xyz="{words(each.axis)}"/>
  <limit lower="{low}" upper="{high}" effort="{plan.trunk_mass * 10 * plan.size}" velocity="20"/>
</joint>"""
        )
    return f'<robot name="walker">{"".join(parts)}</robot>'


def five_bars():
    """An MJCF quadruped. Each leg is a rhombus of rods, with two motors on one axle at its top."""

    def half(name, x, foot=""):
        rod = 'type="capsule" size=".005" mass=".02" fromto="0 0 0 {} 0 -.07"'
        return f"""<body><joint name="{name}" range="-1 1"/><geom {rod.format(x)}/>
<body name="{name}_shin" pos="{x} 0 -.07"><joint/><geom {rod.format(-x)}/>{foot}</body></body>"""

    foot, legs, loops, servos = '<geom size=".012" pos="-.07 0 -.07" mass=".01"/>', "", "", ""
    for leg in range(4):
        place = f"{0.15 - 0.3 * (leg // 2)} {0.1 - 0.2 * (leg % 2)} 0"
        legs += f'<frame pos="{place}">{half(f"front{leg}", 0.07, foot)}{half(f"rear{leg}", -0.07)}'
        legs += "</frame>"
        loops += f'<connect body1="front{leg}_shin" body2="rear{leg}_shin" anchor="-.07 0 -.07"/>'
        servos += f'<position joint="front{leg}"/><position joint="rear{leg}"/>'
    return f"""<mujoco><compiler angle="radian"/><option integrator="implicitfast"/>
<default><joint axis="0 1 0" armature=".001"/><geom conaffinity="0"/><position kp="8" kv=".2"/>
<equality solref=".005 1"/></default>
<worldbody><body name="trunk" pos="0 0 .2"><freejoint/>
<geom type="box" size=".15 .06 .02" mass="2"/>
{legs}</body></worldbody><equality>{loops}</equality><actuator>{servos}</actuator></mujoco>"""
