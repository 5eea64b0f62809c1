// The firmware of every ethobot board, for the Arduino Uno, Nano and Mega 2560.
//
// It streams raw ADC and encoder counts, and applies motor and servo commands. The driver converts
// them to and from SI units. serial/protocol.py specifies the frames.

#include <Arduino.h>
#include <avr/sleep.h>
#include <avr/wdt.h>
#include <util/atomic.h>
#include <util/crc16.h>

const uint32_t BAUD_RATE = 500000;  // Exact at 16 MHz.
const uint32_t COMMAND_TIMEOUT_US = 250000;
const uint16_t MIN_PERIOD_US = 4000;

const uint8_t ANALOG_INPUT_COUNT = 8, MOTOR_COUNT = 2, SERVO_SLOT_COUNT = 8;
const uint8_t PWM_PINS[MOTOR_COUNT] = {5, 6};
const uint8_t DIRECTION_PINS[MOTOR_COUNT] = {8, 12};
const uint8_t ENCODER_A[MOTOR_COUNT] = {2, 3};
const uint8_t ENCODER_B[MOTOR_COUNT] = {4, 7};
#ifdef __AVR_ATmega2560__
const uint8_t SERVO_PINS[] = {22, 23, 24, 25, 26, 27, 28, 29};
#else
const uint8_t SERVO_PINS[] = {9, 10, 11};
#endif
const uint8_t SERVO_COUNT = sizeof SERVO_PINS;
const uint16_t MIN_PULSE_US = 500, MAX_PULSE_US = 2400, SERVO_SLOT_US = 2500;

const uint8_t END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD;
const uint8_t SAMPLE_TYPE = 0x11, COMMAND_TYPE = 0x12;

struct __attribute__((packed)) Sample {
  uint8_t type, sequence;
  uint32_t time_us;
  uint8_t is_timed_out, servo_count;
  uint16_t bad_frame_count;
  uint16_t analog[ANALOG_INPUT_COUNT];
  int32_t encoders[MOTOR_COUNT];
};

struct __attribute__((packed)) Command {
  uint8_t type;
  uint16_t period_us;
  int16_t duties[MOTOR_COUNT];
  uint16_t pulses_us[SERVO_SLOT_COUNT];
};

Sample sample = {SAMPLE_TYPE, 0, 0, true, SERVO_COUNT, 0, {}, {}};
uint16_t period_us = 50000;
uint32_t last_command_us;
volatile int32_t encoders[MOTOR_COUNT];
volatile uint16_t pulses_us[SERVO_COUNT];

template <uint8_t motor>
void count_edge() {
  encoders[motor] += digitalRead(ENCODER_A[motor]) != digitalRead(ENCODER_B[motor]) ? 1 : -1;
}

// Timer 1 cycles through one time slot per servo. A pulse starts with its slot and ends at OCR1B.
uint8_t servo_slot;

ISR(TIMER1_COMPA_vect) {
  servo_slot = (servo_slot + 1) % SERVO_SLOT_COUNT;
  if (servo_slot < SERVO_COUNT && pulses_us[servo_slot]) {
    digitalWrite(SERVO_PINS[servo_slot], HIGH);
    OCR1B = 2 * pulses_us[servo_slot];
  }
}

ISR(TIMER1_COMPB_vect) {
  if (servo_slot < SERVO_COUNT) digitalWrite(SERVO_PINS[servo_slot], LOW);
}

void set_duty(uint8_t motor, int16_t duty) {
  duty = constrain(duty, -255, 255);
  digitalWrite(DIRECTION_PINS[motor], duty < 0);
  analogWrite(PWM_PINS[motor], abs(duty));
}

void apply_command(const Command &command) {
  last_command_us = micros();
  sample.is_timed_out = false;
  period_us = max(command.period_us, MIN_PERIOD_US);
  for (uint8_t motor = 0; motor < MOTOR_COUNT; motor++) {
    set_duty(motor, command.duties[motor]);
  }
  for (uint8_t servo = 0; servo < SERVO_COUNT; servo++) {
    if (const uint16_t pulse = command.pulses_us[servo]) {
      ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        pulses_us[servo] = constrain(pulse, MIN_PULSE_US, MAX_PULSE_US);
      }
    }
  }
}

uint16_t compute_crc(const uint8_t *bytes, uint8_t count) {
  uint16_t crc = 0xFFFF;
  while (count--) crc = _crc_xmodem_update(crc, *bytes++);
  return crc;
}

void receive_byte(uint8_t octet) {
  static union {
    Command command;
    uint8_t bytes[sizeof(Command) + 2];
  } frame;
  static uint8_t length;
  static bool is_escaped, is_corrupt;

  if (octet == END) {
    // The CRC over a payload followed by its own CRC is zero.
    const bool is_valid = !is_corrupt && !is_escaped && length == sizeof frame &&
                          compute_crc(frame.bytes, length) == 0 &&
                          frame.command.type == COMMAND_TYPE;
    if (is_valid) apply_command(frame.command);
    else if (length || is_corrupt) sample.bad_frame_count++;
    length = is_escaped = is_corrupt = 0;
  } else if (octet == ESCAPE && !is_escaped) {
    is_escaped = true;
  } else {
    if (is_escaped) {
      is_corrupt |= octet != ESCAPED_END && octet != ESCAPED_ESCAPE;
      octet = octet == ESCAPED_END ? END : ESCAPE;
      is_escaped = false;
    }
    if (length < sizeof frame) frame.bytes[length++] = octet;
    else is_corrupt = true;
  }
}

void write_escaped(uint8_t octet) {
  if (octet == END || octet == ESCAPE) {
    Serial.write(ESCAPE);
    octet = octet == END ? ESCAPED_END : ESCAPED_ESCAPE;
  }
  Serial.write(octet);
}

void send_sample() {
  for (uint8_t input = 0; input < ANALOG_INPUT_COUNT; input++) {
    analogRead(input);  // Discard: the sampling capacitor retains the previous input's charge.
    sample.analog[input] = analogRead(input);
  }
  ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
    sample.time_us = micros();
    for (uint8_t motor = 0; motor < MOTOR_COUNT; motor++) sample.encoders[motor] = encoders[motor];
  }
  sample.sequence++;
  const uint8_t *bytes = reinterpret_cast<const uint8_t *>(&sample);
  const uint16_t crc = compute_crc(bytes, sizeof sample);
  Serial.write(END);
  for (uint8_t index = 0; index < sizeof sample; index++) write_escaped(bytes[index]);
  write_escaped(highByte(crc));
  write_escaped(lowByte(crc));
  Serial.write(END);
}

void setup() {
  // If loop() hangs, the hardware watchdog resets the MCU, which tristates all pins.
  wdt_enable(WDTO_120MS);
  for (uint8_t motor = 0; motor < MOTOR_COUNT; motor++) {
    pinMode(PWM_PINS[motor], OUTPUT);
    pinMode(DIRECTION_PINS[motor], OUTPUT);
    pinMode(ENCODER_A[motor], INPUT_PULLUP);
    pinMode(ENCODER_B[motor], INPUT_PULLUP);
  }
  attachInterrupt(digitalPinToInterrupt(ENCODER_A[0]), count_edge<0>, CHANGE);
  attachInterrupt(digitalPinToInterrupt(ENCODER_A[1]), count_edge<1>, CHANGE);
  for (uint8_t pin : SERVO_PINS) pinMode(pin, OUTPUT);
  TCCR1B = TCCR1A = 0;
  OCR1A = 2 * SERVO_SLOT_US - 1;
  OCR1B = 2 * MIN_PULSE_US;
  TCCR1B = bit(WGM12) | bit(CS11);  // Two counts per microsecond, from 0 to OCR1A.
  TIMSK1 = bit(OCIE1A) | bit(OCIE1B);
#ifdef __AVR_ATmega2560__
  TCCR3B |= bit(WGM32);  // Fast PWM, for the same 977 Hz as on the smaller boards.
  TCCR4B |= bit(WGM42);
#endif
  ADCSRA = bit(ADEN) | bit(ADPS2) | bit(ADPS1);  // 52 microseconds per conversion.
  set_sleep_mode(SLEEP_MODE_IDLE);
  Serial.begin(BAUD_RATE);
}

void loop() {
  static uint32_t last_sample_us;

  wdt_reset();
  // Read the byte count once, so that continuous input cannot starve the timeout check.
  for (int count = Serial.available(); count > 0; count--) receive_byte(Serial.read());
  const uint32_t now_us = micros();
  // Expire early, because an iteration can spend 1 ms sleeping and 1 ms sampling.
  if (!sample.is_timed_out && now_us - last_command_us >= COMMAND_TIMEOUT_US - 3000) {
    sample.is_timed_out = true;
    for (uint8_t motor = 0; motor < MOTOR_COUNT; motor++) set_duty(motor, 0);
  }
  if (now_us - last_sample_us >= period_us) {
    const bool is_behind = now_us - last_sample_us >= 2UL * period_us;
    last_sample_us = is_behind ? now_us : last_sample_us + period_us;
    send_sample();
  }
  if (!Serial.available()) sleep_mode();
}
