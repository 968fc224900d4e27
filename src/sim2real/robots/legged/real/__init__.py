"""A legged robot's hardware: its guard and stops, its IMU, and its checks."""
