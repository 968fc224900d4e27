# Does jitter in the control step make a policy calm? Both are scored with irregular ticks.
rig: pendulum
seeds: [0, 1, 2]
set: {steps: 2000000}
variants:
  strict ticks: {step_jitter: 0, tick_lateness: 0}
  jittered ticks: {}
