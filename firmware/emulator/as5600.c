// An AS5600 magnetic encoder.

#include "board.h"

enum { BUS_ADDRESS = 0x36, STATUS = 0x0B, RAW_ANGLE_HIGH, RAW_ANGLE_LOW, MAGNET_DETECTED = 0x20 };
enum { CYCLES_AT_100_KHZ = 160 };

static int answers(board_t *b, int bus_address) {
  b->as5600.latched = b->wires->angle;
  return bus_address == BUS_ADDRESS;
}

static uint8_t read_register(board_t *b, int address) {
  as5600_t *chip = &b->as5600;
  uint8_t byte = address == STATUS           ? b->wires->magnet
                 : address == RAW_ANGLE_HIGH ? chip->latched >> 8
                 : address == RAW_ANGLE_LOW  ? chip->latched
                                             : 0;
  if (address == RAW_ANGLE_HIGH) {
    if (chip->read_at) keep_most(&b->wires->longest_sample_gap, b->avr->cycle - chip->read_at);
    chip->read_at = b->avr->cycle;
  }
  // A clone is reported to corrupt bits above 100 kHz. How often is a guess: one byte in four.
  if (b->wires->fault == CLONE && i2c_cycles_per_bit(b->avr) < CYCLES_AT_100_KHZ) {
    chip->noise = chip->noise * 1103515245 + 12345;
    byte ^= 1u << (chip->noise >> 27);
  }
  return byte;
}

static void write_register(board_t *b, int address, uint8_t value) {}  // it has no settings here

static int runs_on(board_t *b) { return 1; }

const device_t AS5600 = {answers, read_register, write_register, runs_on};

void as5600_attach(board_t *b) { b->wires->magnet = MAGNET_DETECTED; }
