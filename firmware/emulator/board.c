// The chip itself, as Python calls it.

#include "board.h"

#include <stdlib.h>

#include <avr_adc.h>
#include <avr_extint.h>
#include <sim_core.h>

enum { INTERRUPT_RESPONSE = 4 };  // cycles, which simavr leaves out
enum { WATCHDOG_VECTOR = 6, WDTCSR = 0x60, WDIF = 0x80, WDIE = 0x40, WDE = 0x08 };

static void quiet(avr_t *avr, const int level, const char *format, va_list arguments) {}

static void skip(avr_t *avr, avr_cycle_count_t cycles) {}  // by default, simavr would really sleep

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *param) { return 0; }

static void on_interrupt(avr_irq_t *irq, uint32_t running, void *avr) {
  if (running) ((avr_t *)avr)->cycle += INTERRUPT_RESPONSE;
}

// If the watchdog's interrupt is not served, the chip resets at the next time-out. simavr would
// raise the interrupt again for ever.
static avr_cycle_count_t reset_if_unserved(avr_t *avr, avr_cycle_count_t when, void *param) {
  if ((avr->data[WDTCSR] & (WDIF | WDE)) == (WDIF | WDE)) avr->data[WDTCSR] &= ~WDIE;
  return 0;
}

static void on_watchdog(avr_irq_t *irq, uint32_t pending, void *avr) {
  if (pending) avr_cycle_timer_register_usec(avr, 10000, reset_if_unserved, NULL);
}

// Also when the chip's own watchdog resets it.
static void on_reset(avr_io_t *io) {
  uart_reset((board_t *)io);
  i2c_reset((board_t *)io);
}

void board_reset(board_t *b) {
  avr_reset(b->avr);
  // Otherwise simavr looks at a low D2 or D3 at every cycle, in case it is an interrupt.
  for (int line = 0; line < 2; line++) avr_extint_set_strict_lvl_trig(b->avr, line, 0);
  b->due = b->avr->cycle;
}

board_t *board_new(uint8_t *code, int size, wires_t *wires) {
  avr_global_logger_set(quiet);
  board_t *b = calloc(1, sizeof *b);
  avr_t *avr = b->avr = avr_make_mcu_by_name("atmega328p");
  b->wires = wires;
  avr_init(avr);
  avr->sleep = skip;
  avr->frequency = 16000000;
  avr->vcc = avr->avcc = avr->aref = 5000;
  avr_loadcode(avr, code, size, 0);
  avr->codeend = avr->flashend;
  for (int i = 0; i < avr->interrupts.vector_count; i++)
    avr_irq_register_notify(avr->interrupts.vector[i]->irq + AVR_INT_IRQ_RUNNING, on_interrupt, avr);
  avr_irq_register_notify(vector(b, WATCHDOG_VECTOR)->irq + AVR_INT_IRQ_PENDING, on_watchdog, avr);
  b->io = (avr_io_t){.kind = "board", .reset = on_reset};
  avr_register_io(avr, &b->io);
  uart_attach(b);
  i2c_attach(b);
  as5600_attach(b);
  sonar_attach(b);
  stepper_attach(b);
  probe_attach(b);
  board_reset(b);
  return b;
}

// Into the top of the flash, where the fuses then have each reset begin.
void board_add_bootloader(board_t *b, uint8_t *code, int size, int start) {
  avr_loadcode(b->avr, code, size, start);
  b->avr->reset_pc = start;
  board_reset(b);
}

void board_free(board_t *b) {
  avr_terminate(b->avr);
  free(b->avr);
  free(b);
}

int board_run(board_t *b, int microseconds) {
  b->due += avr_usec_to_cycles(b->avr, microseconds);
  if (b->due > b->avr->cycle) avr_cycle_timer_register(b->avr, b->due - b->avr->cycle, wake, b);
  while (b->avr->cycle < b->due)
    if (avr_run(b->avr) >= cpu_Done) return 1;
  gyro_catch_up(b);  // before Python changes its rate
  return 0;
}

void board_set_analog(board_t *b, int channel, int counts) {
  avr_raise_irq(avr_io_getirq(b->avr, AVR_IOCTL_ADC_GETIRQ, channel), (counts * 5000 + 1022) / 1023);
}

// A pin of port D that something outside holds at a level, whatever its pull-up says.
void board_hold(board_t *b, int bit, int level) {
  avr_ioport_external_t held = {.name = 'D', .mask = 1 << bit, .value = level << bit};
  avr_ioctl(b->avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &held);
  avr_raise_irq(pin(b, 'D', bit), !level);  // simavr passes on only changes, even after a reset
  avr_raise_irq(pin(b, 'D', bit), level);
}

// As a fault of the program would: it spins on the spot, with its interrupts running or not.
void board_hang(board_t *b, int interrupts) {
  avr_t *avr = b->avr;
  while (!avr->sreg[S_I]) avr_run(avr);
  avr_sreg_set(avr, S_I, interrupts);
  avr->pc = avr->flashend - 1;
  avr->flash[avr->pc] = 0xFF, avr->flash[avr->pc + 1] = 0xCF;  // rjmp to itself
  avr->state = cpu_Running;
}

int board_register(board_t *b, int address) { return b->avr->data[address]; }
