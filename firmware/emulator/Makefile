emulator.so: $(wildcard *.c *.h)
	$(CC) -O2 -Wall -shared -fPIC -I/usr/include/simavr -o $@ $(wildcard *.c) -lsimavr -lm
