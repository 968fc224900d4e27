"""A new wheeled rig's model.xml."""

from sim2real.robots.wheeled.guesses import Sizes
from sim2real.robots.wheeled.kinds import Kind

TYRE = 'type="cylinder" zaxis="0 1 0" rgba="0.08 0.08 0.09 1"'


def model_text(name: str, kind: Kind, sizes: Sizes) -> str:
    """MJCF for a chassis that slides and turns over the floor. Its wheels are only for pictures."""
    length, side, radius = sizes.wheelbase, sizes.track / 2, sizes.wheel_radius
    axles = {"differential": [0.0], "skid": [-length / 2, length / 2], "ackermann": [0.0, length]}[
        kind
    ]
    middle = sum(axles) / len(axles)
    reach = length if kind == "differential" else length / 2 + radius
    inertia = " ".join([f"{sizes.mass * (length**2 + sizes.track**2) / 6:.3g}"] * 3)
    wheels = "\n".join(
        f'      <geom {TYRE} size="{radius:g} {0.35 * radius:g}" pos="{x:g} {y:g} 0"/>'
        for x in axles
        for y in (side, -side)
    )
    return f"""\
<!--
  The chassis's origin is the middle of its rear or only axle, or of a skid-steered robot's wheels.
  Motors and tyres are simulated from params.yaml. Keep x, y and yaw as the first three joints.
-->
<mujoco model="{name}">
  <option timestep="0.02"/>
  <statistic extent="{5 * reach:g}" center="{middle:g} 0 0"/>
  <default>
    <default class="look"><geom contype="0" conaffinity="0" mass="0"/></default>
  </default>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" width="64" height="64"
             rgb1="0.82 0.82 0.8" rgb2="0.72 0.72 0.7"/>
    <material name="tiles" texture="tiles" texrepeat="2 2" texuniform="true"/>
  </asset>
  <worldbody>
    <light type="directional" pos="0 0 3" dir="0.2 0.1 -1" specular="0 0 0" castshadow="false"/>
    <geom name="floor" class="look" type="plane" size="0 0 0.1" material="tiles"/>
    <body name="chassis" childclass="look" pos="0 0 {radius:g}">
      <inertial pos="0 0 0" mass="{sizes.mass:g}" diaginertia="{inertia}"/>
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <joint name="yaw" axis="0 0 1"/>
      <geom name="hull" type="box" size="{reach:g} {0.8 * side:g} {radius / 2:g}"
            pos="{middle:g} 0 {radius / 3:g}" rgba="0.15 0.4 0.75 1" contype="1" conaffinity="1"/>
      <geom name="nose" type="box" size="{reach / 8:g} {side / 2:g} {radius / 8:g}"
            pos="{middle + 0.8 * reach:g} 0 {0.9 * radius:g}" rgba="0.95 0.75 0.1 1"/>
{wheels}
    </body>
  </worldbody>
</mujoco>
"""
