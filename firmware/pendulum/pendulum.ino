// Firmware for the rotary pendulum (Arduino Nano). The protocol is in docs/firmware.md.
//
// In the Arduino IDE, for a driver set to fewer microsteps, uncomment one of these lines:
// #define VARIANT_STEPS3200
// #define VARIANT_STEPS1600

#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>
#include <util/delay.h>

#include "as5600.h"
#include "requests.h"

#if defined(VARIANT_STEPS1600)
const float STEP_RAD = TWO_PI / 1600;
#elif defined(VARIANT_STEPS3200)
const float STEP_RAD = TWO_PI / 3200;
#else
const float STEP_RAD = TWO_PI / 6400;
#endif
// Older rigs have STEP on D3, which newer ones leave free, so both are pulsed.
const uint8_t STEP = 9, OLDER_STEP = 3, DIRECTION = 2, DISABLE = 5;
const int16_t COUNTS = 4096, LARGEST_JUMP = 500;

const float SPEED_CAP = 5, FULL_ACCELERATION = 150, SOFT_LIMIT = radians(125);  // rad and s
const float POSITION_LAG = 0.02;
const uint16_t SAMPLE_US = 2000, PULSE_HZ = 12500;
const uint8_t WINDOW = 4;         // samples over which speeds are taken
const uint8_t MOST_BAD_READS = 20;  // in a row, after which the motor is let go
const uint16_t WATCHDOG_MS = 150;

// The two bytes that READ_STATUS adds to the state.
enum Motor : uint8_t { DISENGAGED, ENGAGED, HOST_SILENT, NOT_A_NUMBER, ENCODER_FAILED };
enum Encoder : uint8_t { SOUND, NO_ANSWER, NO_MAGNET, WEAK_MAGNET, STRONG_MAGNET };
struct Sample { uint32_t us; int32_t steps, counts; };
struct State { uint32_t us; float arm, pendulum, armSpeed, pendulumSpeed; };

Sample samples[WINDOW + 1];  // oldest first
uint32_t sampleDue = 0, commandedAt = 0;
int32_t armZero = 0, pendulumZero = 0;
uint8_t motor = DISENGAGED, encoder = SOUND, sampleCount = 0;
bool positioning = false;
float commanded = 0, speed = 0;
volatile int32_t steps = 0;
volatile int16_t stride = 0;  // 1/32768 of a step for each tick of the timer

// ---- Stepper

// Interruptible, as at 2,000,000 baud the UART cannot wait.
ISR(TIMER1_COMPA_vect, ISR_NOBLOCK) {
  static int32_t phase = 0;
  phase += stride;
  if (phase < 16384 && phase >= -16384) return;
  int8_t sign = phase > 0 ? 1 : -1;
  if (sign > 0) PORTD |= _BV(DIRECTION); else PORTD &= ~_BV(DIRECTION);
  phase -= sign * 32768L;
  steps += sign;
  _delay_us(1);  // a DRV8825 needs DIR 0.65 µs before the pulse, and a pulse of 1.9 µs
  PORTB |= _BV(STEP - 8);
  PORTD |= _BV(OLDER_STEP);
  _delay_us(3);
  PORTB &= ~_BV(STEP - 8);
  PORTD &= ~_BV(OLDER_STEP);
}

void setSpeed(float wanted) {
  speed = constrain(wanted, -SPEED_CAP, SPEED_CAP);
  int16_t next = speed * (32768 / STEP_RAD / PULSE_HZ);
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { stride = next; }
}

void setMotor(uint8_t wanted) {
  if (wanted != ENGAGED) setSpeed(0);
  motor = wanted;
  positioning = false;
  commanded = 0;
  commandedAt = millis();
  digitalWrite(DISABLE, motor != ENGAGED);
}

// The first cause is kept for the host, until it zeroes the arm or engages again.
void letGo(uint8_t cause) {
  if (motor == ENGAGED) setMotor(cause);
}

void follow(bool isTarget, float value) {
  if (!isfinite(value)) return letGo(NOT_A_NUMBER);
  positioning = isTarget;
  commanded = positioning ? constrain(value, -SOFT_LIMIT, SOFT_LIMIT) : value;
  commandedAt = millis();
}

float armAngle() { return (samples[WINDOW].steps - armZero) * STEP_RAD; }

void drive() {
  const float PERIOD = SAMPLE_US * 1e-6, MOST_CHANGE = FULL_ACCELERATION * PERIOD;
  float arm = armAngle();
  float change = positioning ? (commanded - arm) * (1 / POSITION_LAG) - speed : commanded * PERIOD;
  float next = speed + constrain(change, -MOST_CHANGE, MOST_CHANGE);
  // The brake needs no host: never go faster than can be stopped before the limit.
  float room = max(SOFT_LIMIT - (next > 0 ? arm : -arm), 0);
  float fastest = max(sqrt(FULL_ACCELERATION * room), fabs(speed) - 2 * MOST_CHANGE);
  setSpeed(constrain(next, -fastest, fastest));
}

// ---- Encoder

void checkMagnet() {
  int32_t status = as5600::read(as5600::STATUS, 1);
  if (status < 0) encoder = NO_ANSWER;
  else if (!(status & as5600::MAGNET_FOUND)) encoder = NO_MAGNET;
  else if (status & as5600::MAGNET_WEAK) encoder = WEAK_MAGNET;
  else if (status & as5600::MAGNET_STRONG) encoder = STRONG_MAGNET;
  else encoder = SOUND;
}

int16_t readEncoder() {
  int32_t angle = as5600::read(as5600::RAW_ANGLE, 2);
  return angle < 0 ? -1 : angle & (COUNTS - 1);
}

// A bad read is replaced by a guess from the last speed, so that it causes no spike.
int32_t nextCounts() {
  static uint8_t badReads = MOST_BAD_READS;  // so that the first read is believed
  int32_t last = samples[WINDOW].counts;
  int32_t expected = last + (last - samples[0].counts) / WINDOW;
  int16_t angle = readEncoder();
  int16_t surprise = ((angle - expected + COUNTS / 2) & (COUNTS - 1)) - COUNTS / 2;
  // A faulty bus reads as zero, which is believed only where it was expected.
  bool plausible = abs(surprise) <= (angle == 0 ? 4 : LARGEST_JUMP);
  if (angle >= 0 && (plausible || badReads >= MOST_BAD_READS)) {
    if (badReads >= MOST_BAD_READS)
      for (Sample &each : samples) each.counts = expected + surprise;
    badReads = 0;
    return expected + surprise;
  }
  if (badReads < MOST_BAD_READS) badReads++;
  if (badReads < MOST_BAD_READS) return expected;
  letGo(ENCODER_FAILED);
  return last;
}

void takeSample() {
  int32_t counts = nextCounts();
  Sample sample = {micros(), 0, counts};
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { sample.steps = steps; }
  memmove(samples, samples + 1, WINDOW * sizeof(Sample));
  samples[WINDOW] = sample;
}

void sampleIfDue() {
  if ((int32_t)(micros() - sampleDue) < 0) return;
  sampleDue += SAMPLE_US;
  sampleCount++;
  takeSample();
  if (motor == ENGAGED) drive();
  else if (sampleCount % 64 == 0) checkMagnet();
}

State presentState() {
  const Sample &now = samples[WINDOW], &then = samples[0];
  const float COUNT_RAD = TWO_PI / COUNTS, perSecond = 1e6 / (now.us - then.us);
  return {now.us, armAngle(), (now.counts - pendulumZero) * COUNT_RAD,
          (now.steps - then.steps) * STEP_RAD * perSecond,
          (now.counts - then.counts) * COUNT_RAD * perSecond};
}

#if HAS_STUDENT
#include "autonomy.h"
#endif

// ---- Host

void sendState() {
  State state = presentState();
  uart::write(&state, sizeof state);
}

void obey(uint8_t request, float value) {
#if HAS_STUDENT
  autonomy::hear(request, value);
#endif
  switch (request) {
    case READ_STATE: return sendState();
    case READ_STATUS:
      sendState();
      uart::write(&motor, 1);
      return uart::write(&encoder, 1);
    case ENGAGE: return setMotor(ENGAGED);
    case DISENGAGE: return letGo(DISENGAGED);
    case ZERO_PENDULUM: pendulumZero = samples[WINDOW].counts; break;
    case ZERO_ARM:
      armZero = samples[WINDOW].steps;
      if (motor != ENGAGED) motor = DISENGAGED;
      break;
    case READY: case IDENTIFY: break;
    case SET_ACCELERATION: case SET_TARGET: return follow(request == SET_TARGET, value);
    default: return;
  }
  uart::write(&request, 1);
}

// Should the loop ever hang, the watchdog starts the sketch again, which lets go of the motor. It
// does so with no reset, since a Nano's old bootloader would leave the watchdog on and never get
// past it. Only a hang with interrupts off, which makes no pulses, ends in a reset.
ISR(WDT_vect) {
  wdt_reset();
  TIMSK1 = UCSR0B = TWCR = 0;
  asm volatile("jmp 0");
}

void setup() {
  setMotor(DISENGAGED);
  const uint8_t outputs[] = {DISABLE, STEP, OLDER_STEP, DIRECTION, LED_BUILTIN};
  for (uint8_t pin : outputs) pinMode(pin, OUTPUT);
  TCCR1A = 0;
  TCCR1B = _BV(WGM12) | _BV(CS10);
  OCR1A = F_CPU / PULSE_HZ - 1;
  TIMSK1 = _BV(OCIE1A);
  as5600::recover();
  for (uint8_t i = 0; i <= WINDOW; i++) takeSample();
  pendulumZero = samples[WINDOW].counts;
  checkMagnet();
  uart::begin();
  sampleDue = micros();
  wdt_enable(WDTO_60MS);
  WDTCSR |= _BV(WDIE);
}

void loop() {
  wdt_reset();
  if (!uart::available()) sleep_mode();  // until the next interrupt: the step timer's at the latest
  requests::receive(obey);
  if (millis() - commandedAt > WATCHDOG_MS) letGo(HOST_SILENT);
  sampleIfDue();
#if HAS_STUDENT
  autonomy::work();
#endif
}
