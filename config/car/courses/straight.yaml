# For weave, and for experiments that need a straight piece of tape.
points: [[0, 0], [3, 0]]
