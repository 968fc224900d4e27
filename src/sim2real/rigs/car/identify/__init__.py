"""Fits the simulated car to measurements, and compares it with recorded runs."""
