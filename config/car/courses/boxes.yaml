# A sharp left turn, then a box on the line to stop for.
points: [[0, 0], [1, 0], [1, 1.4]]
boxes:
  - {at: 1.9, width: 0.15}
