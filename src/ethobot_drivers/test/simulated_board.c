// Runs the compiled firmware in simavr in real time, with its UART on a pseudo-terminal.
//
// Usage: simulated_board MCU FIRMWARE.elf
// Prints `port PATH`, and then one line per event:
//   duty MOTOR FRACTION        the signed PWM duty over the last window, when it changes
//   stop_delay MOTOR SECONDS   from the last received byte to the last PWM edge, when PWM stops
//   pulse SERVO MICROSECONDS   the pulse width, when it changes
// Reads `analog PIN MILLIVOLTS` and `encoder MOTOR EDGES_OF_A` from standard input.

#define _GNU_SOURCE
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <simavr/avr_adc.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <simavr/sim_time.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { CLOCK_HZ = 16000000, CYCLES_PER_US = CLOCK_HZ / 1000000, STEP_US = 250, WINDOW_US = 20480 };
enum { MOTOR_COUNT = 2, SERVO_COUNT = 8 };

// The port and bit of each Arduino pin that the firmware uses, from the boards' schematics.
typedef struct {
  const char *pwm[MOTOR_COUNT], *direction[MOTOR_COUNT];
  const char *encoder_a[MOTOR_COUNT], *encoder_b[MOTOR_COUNT], *servo[SERVO_COUNT];
} PinMap;
static const PinMap NANO_PINS = {{"D5", "D6"}, {"B0", "B4"}, {"D2", "D3"}, {"D4", "D7"},
                                 {"B1", "B2", "B3"}};
static const PinMap MEGA_PINS = {{"E3", "H3"}, {"H5", "B6"}, {"E4", "E5"}, {"G5", "H4"},
                                 {"A0", "A1", "A2", "A3", "A4", "A5", "A6", "A7"}};

typedef struct {
  int is_high, reported_value, is_reversed;
  avr_cycle_count_t edge_cycle, high_cycles;
} PinProbe;

static avr_t *avr;
static const PinMap *pins;
static int master_fd, is_uart_ready = 1;
static int pending_encoder_steps[MOTOR_COUNT], encoder_phases[MOTOR_COUNT];
static PinProbe motors[MOTOR_COUNT], servos[SERVO_COUNT];
static avr_cycle_count_t last_receive_cycle;
static struct timespec start_time;

static avr_irq_t *get_pin_irq(const char *name) {
  return avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(name[0]), name[1] - '0');
}

static avr_irq_t *get_uart_irq(int signal) {
  return avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), signal);
}

static void on_uart_output(avr_irq_t *irq, uint32_t value, void *unused) {
  const char octet = value;
  if (write(master_fd, &octet, 1) < 0) return;  // Like a real UART, drop what is not read.
}

static void on_flow_control(avr_irq_t *irq, uint32_t value, void *is_xon) {
  is_uart_ready = is_xon != NULL;
}

static void on_motor_pin(avr_irq_t *irq, uint32_t value, void *motor) {
  PinProbe *probe = motor;
  if (probe->is_high == (int)(value & 1)) return;
  if (probe->is_high) probe->high_cycles += avr->cycle - probe->edge_cycle;
  probe->is_high = value & 1;
  probe->edge_cycle = avr->cycle;
}

static void on_servo_pin(avr_irq_t *irq, uint32_t value, void *servo) {
  PinProbe *probe = servo;
  if (probe->is_high == (int)value) return;
  const int width_us = (avr->cycle - probe->edge_cycle) / CYCLES_PER_US;
  if (!value && abs(width_us - probe->reported_value) > 20) {
    printf("pulse %d %d\n", (int)(probe - servos), width_us);
    probe->reported_value = width_us;
  }
  probe->is_high = value;
  probe->edge_cycle = avr->cycle;
}

static avr_cycle_count_t report_duties(avr_t *mcu, avr_cycle_count_t cycle, void *unused) {
  const avr_cycle_count_t window_cycles = avr_usec_to_cycles(avr, WINDOW_US);
  for (int motor = 0; motor < MOTOR_COUNT; motor++) {
    PinProbe *probe = motors + motor;
    if (probe->is_high) {
      probe->high_cycles += avr->cycle - probe->edge_cycle;
      probe->edge_cycle = avr->cycle;
    }
    const int percent = (100 * probe->high_cycles + window_cycles - 1) / window_cycles;
    const int is_reversed = get_pin_irq(pins->direction[motor])->value;
    if (!percent && probe->reported_value)
      printf("stop_delay %d %f\n", motor, (1. * probe->edge_cycle - last_receive_cycle) / CLOCK_HZ);
    if (percent != probe->reported_value || is_reversed != probe->is_reversed)
      printf("duty %d %f\n", motor, (is_reversed ? -1. : 1.) * probe->high_cycles / window_cycles);
    probe->reported_value = percent;
    probe->is_reversed = is_reversed;
    probe->high_cycles = 0;
  }
  return cycle + window_cycles;
}

static void read_commands(void) {
  struct pollfd input = {STDIN_FILENO, POLLIN};
  char line[64], command[16];
  int index, value;
  while (poll(&input, 1, 0) > 0) {
    if (!fgets(line, sizeof line, stdin)) exit(0);
    sscanf(line, "%15s %d %d", command, &index, &value);
    if (!strcmp(command, "encoder")) pending_encoder_steps[index] += 2 * value;
    else avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + index), value);
  }
}

static void step_encoders(void) {
  for (int motor = 0; motor < MOTOR_COUNT; motor++) {
    if (!pending_encoder_steps[motor]) continue;
    const int step = pending_encoder_steps[motor] > 0 ? 1 : -1;
    pending_encoder_steps[motor] -= step;
    const int phase = encoder_phases[motor] = (encoder_phases[motor] + step) & 3;
    // The forward quadrature sequence from both high: A falls, B falls, A rises, B rises.
    avr_raise_irq(get_pin_irq(pins->encoder_a[motor]), phase == 0 || phase == 3);
    avr_raise_irq(get_pin_irq(pins->encoder_b[motor]), phase < 2);
  }
}

// Steps the encoders. Once per millisecond, also reads input and sleeps to match real time.
static avr_cycle_count_t process_io(avr_t *mcu, avr_cycle_count_t cycle, void *unused) {
  static int call_count;
  step_encoders();
  if (call_count++ % (1000 / STEP_US) == 0) {
    read_commands();
    for (unsigned char octet; is_uart_ready && read(master_fd, &octet, 1) == 1;) {
      avr_raise_irq(get_uart_irq(UART_IRQ_INPUT), octet);
      last_receive_cycle = avr->cycle;
    }
    const long long ns = start_time.tv_nsec + cycle * 1000 / CYCLES_PER_US;
    const struct timespec wake_time = {start_time.tv_sec + ns / 1000000000, ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake_time, NULL);
  }
  return cycle + avr_usec_to_cycles(avr, STEP_US);
}

static void skip_sleep(avr_t *mcu, avr_cycle_count_t cycle_count) {}

int main(int argc, char **argv) {
  elf_firmware_t firmware = {0};
  if (argc != 3 || elf_read_firmware(argv[2], &firmware)) return 2;
  pins = strcmp(argv[1], "atmega2560") ? &NANO_PINS : &MEGA_PINS;
  avr = avr_make_mcu_by_name(argv[1]);
  avr_init(avr);
  avr_load_firmware(avr, &firmware);
  avr->frequency = CLOCK_HZ;
  avr->vcc = avr->avcc = avr->aref = 5000;
  avr->sleep = skip_sleep;

  int slave_fd;
  struct termios raw_mode = {0};
  cfmakeraw(&raw_mode);
  if (openpty(&master_fd, &slave_fd, NULL, &raw_mode, NULL)) return 1;
  fcntl(master_fd, F_SETFL, O_NONBLOCK);
  setvbuf(stdin, NULL, _IONBF, 0);
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("\nport %s\n", ttyname(slave_fd));

  uint32_t uart_flags = 0;
  avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &uart_flags);
  avr_irq_register_notify(get_uart_irq(UART_IRQ_OUTPUT), on_uart_output, NULL);
  avr_irq_register_notify(get_uart_irq(UART_IRQ_OUT_XON), on_flow_control, &is_uart_ready);
  avr_irq_register_notify(get_uart_irq(UART_IRQ_OUT_XOFF), on_flow_control, NULL);
  for (int motor = 0; motor < MOTOR_COUNT; motor++)
    avr_irq_register_notify(get_pin_irq(pins->pwm[motor]), on_motor_pin, motors + motor);
  for (int servo = 0; servo < SERVO_COUNT && pins->servo[servo]; servo++)
    avr_irq_register_notify(get_pin_irq(pins->servo[servo]), on_servo_pin, servos + servo);

  clock_gettime(CLOCK_MONOTONIC, &start_time);
  avr_cycle_timer_register_usec(avr, STEP_US, process_io, NULL);
  avr_cycle_timer_register_usec(avr, WINDOW_US, report_duties, NULL);
  for (int state = cpu_Running; state != cpu_Done && state != cpu_Crashed;) state = avr_run(avr);
  return 1;
}
