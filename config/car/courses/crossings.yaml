# Two crossings and a junction on each side, all to be passed straight on.
points: [[0, 0], [1.7, 0], [1.7, 1.6]]
radius: 0.3
branches:
  - {at: 0.5, crossing: true}
  - {at: 1.0, angle: -90}
  - {at: 2.25, angle: 90}
  - {at: 2.75, angle: 70, crossing: true}
