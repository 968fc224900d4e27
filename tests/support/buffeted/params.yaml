format: 1
rig: buffeted
parameters:
  gain: {value: 10, unit: N, range: [5, 20], mjcf: actuator/motor/gainprm/0}
  delay: {value: 0.01, unit: s, range: [0, 0.04]}
  wind: {value: 0.5, unit: N, range: [0.2, 2]}
  speed_noise: {value: 0.008, unit: m/s, range: [0.004, 0.03]}
  colour: {value: 0.5, unit: "1", range: [0, 1]}  # which changes nothing
