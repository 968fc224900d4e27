# With and without a critic that sees the simulator's truth.
rig: car
seeds: [0, 1, 2]
courses: [l_track, square]
grid: {asymmetric: [true, false]}
