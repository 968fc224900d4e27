# Builds the sketch in the including folder with Debian's arduino-mk. `sim2real firmware` runs it.
ARDUINO_DIR ?= /usr/share/arduino
ARDMK_DIR ?= /usr/share/arduino
BOARD_TAG = uno
OBJDIR = build
TARGET = $(notdir $(CURDIR))
ARDUINO_QUIET = 1
# Debian's Arduino core uses DECIMAL_DIG, which its avr-gcc does not define.
CPPFLAGS += -DDECIMAL_DIG=17 -DVARIANT_$(SKETCH_VARIANT)
# sim2real checks the size itself, and says more.
HEX_MAXIMUM_SIZE = 1000000
include $(ARDMK_DIR)/Arduino.mk
