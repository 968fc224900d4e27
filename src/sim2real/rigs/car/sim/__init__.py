"""The simulated car, its course and its referee."""
