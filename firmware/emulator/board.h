// An ATmega328P in simavr with the parts that need microsecond timing: a UART, an HC-SR04, a
// stepper driver, an AS5600 and a gyro. Everything slower is wired up in Python
// (sources/avr/board.py).

#pragma once

#include <avr_ioport.h>
#include <sim_avr.h>
#include <sim_time.h>

// Shared with Python, where each field is explained.
typedef struct {
  int32_t echo_us, pings;
  int32_t step_pin, steps, shortest_pulse, shortest_setup;
  int32_t angle, magnet, fault, held_bits;
  int32_t overruns;
  int32_t gyro, gyro_up, gyro_restarts;
  float yaw_rate, gyro_bias;
  int32_t longest_step, longest_wait, longest_sample_gap;
} wires_t;

typedef struct { uint8_t bytes[1 << 16]; uint16_t head, tail; } queue_t;

typedef struct {
  queue_t to_board, from_board;
  int on_the_line;      // whether a byte is on its way in
  uint8_t received[3];  // the two-byte buffer, then the shift register
  int count;
} uart_t;

typedef enum { IDLE, STARTING, STARTED, ADDRESSING, WRITING, READING } bus_phase_t;

// A chip on the bus. `address` is that of a register.
typedef struct board board_t;
typedef struct {
  int (*answers)(board_t *b, int bus_address);  // a transfer begins, so it latches its outputs
  uint8_t (*read)(board_t *b, int address);
  void (*write)(board_t *b, int address, uint8_t value);
  int (*runs_on)(board_t *b);  // whether the register address rises with each byte
} device_t;

enum { STRAY_ZERO = 1, STALLED_BUS, UNPLUGGED, CLONE };  // faults of whatever is on the bus

typedef struct {
  bus_phase_t phase;
  const device_t *selected;
  int busy, pointer, pointed, clock_high;
} i2c_t;

typedef struct { int latched; unsigned noise; avr_cycle_count_t read_at; } as5600_t;

typedef struct {
  uint8_t registers[128];
  int chip;                               // that was last powered up
  double powered_at, woke_at, sample_at;  // s
  double filtered;                        // °/s
  int16_t outputs[6];                     // accelerations, then rates
  unsigned noise;
} gyro_t;

typedef struct { avr_cycle_count_t rose_at, turned_at; } stepper_t;

typedef struct { avr_cycle_count_t marked_at, spent, pending_at; } probe_t;

struct board {
  avr_io_t io;  // first, so that simavr's call at a reset can be cast back
  avr_t *avr;
  wires_t *wires;
  avr_cycle_count_t due;
  uart_t uart;
  i2c_t i2c;
  as5600_t as5600;
  gyro_t gyro;
  stepper_t stepper;
  probe_t probe;
};

extern const device_t AS5600, GYRO;

void uart_attach(board_t *b);
void uart_reset(board_t *b);
void i2c_attach(board_t *b);
void i2c_reset(board_t *b);
int i2c_cycles_per_bit(avr_t *avr);
void as5600_attach(board_t *b);
void gyro_catch_up(board_t *b);
void sonar_attach(board_t *b);
void stepper_attach(board_t *b);
void probe_attach(board_t *b);

static inline void keep_most(int32_t *most, avr_cycle_count_t cycles) {
  if (cycles > (avr_cycle_count_t)*most) *most = cycles;
}

static inline avr_irq_t *pin(board_t *b, char port, int bit) {
  return avr_io_getirq(b->avr, AVR_IOCTL_IOPORT_GETIRQ(port), bit);
}

static inline avr_int_vector_t *vector(board_t *b, int number) {
  avr_int_vector_t **each = b->avr->interrupts.vector;
  while ((*each)->vector != number) each++;
  return *each;
}

// For a flag that stays up while its handler runs, which simavr's own call leaves set.
static inline void lower_interrupt(board_t *b, int number) {
  avr_clear_interrupt(b->avr, vector(b, number));
  avr_regbit_clear(b->avr, vector(b, number)->raised);
}
