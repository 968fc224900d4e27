algo: ppo
seed: 0
recipe:
  steps: 256
  worlds: 16
  layers: [8]
  memory: 64
  batch: 64
  learning_rate: 0.003
  gamma: 0.9819
  gae_lambda: 0.9
  rollout: 8
  epochs: 3
  entropy: 0.02
  entropy_fade: 0.3
  exploration: 0.3
  asymmetric: true
  mirror: true
  tutoring: 0.7
  tutor_until: 0.19
  seconds: 3.3
  timestep: 0.01
  choose_from: 1.0
  patience: 0
  device: cpu
  threads: 1
params:
  format: 1
  rig: pendulum
  made_from: []
  settings: {rate: 50, frames: 6}
  baseline: {}
  parameters:
    mass:
      value: 0.014
      unit: kg
      range: [0.0126, 0.0154]
      source: measured on upstream's rig
      plausible: [0.003, 0.5]
      identified: false
    com:
      value: 0.051
      unit: m
      range: [0.0459, 0.0561]
      source: measured on upstream's rig
      plausible: [0.025, 0.4]
      factors: [0.93, 1.07]
      identified: false
    inertia:
      value: 8.06e-06
      unit: kg·m²
      range: [8.06e-06, 8.06e-06]
      source: measured in upstream's CAD
      plausible: [1e-06, 0.005]
      identified: false
    arm_length:
      value: 0.065
      unit: m
      range: [0.062, 0.065]
      source: measured on upstream's rig and in its URDF
      plausible: [0.02, 0.4]
      factors: [0.95, 1.05]
      identified: false
    viscous_friction:
      value: 9.57e-06
      unit: N·m·s
      range: [9.57e-06, 9.57e-06]
      source: measured on upstream's rig
      plausible: [0.0, 0.0002]
      identified: false
    coulomb_friction:
      value: 2.93e-05
      unit: N·m
      range: [2.93e-05, 2.93e-05]
      source: measured on upstream's rig
      plausible: [0.0, 0.001]
      identified: false
    friction_scale:
      value: 1.0
      unit: ratio
      range: [0.5, 3.1]
      source: measured across builds
      plausible: [0.0, 10.0]
      factors: [0.5, 2.0]
      identified: false
    motor_stiction:
      value: 0.0
      unit: N·m
      range: [0.0, 0.005]
      source: guessed
      plausible: [0.0, 0.05]
      identified: false
    base_tilt:
      value: 0.0
      unit: rad
      range: [0.0, 0.01745]
      source: guessed
      plausible: [0.0, 0.1]
      identified: false
    arm_gain:
      value: 1.0
      unit: ratio
      range: [1.0, 1.2]
      source: measured on a real rig
      plausible: [0.6, 1.6]
      factors: [0.93, 1.07]
      identified: false
    reversal_kick:
      value: 0.0
      unit: rad/s
      range: [0.0, 1.0]
      source: guessed from a real rig's logs
      plausible: [0.0, 2.5]
      factors: [0.5, 1.3]
      identified: false
    accel_limit:
      value: 150.0
      unit: rad/s²
      range: [110.0, 190.0]
      source: guessed
      plausible: [30.0, 1000.0]
      identified: false
    speed_cap:
      value: 5.0
      unit: rad/s
      range: [5.0, 7.0]
      source: set in firmware
      plausible: [1.0, 20.0]
      identified: false
    delay:
      value: 0.0
      unit: s
      range: [0.0, 0.02]
      source: guessed to hold the 16 ms of a real rig
      plausible: [0.0, 0.08]
      margin: 0.005
      identified: false
    delay_jitter:
      value: 0.0
      unit: s
      range: [0.0, 0.003]
      source: guessed from a real rig's logs
      plausible: [0.0, 0.02]
      identified: false
    tick_delay:
      value: 0.0
      unit: ticks
      range: [0.0, 1.0]
      source: measured on upstream's rig
      plausible: [0.0, 4.0]
      identified: false
    lag:
      value: 0.0
      unit: s
      range: [0.0, 0.015]
      source: measured on upstream's rig
      plausible: [0.0, 0.05]
      margin: 0.002
      identified: false
    motor_lag:
      value: 0.02
      unit: s
      range: [0.01, 0.03]
      source: guessed
      plausible: [0.0, 0.2]
      identified: false
    staleness:
      value: 0.002
      unit: s
      range: [0.002, 0.02]
      source: measured on upstream's rig
      plausible: [0.0, 0.05]
      identified: false
    encoder_lag:
      value: 0.0
      unit: s
      range: [0.0, 0.005]
      source: guessed from the AS5600's filter and the rotor's spring
      plausible: [0.0, 0.012]
      margin: 0.002
      identified: false
    step_jitter:
      value: 0.05
      unit: fraction
      range: [0.05, 0.05]
      source: guessed
      plausible: [0.0, 0.5]
      identified: false
    tick_lateness:
      value: 0.0
      unit: s
      range: [0.0, 0.0065]
      source: measured on a real rig
      plausible: [0.0, 0.02]
      factors: [0.5, 1.1]
      identified: false
    drop_rate:
      value: 0.0
      unit: fraction
      range: [0.0, 0.0]
      source: measured on a real rig
      plausible: [0.0, 0.5]
      identified: false
    steps_per_turn:
      value: 6400.0
      unit: steps
      range: [1600.0, 6400.0]
      source: set in firmware
      plausible: [200.0, 51200.0]
      identified: false
    angle_bias:
      value: 0.0
      unit: rad
      range: [-0.05, 0.05]
      source: guessed; the interval is where the stickiest build may come to rest when zeroed
      plausible: [-0.2, 0.2]
      interval: [-0.009, 0.009]
      identified: false
    angle_noise:
      value: 0.005
      unit: rad
      range: [0.005, 0.005]
      source: guessed
      plausible: [0.0, 0.05]
      identified: false
    speed_noise:
      value: 0.05
      unit: rad/s
      range: [0.05, 0.05]
      source: guessed
      plausible: [0.0, 1.0]
      identified: false
    plain_speed_noise:
      value: 0.15
      unit: rad/s
      range: [0.15, 0.15]
      source: guessed
      plausible: [0.0, 1.0]
      identified: false
reasons: {rate: about 26 ticks in a swing of 0.50 s, timestep: 'two steps a tick, or more', frames: 'three,
    and the commands of 0.055 s of delay', gamma: 'it looks 1.1 s ahead, about one swing-up', 
    seconds: 'a swing-up takes about 1.1 s, and short episodes have more of them', tutoring: it 
    starts by copying a controller that knows the truth, tutor_until: a swing-up takes about 1.1 s}
command: sim2real train pendulum --out run --set steps=256 --set worlds=16 --set rollout=8 --set 
  batch=64 --set layers=8 --set threads=1 --set choose_from=1
