<mujoco>
  <option timestep="0.02" integrator="RK4"/>
  <worldbody>
    <body name="cart">
      <joint name="x" type="slide" axis="1 0 0"/>
      <geom size="0.05" mass="1"/>
    </body>
  </worldbody>
  <actuator>
    <motor name="motor" joint="x"/>
    <motor name="wind" joint="x"/>
  </actuator>
</mujoco>
