"""Fits a jointed robot's simulator to its logs."""
