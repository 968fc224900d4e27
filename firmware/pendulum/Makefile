CPPFLAGS += -DSTUDENT_PAUSES
include ../arduino.mk
