algo: ppo
seed: 0
recipe:
  steps: 256
  worlds: 16
  layers: [8]
  memory: 64
  batch: 64
  learning_rate: 0.003
  gamma: 0.99
  gae_lambda: 0.92
  rollout: 8
  epochs: 3
  entropy: 0.001
  entropy_fade: 1.0
  exploration: 0.25
  asymmetric: true
  mirror: true
  tutoring: 3.0
  tutor_until: 1.0
  timestep: 0.04
  choose_from: 1.0
  patience: 0
  device: cpu
  threads: 1
params:
  format: 1
  rig: car
  made_from: [measurements.csv]
  settings: {extras: true, weave_penalty: 0.3, overrun_penalty: 30.0, curriculum: 0.05, rate: 25.0, 
      side_trim: 0.0, full_drive: 107, pwm_cap: 107, dead_zone: 28, full_speed_age: 0.131, frames: 4}
  baseline: {forward: 0.829, proportional: 0.33, derivative: 2.33, search_forward: 0.064, 
      search_turn: 1.49}
  parameters:
    mass:
      value: 0.85
      unit: kg
      range: [0.75, 0.95]
      source: guessed
      plausible: [0.4, 3.0]
      identified: false
    no_load_speed:
      value: 24.82
      unit: rad/s
      range: [22.33, 27.3]
      source: fitted from measurements.csv
      plausible: [8.0, 60.0]
      factors: [0.9, 1.1]
      interval: [24.18, 25.51]
      identified: true
    stall_torque:
      value: 0.15
      unit: N·m
      range: [0.08, 0.23]
      source: guessed between the catalogue's and the article's
      plausible: [0.03, 0.5]
      identified: false
    rotor_inertia:
      value: 0.0001
      unit: kg·m²
      range: [5e-05, 0.0002]
      source: guessed to give a 50 ms rise
      plausible: [0.0, 0.002]
      identified: false
    speed_difference:
      value: 0.0
      unit: fraction
      range: [-0.3, 0.3]
      source: guessed; up to 30% was seen
      plausible: [-0.6, 0.6]
      margin: 0.08
      identified: false
    stiction:
      value: 27.48
      unit: PWM
      range: [24.73, 30.22]
      source: fitted from measurements.csv
      plausible: [0.0, 90.0]
      factors: [0.9, 1.1]
      interval: [25.03, 29.55]
      identified: true
    stiction_fade:
      value: 0.02
      unit: m/s
      range: [0.01, 0.025]
      source: guessed
      plausible: [0.002, 0.05]
      identified: false
    spin_ratio:
      value: 0.3189
      unit: fraction
      range: [0.2232, 0.6377]
      source: fitted from measurements.csv
      plausible: [0.1, 1.0]
      factors: [0.7, 2.0]
      interval: [0.2929, 0.3877]
      identified: true
    scrub_friction:
      value: 3.5
      unit: PWM
      range: [1.75, 5.25]
      source: guessed
      plausible: [0.0, 40.0]
      factors: [0.5, 1.5]
      identified: false
    tyre_friction:
      value: 0.9
      unit: coefficient
      range: [0.6, 1.2]
      source: guessed
      plausible: [0.2, 2.0]
      identified: false
    battery:
      value: 7.7
      unit: V
      range: [7.0, 8.4]
      source: guessed from the cells' range
      plausible: [6.0, 9.0]
      identified: false
    battery_sag:
      value: 0.0
      unit: V
      range: [0.0, 1.0]
      source: guessed
      plausible: [0.0, 3.0]
      identified: false
    delay:
      value: 0.15
      unit: s
      range: [0.05, 0.3]
      source: measured in the article
      plausible: [0.0, 0.6]
      margin: 0.04
      identified: false
    drop_rate:
      value: 0.0
      unit: fraction
      range: [0.0, 0.25]
      source: measured in the article
      plausible: [0.0, 0.8]
      margin: 0.05
      identified: false
    busy_time:
      value: 0.0
      unit: s
      range: [0.0, 0.11]
      source: measured in the article
      plausible: [0.0, 0.3]
      margin: 0.02
      identified: false
    stall_rate:
      value: 0.0
      unit: 1/s
      range: [0.0, 0.05]
      source: guessed
      plausible: [0.0, 1.0]
      identified: false
    stall_time:
      value: 0.5
      unit: s
      range: [0.3, 0.7]
      source: guessed
      plausible: [0.0, 3.0]
      identified: false
    push_rate:
      value: 0.0
      unit: 1/s
      range: [0.0, 0.1]
      source: guessed
      plausible: [0.0, 2.0]
      identified: false
    push_size:
      value: 0.01
      unit: m
      range: [0.005, 0.015]
      source: guessed
      plausible: [0.0, 0.1]
      identified: false
    tape_width:
      value: 0.015
      unit: m
      range: [0.014, 0.019]
      source: measured in the article
      plausible: [0.005, 0.06]
      identified: false
    ir_pitch:
      value: 0.015
      unit: m
      range: [0.013, 0.015]
      source: measured in the article and on a photo
      plausible: [0.005, 0.04]
      identified: false
    ir_ahead:
      value: 0.103
      unit: m
      range: [0.099, 0.103]
      source: measured in the article and on a photo
      plausible: [0.03, 0.2]
      identified: false
    ir_spot_radius:
      value: 0.004
      unit: m
      range: [0.003, 0.006]
      source: guessed
      plausible: [0.001, 0.015]
      identified: false
    ir_gain:
      value: 1.8
      unit: ratio
      range: [1.1, 2.6]
      source: measured in the article
      plausible: [0.5, 5.0]
      identified: false
    ir_offset:
      value: 0.1
      unit: fraction
      range: [0.0, 0.35]
      source: measured in the article
      plausible: [0.0, 0.5]
      margin: 0.35
      identified: false
    ir_grain:
      value: 0.02
      unit: fraction
      range: [0.0, 0.04]
      source: guessed
      plausible: [0.0, 0.2]
      identified: false
    ir_noise:
      value: 0.01
      unit: fraction
      range: [0.005, 0.02]
      source: guessed
      plausible: [0.0, 0.2]
      factors: [0.5, 2.0]
      identified: false
    range_noise:
      value: 0.003
      unit: m
      range: [0.001, 0.005]
      source: guessed
      plausible: [0.0, 0.05]
      identified: false
    ir_floor_left:
      value: 40.0
      unit: counts
      range: [40.0, 40.0]
      source: guessed
      plausible: [0.0, 700.0]
      identified: false
    ir_floor_centre:
      value: 40.0
      unit: counts
      range: [40.0, 40.0]
      source: guessed
      plausible: [0.0, 700.0]
      identified: false
    ir_floor_right:
      value: 40.0
      unit: counts
      range: [40.0, 40.0]
      source: guessed
      plausible: [0.0, 700.0]
      identified: false
    ir_tape_left:
      value: 850.0
      unit: counts
      range: [850.0, 850.0]
      source: guessed
      plausible: [200.0, 1023.0]
      identified: false
    ir_tape_centre:
      value: 850.0
      unit: counts
      range: [850.0, 850.0]
      source: guessed
      plausible: [200.0, 1023.0]
      identified: false
    ir_tape_right:
      value: 850.0
      unit: counts
      range: [850.0, 850.0]
      source: guessed
      plausible: [200.0, 1023.0]
      identified: false
    camera_height:
      value: 0.12
      unit: m
      range: [0.1, 0.14]
      source: guessed from photos of the kit
      plausible: [0.03, 0.4]
      factors: [0.95, 1.05]
      identified: false
    camera_pitch:
      value: 0.3
      unit: rad
      range: [0.1, 0.6]
      source: guessed; its bracket can be tilted
      plausible: [0.0, 1.58]
      margin: 0.02
      identified: false
    camera_yaw:
      value: 0.0
      unit: rad
      range: [0.0, 0.0]
      source: guessed
      plausible: [-0.4, 0.4]
      identified: false
    camera_fov:
      value: 0.98
      unit: rad
      range: [0.85, 1.15]
      source: guessed for the OV2640's usual lens
      plausible: [0.5, 2.0]
      factors: [0.97, 1.03]
      identified: false
    camera_rate:
      value: 15.0
      unit: Hz
      range: [8.0, 25.0]
      source: guessed
      plausible: [1.0, 60.0]
      factors: [0.7, 1.2]
      identified: false
    camera_delay:
      value: 0.12
      unit: s
      range: [0.05, 0.25]
      source: guessed
      plausible: [0.0, 0.6]
      margin: 0.03
      identified: false
    camera_noise:
      value: 0.002
      unit: m
      range: [0.001, 0.006]
      source: guessed
      plausible: [0.0, 0.05]
      factors: [0.5, 2.0]
      identified: false
    camera_error:
      value: 0.0
      unit: rad
      range: [0.0, 0.02]
      source: guessed; how wrongly it may have been measured
      plausible: [0.0, 0.1]
      identified: false
    camera_dropouts:
      value: 0.0
      unit: fraction
      range: [0.0, 0.15]
      source: guessed
      plausible: [0.0, 1.0]
      margin: 0.05
      identified: false
    camera_false_lines:
      value: 0.0
      unit: fraction
      range: [0.0, 0.03]
      source: guessed
      plausible: [0.0, 0.5]
      identified: false
    camera_stall_rate:
      value: 0.0
      unit: 1/s
      range: [0.0, 0.1]
      source: guessed
      plausible: [0.0, 2.0]
      identified: false
    camera_lasts:
      value: 3600.0
      unit: s
      range: [3600.0, 3600.0]
      source: set; until it stalls or is covered for good
      plausible: [0.0, 3600.0]
      identified: false
reasons: {rate: the firmware fixes it, gamma: 'it looks 4 s ahead, which holds a search for the line',
  side_trim: the left side is faster by this share, full_drive: 'at most 0.34 m/s, or it would cross the
    tape between readings', pwm_cap: 'what the slower side needs for full drive, or to start', 
    dead_zone: the stiction, full_speed_age: it slows on a link whose commands get 0.39 s old, 
    frames: its summaries hold the older past}
command: sim2real train car --out run --set steps=256 --set worlds=16 --set rollout=8 --set batch=64
  --set layers=8 --set threads=1 --set choose_from=1
