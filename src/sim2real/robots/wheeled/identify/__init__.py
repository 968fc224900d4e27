"""Fits a wheeled robot to any mix of a tracker, encoders and a gyro."""
