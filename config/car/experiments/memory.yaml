# The frame stack against the LSTM, each for the same wall time.
rig: car
seeds: [0, 1, 2]
courses: [l_track, square, zigzag]
set: {minutes: 1.5, steps: 1000000000}
grid: {algo: [ppo, lstm]}
