# Builds and uploads the firmware with Debian's or Ubuntu's packages:
#   apt install gcc-avr avr-libc arduino-core-avr avrdude make
#   make upload BOARD=nano PORT=/dev/ttyUSB0
BOARD ?= nano
PORT ?= /dev/ttyUSB0
BUILD ?= $(HOME)/.cache/ethobot/firmware-$(BOARD)
ARDUINO ?= /usr/share/arduino/hardware/arduino/avr

# MCU, pin variant, upload protocol and upload speed.
uno := atmega328p standard arduino 115200
nano := atmega328p eightanaloginputs arduino 115200
nano-old := atmega328p eightanaloginputs arduino 57600
mega := atmega2560 mega wiring 115200
ifndef $(BOARD)
$(error BOARD must be uno, nano, nano-old or mega)
endif
MCU := $(word 1,$($(BOARD)))

CORE := $(ARDUINO)/cores/arduino
CORE_C := $(addprefix $(CORE)/,wiring.c wiring_analog.c wiring_digital.c WInterrupts.c hooks.c)
CORE_CPP := $(addprefix $(CORE)/,main.cpp HardwareSerial.cpp HardwareSerial0.cpp Print.cpp abi.cpp)
# The core's String class needs DECIMAL_DIG, which this compiler's float.h hides from C++.
FLAGS := -mmcu=$(MCU) -DF_CPU=16000000L -DDECIMAL_DIG=__DECIMAL_DIG__ -Os -ffunction-sections \
	-fdata-sections -I$(CORE) -I$(ARDUINO)/variants/$(word 2,$($(BOARD)))
CPP_FLAGS := $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics

.PHONY: all upload
all: $(BUILD)/firmware.hex

upload: $(BUILD)/firmware.hex
	avrdude -p $(MCU) -c $(word 3,$($(BOARD))) -b $(word 4,$($(BOARD))) -P $(PORT) -D -U flash:w:$<:i

$(BUILD)/firmware.hex: $(BUILD)/firmware.elf
	avr-objcopy -O ihex -R .eeprom $< $@

$(BUILD)/firmware.elf: ethobot_board/ethobot_board.ino Makefile
	mkdir -p $(BUILD)
	cd $(BUILD) && avr-gcc $(FLAGS) -c $(CORE_C) && avr-g++ $(CPP_FLAGS) -c $(CORE_CPP)
	avr-g++ $(CPP_FLAGS) -Wall -Wextra -Werror -x c++ -c $< -o $(BUILD)/sketch.o
	avr-gcc -mmcu=$(MCU) -Wl,--gc-sections $(BUILD)/*.o -o $@
