emulator.so: emulator.c
	$(CC) -O2 -Wall -shared -fPIC -I/usr/include/simavr -o $@ $< -lsimavr -lelf
