# For the wall experiment.
points: [[0, 0], [2, 0]]
boxes:
  - {at: 1.5, width: 0.6}
