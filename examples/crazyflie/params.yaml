# Thrust, inertias, rotor lags, yaw drag and delay are those that the networks' authors published. The other values are guesses, and
# `hover`, `tilt_drift` and the ranges were chosen after looking at real flights.
format: 1
rig: crazyflie
parameters:
  thrust: {value: 0.132, unit: N, range: [0.08, 0.16]}  # that one rotor gains from command 0 to 1
  thrust_curve: {value: 1, unit: "", range: [1, 2]}  # the power of the command that it follows
  hover: {value: 0.65, unit: "", range: [0.62, 0.68], plausible: [0.4, 0.8]}  # the command that carries the drone
  roll_inertia: {value: 1.33e-5, unit: kg·m², range: [1.0e-5, 3.0e-5], mjcf: body/drone/inertia/x}
  pitch_inertia: {value: 1.33e-5, unit: kg·m², range: [1.0e-5, 3.0e-5], mjcf: body/drone/inertia/y}
  centre_x: {value: 0, unit: m, range: [-0.001, 0.001], mjcf: body/drone/ipos/x}  # of the mass
  centre_y: {value: 0, unit: m, range: [-0.001, 0.001], mjcf: body/drone/ipos/y}
  drag: {value: 0.005, unit: N·s/m, range: [0, 0.02]}
  flapping: {value: 2.0e-4, unit: N·s, range: [0, 8.0e-4]}  # the tilting torque over the speed
  spin_up: {value: 0.08, unit: s, range: [0.04, 0.12]}  # a rotor's time constants
  spin_down: {value: 0.08, unit: s, range: [0.04, 0.12]}
  yaw_drag: {value: 0.00596, unit: m, range: [0.002, 0.008]}  # a rotor's torque over its thrust
  yaw_kick: {value: 3.0e-4, unit: m·s, range: [0, 1.0e-3]}  # and over its rise in thrust
  yaw_bias: {value: 0, unit: N·m, range: [-2.0e-4, 2.0e-4]}  # from rotors that are not upright
  delay: {value: 0.015, unit: s, range: [0.005, 0.02], plausible: [0, 0.04]}

  # The drone's own estimates of its state:
  attitude_lag: {value: 0.01, unit: s, range: [0, 0.02], plausible: [0, 0.04]}
  height_lag: {value: 0.01, unit: s, range: [0, 0.03], plausible: [0, 0.06]}
  tilt_drift: {value: 0.1, unit: m/rad, range: [0, 0.3]}  # the error in x and y for each tilt
  drift_lead: {value: 0.02, unit: s, range: [0, 0.06]}  # by which that error leads the tilt
  speed_drift: {value: 1, unit: 1/s, range: [0, 2]}  # the error in vx and vy, over that in x and y
  height_noise: {value: 0.001, unit: m, range: [0.0003, 0.003]}
  position_noise: {value: 0.002, unit: m, range: [0.0005, 0.006]}
  velocity_noise: {value: 0.01, unit: m/s, range: [0.003, 0.03]}
  attitude_noise: {value: 0.002, unit: rad, range: [0.0005, 0.006]}
  gyro_noise: {value: 0.03, unit: rad/s, range: [0.01, 0.1]}

  # Standard deviations of the thrust, as fractions of it:
  turbulence: {value: 0.03, unit: "", range: [0.01, 0.1]}  # of each rotor, from moment to moment
  turbulence_time: {value: 0.1, unit: s, range: [0.03, 0.3]}  # for which that lasts
  rotor_spread: {value: 0.02, unit: "", range: [0.01, 0.05]}  # of each rotor, from flight to flight
  battery_spread: {value: 0.02, unit: "", range: [0.01, 0.05]}  # of all four, likewise
