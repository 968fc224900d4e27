<mujoco model="crazyflie">
  <option timestep="0.01">
    <flag contact="disable"/>
  </option>
  <default>
    <geom contype="0" conaffinity="0" rgba="0.2 0.2 0.2 1"/>
    <default class="propeller">
      <geom type="cylinder" size="0.023 0.0005" rgba="0.3 0.6 0.9 0.6"/>
    </default>
  </default>
  <worldbody>
    <light pos="0 0 3"/>
    <geom type="plane" size="2 2 0.1" rgba="0.9 0.9 0.9 1"/>
    <body name="drone" pos="0 0 1">
      <freejoint name="drone"/>
      <inertial pos="0 0 0" mass="0.03" diaginertia="1.33e-5 1.33e-5 2.64e-5"/>
      <geom type="box" size="0.015 0.015 0.004"/>
      <geom class="propeller" pos="0.028 -0.028 0.01"/>
      <geom class="propeller" pos="-0.028 -0.028 0.01"/>
      <geom class="propeller" pos="-0.028 0.028 0.01"/>
      <geom class="propeller" pos="0.028 0.028 0.01"/>
      <site name="centre"/>
      <site name="rotor1" pos="0.028 -0.028 0"/>
      <site name="rotor2" pos="-0.028 -0.028 0"/>
      <site name="rotor3" pos="-0.028 0.028 0"/>
      <site name="rotor4" pos="0.028 0.028 0"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="thrust1" site="rotor1" gear="0 0 1 0 0 0"/>
    <motor name="thrust2" site="rotor2" gear="0 0 1 0 0 0"/>
    <motor name="thrust3" site="rotor3" gear="0 0 1 0 0 0"/>
    <motor name="thrust4" site="rotor4" gear="0 0 1 0 0 0"/>
    <motor name="yaw_torque" site="centre" gear="0 0 0 0 0 1"/>
  </actuator>
</mujoco>
