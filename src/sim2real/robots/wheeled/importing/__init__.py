"""Finds what kind of wheeled robot a maker's model is, with its sizes and its looks."""
