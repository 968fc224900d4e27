// Finds the host's requests in a stream that has no framing, so that a lost byte costs only the
// request that it was in. Bytes are judged a burst at a time, as the host wrote them.

#pragma once

#include "uart.h"

#if __has_include("student.h")
#define HAS_STUDENT 1
#else
#define HAS_STUDENT 0
#endif

enum Request : uint8_t {
  READY = 1, READ_STATE, SET_ACCELERATION, ENGAGE, DISENGAGE, ZERO_PENDULUM, SET_TARGET, ZERO_ARM,
  READ_STATUS, IDENTIFY = 0xA5, READ_STUDENT, START_STUDENT
};

namespace requests {

const uint8_t PAYLOAD = sizeof(float);
const uint8_t QUIET_US = 40;        // without a byte, which end a burst
const uint16_t PAYLOAD_US = 20000;  // that the rest of a payload is waited for

bool isNumbered(uint8_t byte) { return byte >= READY && byte <= READ_STATUS; }

bool hasPayload(uint8_t byte) {
  return byte == SET_ACCELERATION || byte == SET_TARGET || (HAS_STUDENT && byte == START_STUDENT);
}

// A payload that lost a byte ends in the next request's number. A true one never does, since
// that would be a float under 1e-32.
bool lostAByte(uint8_t start) { return isNumbered(uart::peek(start + PAYLOAD)); }

enum Burst { WHOLE, UNFINISHED, HEADLESS };

// A payload that lost its request reads as four requests, and nearly always one is unknown.
// Obeying the others might zero the arm.
Burst judge(uint8_t length) {
  uint8_t index = 0, loose = 0;
  bool unknown = false;
  while (index < length) {
    uint8_t byte = uart::peek(index);
    if (!hasPayload(byte)) {
      unknown |= !isNumbered(byte) && byte != IDENTIFY && !(HAS_STUDENT && byte == READ_STUDENT);
      loose++;
      index++;
    } else if (length - index <= PAYLOAD) {
      return unknown ? HEADLESS : UNFINISHED;
    } else {
      index += lostAByte(index) ? PAYLOAD : 1 + PAYLOAD;
    }
  }
  return unknown && loose >= PAYLOAD ? HEADLESS : WHOLE;
}

void obeyBurst(uint8_t length, void (*obey)(uint8_t, float)) {
  uint8_t index = 0;
  while (index < length) {
    uint8_t request = uart::peek(index);
    float value = 0;
    if (hasPayload(request) && lostAByte(index)) {
      index += PAYLOAD;
      continue;
    }
    index++;
    if (hasPayload(request))
      for (uint8_t i = 0; i < PAYLOAD; i++) ((uint8_t *)&value)[i] = uart::peek(index++);
    obey(request, value);
  }
}

// Calls `obey` with each request that has come whole, and its payload if it has one.
void receive(void (*obey)(uint8_t, float)) {
  static uint8_t seen = 0;
  static uint32_t lastByteAt = 0;
  uint8_t length = uart::available();
  if (!length) return;
  if (length != seen) lastByteAt = micros();
  seen = length;
  uint32_t quiet = micros() - lastByteAt;
  if (quiet < QUIET_US || length != uart::available()) return;
  Burst burst = judge(length);
  if (burst == UNFINISHED && quiet < PAYLOAD_US) return;
  if (burst == WHOLE) obeyBurst(length, obey);
  uart::drop(length);
  seen = 0;
}

}  // namespace requests
