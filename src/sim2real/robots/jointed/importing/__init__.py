"""Turns a maker's MJCF or URDF into the one model file of a rig."""
