# A policy trained on a guessed car, scored on that car and on the measured one. Axles 140 mm apart
# on a 145 mm track, for the real 80 and 125 mm, roughly halve the yaw rate.
rig: car
seeds: [0, 1, 2]
courses: [l_track, square]
variants:
  measured: {}
  guessed:
    spin_ratio: "0.12:0.2"
    stiction: 0
    scrub_friction: 0
    speed_difference: 0
    ir_offset: "0:0.08"
    ir_gain: "0.9:1.1"
