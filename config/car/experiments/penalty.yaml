# The price of a failure: P = 5 against P = 40.
rig: car
seeds: [0, 1, 2]
courses: [l_track, square]
set: {caution: 0}
grid: {failure_penalty: [5, 40]}
