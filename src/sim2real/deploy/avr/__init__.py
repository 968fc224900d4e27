"""Building firmware for the ATmega328P, and running it in an emulator."""
