"""The ready task `push`: push a cube to a goal on the table."""
