# Tape that is missing for 3, 5 and 4 cm.
points: [[0, 0], [1.6, 0], [2.4, -0.8]]
radius: 0.4
gaps:
  - {at: 0.5, length: 0.03}
  - {at: 1.0, length: 0.05}
  - {at: 2.3, length: 0.04}
