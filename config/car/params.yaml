format: 1
rig: car
made_from: [measurements.csv]
settings: {pwm_cap: 95, frames: 12}
baseline: {forward: 0.35, proportional: 0.6, derivative: 1.0, search_forward: 0.0, search_turn: 0.8}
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
