# The frame stack against the LSTM, each for the same wall time.
rig: car
seeds: [0, 1, 2]
courses: [l_track, square]
set: {minutes: 10}
grid: {algo: [ppo, lstm]}
