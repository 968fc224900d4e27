"""What the simulator of a legged robot has beyond its joints."""
