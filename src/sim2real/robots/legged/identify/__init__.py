"""Fits a legged robot's motors to logs that were taken on a stand."""
