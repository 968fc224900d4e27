include ../arduino.mk
