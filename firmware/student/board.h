// Written by `sim2real firmware`, for autonomy.h.

#pragma once

// How the student stands. Its own stops are added to STOPPED, or to HELD if they lift again.
enum Standing : uint8_t { $standings };

$wiring

// `sim2real eval --firmware` looks for this in the binary.
const char LABEL[] PROGMEM = $label;
#define KEEP_LABEL() asm volatile("" : : "r"(LABEL))
