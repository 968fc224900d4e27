"""What talking to any real rig takes: ports, transports, drivers, experiments and firmware."""
