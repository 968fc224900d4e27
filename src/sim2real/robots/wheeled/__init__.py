"""Wheeled robots: differential, skid-steer and Ackermann."""
