// A student drives the pendulum with no host. This is compiled only if student.c lies beside it,
// which `sim2real firmware pendulum --policy` sees to. docs/on-board.md describes it.

#pragma once

#include "board.h"
#include "student.h"

namespace autonomy {

const uint8_t SAMPLES_IN_TICK = 1e6 / SAMPLE_US / STUDENT_RATE_HZ + 0.5;
const uint32_t START_KEY = 0x21216F47;  // "Go!!", so that no stray byte starts the motor
const int16_t DEGREE = COUNTS / 360;
const int16_t REST_COUNTS = 20, LEVEL_WITHIN = 20 * DEGREE, CENTRED_WITHIN = 10 * DEGREE;
const uint16_t REST_MS = 1000, SHORTEST_HOLD_MS = 2000, LONGEST_HOLD_MS = 6000;
const uint16_t WARNING_MS = 3000, BLINK_MS = 128;
const uint16_t WATCHED_MS = 100, HOST_LOST_MS = 1000;  // after a host last asked for a report

// The lowest and the highest count since some moment.
struct Span {
  int32_t low, high;
  uint32_t since;
  void restart(int32_t counts) { *this = {counts, counts, millis()}; }
  void widen(int32_t counts) { low = min(low, counts), high = max(high, counts); }
  int32_t middle() { return low + (high - low) / 2; }
  uint32_t age() { return millis() - since; }
};

student_state state;
uint8_t standing = WAITING;
Span rest, swing;
int32_t hanging = 0;  // counts, where it last rested
bool hasHung = false, isLevel = false;
uint32_t levelSince = 0, warnedAt = 0, watchedAt = 0;

// The last tick, for a host that watches.
struct {
  State state;
  float commands[STUDENT_COMMANDS];
  uint32_t id;
  uint8_t standing, samplesInTick;
} report;

int16_t fromHanging(int32_t counts) {
  return ((counts - hanging + COUNTS / 2) & (COUNTS - 1)) - COUNTS / 2;
}

bool isDriving() { return standing == DRIVING || standing >= HELD; }

// Also forgets a gesture that is under way.
void end(uint8_t why) {
  hasHung = false;
  if (isDriving()) letGo(DISENGAGED);
  if (isDriving() || standing == WARNING) standing = why;
}

void warn() {
  if (motor == ENGAGED || standing == WARNING) return;
  standing = WARNING;
  warnedAt = millis();
}

// The gesture: it hangs still, is held level for 2 to 6 s, and is let go. A free swing is never
// level for so long, and a rig that has fallen over stays so for longer.
void watchForGesture(int32_t counts) {
  bool wasLevel = isLevel;
  isLevel = hasHung && abs(abs(fromHanging(counts)) - COUNTS / 4) < LEVEL_WITHIN;
  if (isLevel && !wasLevel) levelSince = millis();
  uint32_t heldFor = millis() - levelSince;
  bool isLongEnough = heldFor >= SHORTEST_HOLD_MS && heldFor <= LONGEST_HOLD_MS;
  digitalWrite(LED_BUILTIN, isLevel && isLongEnough);
  if (wasLevel && !isLevel && hasHung && isLongEnough) return warn();
  if (rest.age() >= REST_MS && (!isLevel || heldFor > LONGEST_HOLD_MS)) {
    hanging = rest.middle();
    hasHung = true;
    isLevel = false;
  }
}

// It must end up swinging about where it hung, or else that was not hanging, or it is still held.
void countDown(int32_t counts) {
  uint32_t warnedFor = millis() - warnedAt;
  digitalWrite(LED_BUILTIN, warnedFor / BLINK_MS % 2 || warnedFor >= WARNING_MS);
  if (warnedFor < WARNING_MS / 2) swing.restart(counts); else swing.widen(counts);
  if (warnedFor < WARNING_MS) return;
  if (encoder == NO_ANSWER || (encoder == NO_MAGNET && !WIRING_TRUST_MAGNET)) return end(BAD_SENSOR);
  if (abs(fromHanging(swing.middle())) > CENTRED_WITHIN) return end(NOT_HANGING);
  pendulumZero = counts - fromHanging(counts);
  armZero = samples[WINDOW].steps;
  student_reset(&state);
  setMotor(ENGAGED);
  standing = DRIVING;
}

// Whoever watches a run counts on being able to stop it, so it ends if their link does.
void watchHost() {
  static bool hasHost = false;
  uint32_t silence = millis() - watchedAt;
  hasHost = (isDriving() || standing == WARNING) && (hasHost || silence < WATCHED_MS);
  if (hasHost && silence >= HOST_LOST_MS) end(HOST_LOST);
}

void drive() {
  float readings[STUDENT_READINGS];
  const float sign = WIRING_REVERSE_ENCODER ? -1 : 1;
  readings[STUDENT_READING_ARM] = report.state.arm;
  readings[STUDENT_READING_PENDULUM] = sign * report.state.pendulum;
  readings[STUDENT_READING_ARM_SPEED] = report.state.armSpeed;
  readings[STUDENT_READING_PENDULUM_SPEED] = sign * report.state.pendulumSpeed;
  readings[STUDENT_READING_BOARD_TIME] = report.state.us * 1e-6;
  GPIOR0 = 1;  // a spare register, by which the emulator times the step
  uint8_t stop = student_step(&state, readings, report.commands);
  GPIOR0 = 0;
  if (motor != ENGAGED) return end(BAD_SENSOR);  // the encoder has failed
  if (stop) return end(STOPPED + stop);  // a stepper that is let go has lost its place
  bool positions = report.commands[STUDENT_COMMAND_MODE] == 2;
  uint8_t index = positions ? STUDENT_COMMAND_TARGET : STUDENT_COMMAND_ACCELERATION;
  follow(positions, report.commands[index]);
}

void tick() {
  watchHost();
  int32_t counts = samples[WINDOW].counts;
  rest.widen(counts);
  if (rest.high - rest.low > REST_COUNTS) rest.restart(counts);
  if (standing == WARNING) countDown(counts);
  else if (motor != ENGAGED) watchForGesture(counts);
  report = {presentState(), {}, STUDENT_ID, 0, SAMPLES_IN_TICK};
  if (isDriving()) drive();
  report.standing = standing;
}

// Call it often.
void work() {
  static uint8_t tickedAt = 0;
  if ((uint8_t)(sampleCount - tickedAt) < SAMPLES_IN_TICK) return;
  tickedAt += SAMPLES_IN_TICK;
  KEEP_LABEL();
  tick();
}

// A request that does more than read stops the student. The host then has the rig.
void hear(uint8_t request, float value) {
  if (request == READ_STUDENT) {
    watchedAt = millis();
    uart::write(&report, sizeof report);
  } else if (request == START_STUDENT) {
    if (memcmp(&value, &START_KEY, sizeof value) || rest.age() < REST_MS || isDriving()) return;
    hanging = rest.middle();
    warn();
  } else if (request >= SET_ACCELERATION && request <= ZERO_ARM) {
    end(BY_HOST);
  }
}

}  // namespace autonomy

// A step takes longer than a sample, so the encoder and the stepper's ramp are served within it.
void student_pause() {
  GPIOR0 = 2;
  sampleIfDue();
  GPIOR0 = 1;
}
