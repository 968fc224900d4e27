<mujoco>
  <option timestep="0.01" integrator="implicitfast"/>
  <statistic extent="1" center="0 0 0"/>
  <worldbody>
    <geom type="plane" size="1 1 1" contype="0" conaffinity="0"/>
    <body name="puck" pos="0 0 0.01">
      <joint name="x" type="slide" axis="1 0 0"/>
      <joint name="y" type="slide" axis="0 1 0"/>
      <geom type="cylinder" size="0.04 0.01" mass="0.1" rgba="0.9 0.4 0.1 1"/>
    </body>
  </worldbody>
  <actuator>
    <velocity name="x" joint="x" kv="10"/>
    <velocity name="y" joint="y" kv="10"/>
  </actuator>
</mujoco>
