"""Fitting a simulator to recordings, and holding it to them, for any rig."""
