<!-- A six-joint arm of about 0.9 m with a parallel gripper. It stands on a bench, and faces along y. -->
<mujoco>
  <compiler angle="radian"/>
  <option integrator="implicitfast"/>
  <default>
    <joint axis="1 0 0" range="-2.4 2.4" damping="4" armature="0.1" frictionloss="0.5"/>
    <geom type="capsule" size="0.03" density="500"/>
    <position kp="300" kv="15" inheritrange="1" forcerange="-60 60"/>
    <default class="finger">
      <joint type="slide" range="0 0.03" damping="20" frictionloss="0.1"/>
      <geom type="box" size="0.005 0.01 0.04"/>
    </default>
  </default>
  <worldbody>
    <geom type="plane" size="2 2 1"/>
    <geom name="bench" type="box" pos="0 0.3 0.2" size="0.8 0.7 0.2"/>
    <body name="block" pos="0.1 0.5 0.45">
      <freejoint/>
      <geom type="box" size="0.04 0.04 0.04" mass="0.2" rgba="0.8 0.2 0.2 1"/>
    </body>
    <body name="turret" pos="0 0 0.4">
      <joint name="waist" axis="0 0 1"/>
      <geom type="cylinder" fromto="0 0 0 0 0 0.15" size="0.05"/>
      <body name="upper_arm" pos="0 0 0.18">
        <joint name="shoulder" range="-1.6 1.6"/>
        <geom fromto="0 0 0 0 0 0.3"/>
        <body name="forearm" pos="0 0 0.32">
          <joint name="elbow" range="-1.2 2.4"/>
          <geom fromto="0 0.02 0 0 0.12 0"/>
          <body name="cuff" pos="0 0.2 0">
            <joint name="twist" axis="0 1 0"/>
            <geom fromto="0 0 0 0 0.07 0" size="0.025"/>
            <body name="wrist" pos="0 0.1 0">
              <joint name="pitch" range="-1.9 1.9"/>
              <geom fromto="0 0.01 0 0 0.03 0" size="0.02"/>
              <body name="palm" pos="0 0.08 0">
                <joint name="roll" axis="0 1 0"/>
                <geom type="box" size="0.04 0.01 0.015"/>
                <body name="left_finger" pos="0.006 0.05 0" euler="1.5708 0 0" childclass="finger">
                  <joint name="grip"/>
                  <geom/>
                </body>
                <body name="right_finger" pos="-0.006 0.05 0" euler="1.5708 0 0" childclass="finger">
                  <joint name="grip_twin" axis="-1 0 0"/>
                  <geom/>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <equality><joint joint1="grip_twin" joint2="grip"/></equality>
  <actuator>
    <position joint="waist"/>
    <position joint="shoulder"/>
    <position joint="elbow"/>
    <position joint="twist"/>
    <position joint="pitch"/>
    <position joint="roll"/>
    <position joint="grip"/>
  </actuator>
</mujoco>
