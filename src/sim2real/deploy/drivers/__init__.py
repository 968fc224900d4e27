"""Where readings come from and commands go: ports, transports and drivers."""
