format: 1
rig: car
made_from: []
settings: {pwm_cap: 95, frames: 12}
baseline: {forward: 0.35, proportional: 0.6, derivative: 1.0, search_forward: 0.0, search_turn: 0.8}
parameters:
  mass:
    value: 0.85
    unit: kg
    range: [0.75, 0.95]
    source: guessed
    plausible: [0.4, 3]
  no_load_speed:
    value: 24.8
    unit: rad/s
    range: [22.32, 27.28]
    source: guessed
    plausible: [8, 60]
  stall_torque:
    value: 0.15
    unit: N·m
    range: [0.08, 0.23]
    source: guessed between the catalogue's and the article's
    plausible: [0.03, 0.5]
  rotor_inertia:
    value: 0.0001
    unit: kg·m²
    range: [0.00005, 0.0002]
    source: guessed to give a 50 ms rise
    plausible: [0, 0.002]
  speed_difference:
    value: 0.0
    unit: fraction
    range: [-0.3, 0.3]
    source: guessed; up to 30% was seen
    plausible: [-0.6, 0.6]
  stiction:
    value: 27.5
    unit: PWM
    range: [24.75, 30.25]
    source: guessed
    plausible: [0, 90]
  stiction_fade:
    value: 0.02
    unit: m/s
    range: [0.01, 0.025]
    source: guessed
    plausible: [0.002, 0.05]
  spin_ratio:
    value: 0.33
    unit: fraction
    range: [0.231, 0.66]
    source: guessed
    plausible: [0.1, 1]
  scrub_friction:
    value: 3.5
    unit: PWM
    range: [1.75, 5.25]
    source: guessed
    plausible: [0, 40]
  tyre_friction:
    value: 0.9
    unit: coefficient
    range: [0.6, 1.2]
    source: guessed
    plausible: [0.2, 2]
  battery:
    value: 7.7
    unit: V
    range: [7.0, 8.4]
    source: guessed from the cells' range
    plausible: [6, 9]
  battery_sag:
    value: 0.0
    unit: V
    range: [0, 1.0]
    source: guessed
    plausible: [0, 3]
  delay:
    value: 0.15
    unit: s
    range: [0.05, 0.3]
    source: measured in the article
    plausible: [0, 0.6]
  drop_rate:
    value: 0.0
    unit: fraction
    range: [0, 0.25]
    source: measured in the article
    plausible: [0, 0.8]
  busy_time:
    value: 0.0
    unit: s
    range: [0, 0.11]
    source: measured in the article
    plausible: [0, 0.3]
  stall_rate:
    value: 0.0
    unit: 1/s
    range: [0, 0.05]
    source: guessed
    plausible: [0, 1]
  stall_time:
    value: 0.5
    unit: s
    range: [0.3, 0.7]
    source: guessed
    plausible: [0, 3]
  push_rate:
    value: 0.0
    unit: 1/s
    range: [0, 0.1]
    source: guessed
    plausible: [0, 2]
  push_size:
    value: 0.01
    unit: m
    range: [0.005, 0.015]
    source: guessed
    plausible: [0, 0.1]
  tape_width:
    value: 0.015
    unit: m
    range: [0.014, 0.019]
    source: measured in the article
    plausible: [0.005, 0.06]
  ir_pitch:
    value: 0.015
    unit: m
    range: [0.013, 0.015]
    source: measured in the article and on a photo
    plausible: [0.005, 0.04]
  ir_ahead:
    value: 0.103
    unit: m
    range: [0.099, 0.103]
    source: measured in the article and on a photo
    plausible: [0.03, 0.2]
  ir_spot_radius:
    value: 0.004
    unit: m
    range: [0.003, 0.006]
    source: guessed
    plausible: [0.001, 0.015]
  ir_gain:
    value: 1.8
    unit: ratio
    range: [1.1, 2.6]
    source: measured in the article
    plausible: [0.5, 5]
  ir_offset:
    value: 0.1
    unit: fraction
    range: [0, 0.35]
    source: measured in the article
    plausible: [0, 0.5]
  ir_grain:
    value: 0.02
    unit: fraction
    range: [0, 0.04]
    source: guessed
    plausible: [0, 0.2]
  ir_noise:
    value: 0.01
    unit: fraction
    range: [0.005, 0.02]
    source: guessed
    plausible: [0, 0.2]
  range_noise:
    value: 0.003
    unit: m
    range: [0.001, 0.005]
    source: guessed
    plausible: [0, 0.05]
  ir_floor_left:
    value: 40
    unit: counts
    range: [40, 40]
    source: guessed
    plausible: [0, 700]
  ir_floor_centre:
    value: 40
    unit: counts
    range: [40, 40]
    source: guessed
    plausible: [0, 700]
  ir_floor_right:
    value: 40
    unit: counts
    range: [40, 40]
    source: guessed
    plausible: [0, 700]
  ir_tape_left:
    value: 850
    unit: counts
    range: [850, 850]
    source: guessed
    plausible: [200, 1023]
  ir_tape_centre:
    value: 850
    unit: counts
    range: [850, 850]
    source: guessed
    plausible: [200, 1023]
  ir_tape_right:
    value: 850
    unit: counts
    range: [850, 850]
    source: guessed
    plausible: [200, 1023]
