// An ATmega328P in simavr with the parts that need microsecond timing: a UART, an HC-SR04, a
// stepper driver and an AS5600. Everything slower is wired up in Python (hardware/board.py).

#include <stdlib.h>

#include <avr_adc.h>
#include <avr_extint.h>
#include <avr_ioport.h>
#include <avr_twi.h>
#include <avr_uart.h>
#include <sim_avr.h>
#include <sim_elf.h>
#include <sim_time.h>

enum { QUEUE = 1 << 16, PORTD = 0x2B, DDRD = 0x2A, AS5600 = 0x36, ECHO_DELAY_US = 450 };
enum { TWCR = 0xBC, TWIE = 1, STRAY_ZERO = 1, STALLED_BUS = 2 };

typedef struct { int32_t echo_us, pings, steps, angle, fault; } wires_t;
typedef struct { uint8_t bytes[QUEUE]; uint16_t head, tail; } queue_t;

typedef struct {
  avr_t *avr;
  wires_t *wires;
  avr_cycle_count_t due;
  queue_t to_board, from_board;
  int uart_full, selected, pointer, latched;
} board_t;

static avr_irq_t *pin(board_t *b, char port, int bit) {
  return avr_io_getirq(b->avr, AVR_IOCTL_IOPORT_GETIRQ(port), bit);
}

static avr_irq_t *uart(board_t *b, int line) {
  return avr_io_getirq(b->avr, AVR_IOCTL_UART_GETIRQ('0'), line);
}

static avr_irq_t *twi(board_t *b, int line) {
  return avr_io_getirq(b->avr, AVR_IOCTL_TWI_GETIRQ(0), line);
}

// ---- UART

static void feed_uart(board_t *b) {
  while (!b->uart_full && b->to_board.head != b->to_board.tail)
    avr_raise_irq(uart(b, UART_IRQ_INPUT), b->to_board.bytes[b->to_board.tail++]);
}

static void on_uart_room(avr_irq_t *irq, uint32_t value, void *b) { ((board_t *)b)->uart_full = 0; }

static void on_uart_full(avr_irq_t *irq, uint32_t value, void *b) {
  ((board_t *)b)->uart_full = value;
}

static void on_uart_byte(avr_irq_t *irq, uint32_t value, void *param) {
  board_t *b = param;
  b->from_board.bytes[b->from_board.head++] = value;
}

// ---- HC-SR04: trigger on D13, echo on D12

static avr_cycle_count_t end_echo(avr_t *avr, avr_cycle_count_t when, void *b) {
  avr_raise_irq(pin(b, 'B', 4), 0);
  return 0;
}

static avr_cycle_count_t begin_echo(avr_t *avr, avr_cycle_count_t when, void *param) {
  board_t *b = param;
  avr_raise_irq(pin(b, 'B', 4), 1);
  // With no echo, the sensor gives up after 38 ms.
  if (b->wires->echo_us >= 0)
    avr_cycle_timer_register_usec(avr, b->wires->echo_us ? b->wires->echo_us : 38000, end_echo, b);
  return 0;
}

static void on_trigger(avr_irq_t *irq, uint32_t value, void *param) {
  board_t *b = param;
  if (!irq->value || value) return;
  b->wires->pings++;
  avr_cycle_timer_register_usec(b->avr, ECHO_DELAY_US, begin_echo, b);
}

// ---- Stepper driver: STEP on D9, DIR on D2, ENABLE on D5 and active low

static void on_step(avr_irq_t *irq, uint32_t value, void *param) {
  board_t *b = param;
  uint8_t port = b->avr->data[PORTD], enabled = b->avr->data[DDRD] & ~port & 1 << 5;
  if (value && !irq->value && enabled) b->wires->steps += port & 1 << 2 ? 1 : -1;
}

// ---- AS5600: the raw angle is in registers 0x0C and 0x0D

static void on_twi(avr_irq_t *irq, uint32_t value, void *param) {
  board_t *b = param;
  avr_twi_msg_irq_t message = {.u.v = value};
  uint8_t condition = message.u.twi.msg, address = message.u.twi.addr;
  if (b->wires->fault == STALLED_BUS) {  // the interrupt that ends this transfer never comes
    b->avr->data[TWCR] &= ~TWIE;
    return;
  }
  if (condition & TWI_COND_STOP) b->selected = 0;
  if (condition & TWI_COND_START) {
    b->selected = address >> 1 == AS5600;
    b->latched = b->wires->fault == STRAY_ZERO ? 0 : b->wires->angle;
  }
  if (!b->selected) return;
  if (condition & TWI_COND_WRITE) b->pointer = message.u.twi.data;
  if (condition & (TWI_COND_START | TWI_COND_WRITE))
    avr_raise_irq(twi(b, TWI_IRQ_INPUT), avr_twi_irq_msg(TWI_COND_ACK, address, 1));
  if (condition & TWI_COND_READ) {
    uint8_t data = b->pointer == 0x0C ? b->latched >> 8 : b->pointer == 0x0D ? b->latched : 0;
    b->pointer++;
    avr_raise_irq(twi(b, TWI_IRQ_INPUT), avr_twi_irq_msg(TWI_COND_READ, address, data));
  }
}

// ---- What Python calls

static void quiet(avr_t *avr, const int level, const char *format, va_list arguments) {}

static void skip(avr_t *avr, avr_cycle_count_t cycles) {}  // by default, simavr would really sleep

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *param) { return 0; }

void board_reset(board_t *b) {
  uint32_t flags = 0;  // no echo to the console, and no sleeping while the firmware polls
  avr_reset(b->avr);
  avr_ioctl(b->avr, AVR_IOCTL_UART_SET_FLAGS('0'), &flags);
  // Otherwise simavr looks at a low D2 or D3 at every cycle, in case it is an interrupt.
  for (int line = 0; line < 2; line++) avr_extint_set_strict_lvl_trig(b->avr, line, 0);
  b->due = b->avr->cycle;
  b->uart_full = 0;
  b->to_board.tail = b->to_board.head;
}

board_t *board_new(const char *path, wires_t *wires) {
  elf_firmware_t firmware = {0};
  avr_global_logger_set(quiet);
  if (elf_read_firmware(path, &firmware)) return NULL;
  board_t *b = calloc(1, sizeof *b);
  b->wires = wires;
  b->avr = avr_make_mcu_by_name("atmega328p");
  avr_init(b->avr);
  b->avr->sleep = skip;
  firmware.frequency = 16000000;
  firmware.vcc = firmware.avcc = firmware.aref = 5000;
  avr_load_firmware(b->avr, &firmware);
  avr_irq_register_notify(uart(b, UART_IRQ_OUTPUT), on_uart_byte, b);
  avr_irq_register_notify(uart(b, UART_IRQ_OUT_XON), on_uart_room, b);
  avr_irq_register_notify(uart(b, UART_IRQ_OUT_XOFF), on_uart_full, b);
  avr_irq_register_notify(pin(b, 'B', 5), on_trigger, b);
  avr_irq_register_notify(pin(b, 'B', 1), on_step, b);
  avr_irq_register_notify(twi(b, TWI_IRQ_OUTPUT), on_twi, b);
  board_reset(b);
  return b;
}

int board_run(board_t *b, int microseconds) {
  feed_uart(b);
  b->due += avr_usec_to_cycles(b->avr, microseconds);
  if (b->due > b->avr->cycle) avr_cycle_timer_register(b->avr, b->due - b->avr->cycle, wake, b);
  while (b->avr->cycle < b->due)
    if (avr_run(b->avr) >= cpu_Done) return 1;
  return 0;
}

void board_write(board_t *b, const uint8_t *bytes, int count) {
  while (count--) b->to_board.bytes[b->to_board.head++] = *bytes++;
}

int board_read(board_t *b, uint8_t *bytes, int room) {
  int count = 0;
  while (count < room && b->from_board.tail != b->from_board.head)
    bytes[count++] = b->from_board.bytes[b->from_board.tail++];
  return count;
}

void board_set_analog(board_t *b, int channel, int counts) {
  avr_raise_irq(avr_io_getirq(b->avr, AVR_IOCTL_ADC_GETIRQ, channel), (counts * 5000 + 1022) / 1023);
}

int board_register(board_t *b, int address) { return b->avr->data[address]; }
