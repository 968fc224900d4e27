format: 1
rig: puck
parameters:
  gain: {value: 1, unit: "1", range: [0.5, 1.5]}
