# One lap to the left.
points: [[0, 0], [1.8, 0], [1.8, 0.9], [0, 0.9]]
closed: true
radius: 0.4
