// Measures what a student costs: its step's cycles, the delay to interrupts, and the stack.

#include <string.h>

#include "board.h"

enum { GPIOR0 = 0x3E, RAM_START = 0x100, PAINT = 0xA5 };
enum { PCINT0_VECTOR = 3, TIMER1_COMPA_VECTOR = 11 };  // the echo's, and the step pulses'
enum { STEP_ENDS, STEP_RUNS, STEP_PAUSES };            // as the firmware writes them to GPIOR0

static void on_mark(avr_t *avr, avr_io_addr_t address, uint8_t value, void *param) {
  board_t *b = param;
  if (avr->data[address] == STEP_RUNS) b->probe.spent += avr->cycle - b->probe.marked_at;
  keep_most(&b->wires->longest_step, b->probe.spent);
  if (value == STEP_ENDS) b->probe.spent = 0;
  b->probe.marked_at = avr->cycle;
  avr->data[address] = value;
}

static void on_pending(avr_irq_t *irq, uint32_t pending, void *param) {
  board_t *b = param;
  if (pending && !irq->value) b->probe.pending_at = b->avr->cycle;
}

static void on_running(avr_irq_t *irq, uint32_t running, void *param) {
  board_t *b = param;
  if (running) keep_most(&b->wires->longest_wait, b->avr->cycle - b->probe.pending_at);
}

void probe_attach(board_t *b) {
  const int timed[] = {PCINT0_VECTOR, TIMER1_COMPA_VECTOR};
  for (int i = 0; i < 2; i++) {
    avr_irq_register_notify(vector(b, timed[i])->irq + AVR_INT_IRQ_PENDING, on_pending, b);
    avr_irq_register_notify(vector(b, timed[i])->irq + AVR_INT_IRQ_RUNNING, on_running, b);
  }
  avr_register_io_write(b->avr, GPIOR0, on_mark, b);
  memset(b->avr->data + RAM_START, PAINT, b->avr->ramend + 1 - RAM_START);
}

// The longest stretch of RAM that nothing has written: the room between variables and stack.
int board_spare_ram(board_t *b) {
  int longest = 0, length = 0;
  for (int address = RAM_START; address <= b->avr->ramend; address++) {
    length = b->avr->data[address] == PAINT ? length + 1 : 0;
    if (length > longest) longest = length;
  }
  return longest;
}
