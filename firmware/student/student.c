/* Written by sim2real from the functions that the $rig was trained with. Do not edit it. */

#include "student.h"

#include <float.h>
#include <stdint.h>

$arithmetic
$tables

static void network(const float *observed, float *actions) {
  int16_t signals[2][$widest];
  uint8_t is_spoilt = 0;
  for (int i = 0; i < $inputs; i++) {
    signals[0][i] = to_fixed(observed[i], &INPUTS[i]);
    is_spoilt |= is_nan(observed[i]);
  }
  student_pause();
$layers
  for (int i = 0; i < $outputs; i++)
    actions[i] = is_spoilt ? number_of(0x7FC00000) : signals[$last][i] * SCALES[i];
}

/* ---- The control step: calibration, observation, network, action mapping, limits and stops. */

void student_reset(student_state *state) {
  static TABLE uint32_t FIRST[] = {$first};
  for (unsigned i = 0; i < sizeof FIRST / sizeof *FIRST; i++)
    state->kept[i] = number_of(FIRST[i]);
}

int student_step(student_state *state, const float readings[STUDENT_READINGS],
                 float commands[STUDENT_COMMANDS]) {
  float *kept = state->kept, observed[$inputs], actions[$outputs];
$body
}
