// A student drives the car with no host. This is compiled only if student.c lies beside it, which
// `sim2real firmware car --policy` sees to. docs/on-board.md describes it.

#pragma once

#include "board.h"
#include "student.h"

namespace autonomy {

const uint8_t TICK_MS = FRAME_MS / 2;
static_assert(STUDENT_RATE_HZ * TICK_MS == 1000, "a student takes two steps for each frame");
const uint8_t STEADY_TICKS = 3;  // for which the button must not bounce
const uint8_t WARNING_TICKS = 25;  // for the hand to get away
const uint8_t WATCHED_LENGTH = 32, ID_LENGTH = 13;  // of frames, with their braces
const uint16_t REPORTS_LAST_MS = 1000, HOST_LOST_MS = 2000;  // after a host last asked for them

student_state state;
uint8_t standing = WAITING, warnedFor = 0;
bool isHalfway = false;  // through a frame, with its second step taken
uint32_t watchedAt = -REPORTS_LAST_MS;

// A frame's worth of the run: the readings at its start, and the sum of its two commands.
struct { Readings readings; uint8_t standing; int16_t left, right; } report;

bool isActive() { return standing == WARNING || standing == DRIVING || standing >= HELD; }

bool isWatched() { return millis() - watchedAt < REPORTS_LAST_MS; }

void end(uint8_t why) {
  if (!isActive()) return;
  standing = why;
  setMotors(0, 0);
}

// It starts when a press ends. One that began before the board woke, or that stopped it, is void.
void watchButton() {
  static bool isDown = true, starts = false;
  static uint8_t changedFor = 0;
  changedFor = digitalRead(BUTTON) == isDown ? changedFor + 1 : 0;  // pressed is low
  if (changedFor < STEADY_TICKS) return;
  changedFor = 0;
  isDown = !isDown;
  if (isDown) {
    starts = !isActive();
    end(BY_BUTTON);
  } else if (starts && held) {  // not while a host drives
    standing = WARNING;
    warnedFor = 0;
  }
}

// Whoever watches a run counts on being able to stop it, so it ends if their link does.
void watchHost() {
  static bool hasHost = false;
  hasHost = isActive() && (hasHost || isWatched());
  if (hasHost && millis() - watchedAt >= HOST_LOST_MS) end(HOST_LOST);
}

// The mean (rad/s) since the last call, with the gyro's bias in it; NaN if it is not known.
float takeYawRate() {
  static int32_t before = -1;
  int32_t last = before, wraps = (int32_t)gyro::ANGLE_WRAPS * gyro::chip->sumPerStep;
  before = gyro::angle() == gyro::NO_ANGLE ? -1 : gyro::sum;
  if (last < 0 || before < 0) return NAN;
  int32_t turned = (before - last + wraps + wraps / 2) % wraps - wraps / 2;
  return turned * (float)(DEG_TO_RAD / 40 * STUDENT_RATE_HZ) / gyro::chip->sumPerStep;
}

void drive(const Readings &now, float yawRate) {
  float readings[STUDENT_READINGS], commands[STUDENT_COMMANDS];
  readings[STUDENT_READING_IR_LEFT] = WIRING_SWAP_IR ? now.right : now.left;
  readings[STUDENT_READING_IR_CENTRE] = now.centre;
  readings[STUDENT_READING_IR_RIGHT] = WIRING_SWAP_IR ? now.left : now.right;
  readings[STUDENT_READING_RANGE_MM] = now.rangeMm;
  readings[STUDENT_READING_BATTERY] = now.battery;
#ifdef STUDENT_READS_GYRO
  readings[STUDENT_READING_GYRO] = yawRate;
#else
  (void)yawRate;
#endif
  GPIOR0 = 1;  // a spare register, by which the emulator times the step
  uint8_t stop = student_step(&state, readings, commands);
  GPIOR0 = 0;
  standing = !stop ? DRIVING : (STUDENT_DISARMS(stop) ? STOPPED : HELD) + stop;
  int16_t left = commands[STUDENT_COMMAND_LEFT], right = commands[STUDENT_COMMAND_RIGHT];
  report.left += left;
  report.right += right;
  setMotors((WIRING_SWAP_SIDES ? right : left) * (WIRING_REVERSE_LEFT ? -1 : 1),
            (WIRING_SWAP_SIDES ? left : right) * (WIRING_REVERSE_RIGHT ? -1 : 1));
}

void tick(const Readings &now) {
  float yawRate = takeYawRate();
  watchHost();
  watchButton();
  if (standing == WARNING && ++warnedFor > WARNING_TICKS) {
    student_reset(&state);
    standing = DRIVING;
  }
  if (isActive() && standing != WARNING) drive(now, yawRate);
}

// ---- A host that watches

void greet() {
  char frame[ID_LENGTH + 1];
  watchedAt = millis();
  sprintf(frame, "{I%08lX", STUDENT_ID);
  sendFrame(frame, ID_LENGTH);
}

// The first tick of a frame. A watching host is sent the frame before, which is now whole.
void tickAndReport(const Readings &now) {
  auto last = report;
  report = {now, 0, 0, 0};
  tick(now);
  report.standing = standing;
  if (!isWatched()) return sendTelemetry(now);
  char frame[WATCHED_LENGTH + 1];
  sprintf(frame, "{S%02X", last.standing);
  pack(frame + 4, last.readings);
  sprintf(frame + 24, "%05lX", (uint32_t)(last.left & 0x3FF) << 10 | (last.right & 0x3FF));
  sendFrame(frame, WATCHED_LENGTH);
}

void begin() {
  pinMode(BUTTON, INPUT_PULLUP);
  KEEP_LABEL();
}

}  // namespace autonomy
