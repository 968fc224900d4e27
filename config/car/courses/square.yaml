# One lap to the right, with four sharp corners.
points: [[0, 0], [1, 0], [1, -1], [0, -1]]
closed: true
