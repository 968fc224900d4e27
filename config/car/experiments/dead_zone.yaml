# With and without dead-zone compensation.
rig: car
seeds: [0, 1, 2]
courses: [l_track, square]
variants:
  compensated: {}
  uncompensated: {dead_zone: 0, kick: 0}
