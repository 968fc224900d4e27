"""From measurements of a cheap robot to a learned controller that works on it."""
