# The real track: 1.5 m, a sharp right turn, 1.2 m.
points: [[0, 0], [1.5, 0], [1.5, -1.2]]
