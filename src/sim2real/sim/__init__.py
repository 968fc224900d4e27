"""The simulator: batches of rigs in closed loop, and their scores."""
