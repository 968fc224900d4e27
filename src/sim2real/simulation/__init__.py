"""Batches of simulated rigs, and the environments built on them."""
