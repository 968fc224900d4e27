// Firmware for the Elegoo Smart Robot Car V4.0 (Arduino UNO). The protocol is in docs/firmware.md.
//
// In the Arduino IDE, for an older kit with the DRV8835 shield, uncomment this line:
// #define VARIANT_DRV8835

#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>
#include <util/crc16.h>

#include "gyro.h"

#ifdef VARIANT_DRV8835
const uint8_t LEFT_DIRECTION = 7, RIGHT_DIRECTION = 8;
const bool RIGHT_FORWARD = LOW;
#else
const uint8_t LEFT_DIRECTION = 8, RIGHT_DIRECTION = 7, ENABLE = 3;
const bool RIGHT_FORWARD = HIGH;
#endif
const uint8_t LEFT_PWM = 6, RIGHT_PWM = 5;
const uint8_t IR_LEFT = A2, IR_CENTRE = A1, IR_RIGHT = A0, BATTERY = A3;
const uint8_t TRIGGER = 13, ECHO = 12, SERVO = 10, BUTTON = 2;

const uint16_t FRAME_MS = 40, WATCHDOG_MS = 400;
// A ping leaves this long before every second frame: time for an echo from the longest range.
const uint16_t PING_LEAD_MS = 25;
const uint16_t LONGEST_RANGE_MM = 4000;
// Speed mode is open loop, with one real car's figures.
const int32_t MICRONS_PER_S_PER_COUNT = 3160, LEAST_MOVING_PWM = 30;
const uint8_t DRIVE_LENGTH = 16, TELEMETRY_LENGTH = 27;  // without and with the braces

struct Readings { uint16_t ms, left, centre, right, rangeMm, battery, angle; uint8_t flags; };

uint8_t appliedSequence = 0;
uint32_t drivenAt = 0, frameAt = 0;
uint32_t sampledAt = -2;  // just before the frames, so that the gyro never holds one up
bool held = true;  // by the watchdog
bool motorsRun = false, gyroAsked = false;
bool pingWanted = true, pingSent = false;
uint16_t rangeMm = 0;
volatile uint32_t echoBegan = 0, echoUs = 0;
volatile bool echoRose = false;

// ---- Motors and servo

void setMotors(int16_t left, int16_t right) {
  digitalWrite(LEFT_DIRECTION, left >= 0);
  digitalWrite(RIGHT_DIRECTION, (right >= 0) == RIGHT_FORWARD);
  analogWrite(LEFT_PWM, abs(left));
  analogWrite(RIGHT_PWM, abs(right));
  motorsRun = left || right;
}

void stopMotors() {
  setMotors(0, 0);
  held = true;
}

int16_t toPwm(int32_t value, bool raw) {
  if (!raw && value != 0) {
    int32_t size = max(labs(value) * 1000 / MICRONS_PER_S_PER_COUNT, LEAST_MOVING_PWM);
    value = value < 0 ? -size : size;
  }
  return constrain(value, -255, 255);
}

// Timer 1 makes the pulses in hardware, counting half microseconds.
void setServo(uint8_t degrees) { OCR1B = 2 * map(min(degrees, 180), 0, 180, 544, 2400); }

// ---- Ultrasonic sensor. pulseIn would block, and would miss the time spent in interrupts.

ISR(PCINT0_vect) {
  if (digitalRead(ECHO)) {
    echoBegan = micros();
    echoRose = true;
  } else if (echoRose) {
    echoUs = micros() - echoBegan;
  }
}

void sendPing() {
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
    echoRose = false;
    echoUs = 0;
  }
  digitalWrite(TRIGGER, HIGH);
  delayMicroseconds(10);
  digitalWrite(TRIGGER, LOW);
  pingSent = true;
}

// An echo that has not ended by now, or a pin that is stuck high, is no echo.
void collectPing() {
  uint32_t mm;
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) { mm = echoUs; }
  mm = (mm * 10 + 29) / 58;
  rangeMm = mm <= LONGEST_RANGE_MM ? mm : 0;
}

// ---- Frames

uint8_t crc8(const char *text, uint8_t length) {
  uint8_t crc = 0;
  while (length--) crc = _crc8_ccitt_update(crc, *text++);
  return crc;
}

uint16_t hexField(const char *text, uint8_t digits) {
  uint16_t value = 0;
  for (; digits--; text++) value = value << 4 | (*text <= '9' ? *text - '0' : *text - 'A' + 10);
  return value;
}

// Adds the CRC and the closing brace. A frame that would have to wait is left out.
void sendFrame(char *frame, uint8_t length) {
  if (Serial.availableForWrite() < length) return;
  sprintf(frame + length - 3, "%02X}", crc8(frame + 1, length - 4));
  Serial.write(frame, length);
}

Readings takeReadings(bool newPing) {
  Readings now;
  now.ms = millis();
  now.battery = analogRead(BATTERY);
  now.left = analogRead(IR_LEFT);
  now.centre = analogRead(IR_CENTRE);
  now.right = analogRead(IR_RIGHT);
  now.rangeMm = rangeMm;
  now.angle = gyro::angle();
  now.flags = (held && !motorsRun) | newPing << 1;
  return now;
}

// In 20 digits, so that a frame with the gyro is no longer: the Wi-Fi relay can carry no more.
void pack(char *text, const Readings &now) {
  uint32_t high = (uint32_t)now.left << 22 | (uint32_t)now.centre << 12 | now.right << 2;
  uint32_t low = (uint32_t)(now.rangeMm & 0x3FF) << 10 | min(now.battery, 0xFF) << 2 | now.flags;
  sprintf(text, "%04X%08lX%05lX%03X", now.ms, high | now.rangeMm >> 10, low, now.angle);
}

void sendTelemetry(const Readings &now) {
  char frame[TELEMETRY_LENGTH + 1];
  if (gyroAsked) {
    sprintf(frame, "{G%02X", appliedSequence);
    pack(frame + 4, now);
  } else {
    sprintf(frame, "{T%02X%04X%03X%03X%03X%03X%03X%X", appliedSequence, now.ms, now.left,
            now.centre, now.right, now.rangeMm, now.battery, now.flags);
  }
  sendFrame(frame, TELEMETRY_LENGTH);
}

#if __has_include("student.h")
#define HAS_STUDENT
#include "autonomy.h"
#endif

void takeOver() {
#ifdef HAS_STUDENT
  autonomy::end(BY_HOST);
  autonomy::watchedAt = millis() - autonomy::REPORTS_LAST_MS;
#endif
}

void obey(const char *frame, uint8_t length) {
  if (length == 7 && strcmp(frame, "\"N\":100") == 0) {  // the host has left the Wi-Fi
    takeOver();
    return stopMotors();
  }
  if (length != DRIVE_LENGTH) return;
  if (strspn(frame + 1, "0123456789ABCDEF") != DRIVE_LENGTH - 1) return;
  uint8_t mode = hexField(frame + 3, 1);
  if (mode > 1 || hexField(frame + 14, 2) != crc8(frame, 14)) return;
#ifdef HAS_STUDENT
  if (frame[0] == 'W') autonomy::greet();
#endif
  if (frame[0] != 'D' && frame[0] != 'A') return;
  takeOver();
  int16_t left = hexField(frame + 4, 4), right = hexField(frame + 8, 4);
  setMotors(toPwm(left, mode), toPwm(right, mode));
  gyroAsked = frame[0] == 'A';
  setServo(hexField(frame + 12, 2));
  appliedSequence = hexField(frame + 1, 2);
  drivenAt = millis();
  held = false;
}

void receive(char letter) {
  static char frame[DRIVE_LENGTH + 1];
  static int8_t length = -1;  // outside a frame
  if (letter == '{') {
    length = 0;
  } else if (letter == '}' && length >= 0) {
    frame[length] = '\0';
    obey(frame, length);
    length = -1;
  } else if (length >= 0 && length < DRIVE_LENGTH) {
    frame[length++] = letter;
  } else {
    length = -1;
  }
}

// Should the loop ever hang, the watchdog starts the sketch again, which stops the motors. It does
// so with no reset, since Arduino's old bootloader would leave the watchdog on and never get past it.
// Only a hang with interrupts off ends in a reset, one period later.
ISR(WDT_vect) {
  wdt_reset();
  UCSR0B = 0;
  asm volatile("jmp 0");
}

void setup() {
  const uint8_t outputs[] = {LEFT_PWM, RIGHT_PWM, LEFT_DIRECTION, RIGHT_DIRECTION, TRIGGER, SERVO};
  for (uint8_t pin : outputs) pinMode(pin, OUTPUT);
  stopMotors();
#ifndef VARIANT_DRV8835
  pinMode(ENABLE, OUTPUT);
  digitalWrite(ENABLE, HIGH);
#endif
  TCCR1A = _BV(COM1B1) | _BV(WGM11);  // fast PWM on pin 10, at 50 Hz
  TCCR1B = _BV(WGM13) | _BV(WGM12);
  ICR1 = 39999;
  setServo(90);
  TCCR1B |= _BV(CS11);
  PCMSK0 = _BV(digitalPinToPCMSKbit(ECHO));
  PCICR = _BV(PCIE0);
  Serial.begin(9600);
#ifdef HAS_STUDENT
  autonomy::begin();
#endif
  wdt_enable(WDTO_120MS);
  WDTCSR |= _BV(WDIE);
}

void loop() {
  wdt_reset();
  // Idle until the next interrupt, which the millisecond timer guarantees.
  if (Serial.available()) receive(Serial.read()); else sleep_mode();
  uint32_t now = millis();
  if (!held && now - drivenAt >= WATCHDOG_MS) stopMotors();
  if (pingWanted && !pingSent && now - frameAt >= FRAME_MS - PING_LEAD_MS) sendPing();
  if (now - sampledAt >= gyro::SAMPLE_MS) {
    sampledAt += gyro::SAMPLE_MS;
    gyro::sample(motorsRun);
  }
  if (now - frameAt >= FRAME_MS) {
    frameAt += FRAME_MS;
    if (pingSent) collectPing();
#ifdef HAS_STUDENT
    autonomy::tickAndReport(takeReadings(pingSent));
    autonomy::isHalfway = false;
#else
    sendTelemetry(takeReadings(pingSent));
#endif
    pingWanted = !pingSent;
    pingSent = false;
  }
#ifdef HAS_STUDENT
  if (!autonomy::isHalfway && now - frameAt >= autonomy::TICK_MS) {
    autonomy::tick(takeReadings(false));
    autonomy::isHalfway = true;
  }
#endif
}
