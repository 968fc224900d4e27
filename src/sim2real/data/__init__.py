"""Recorded runs: bags, and the logs that other programs write."""
