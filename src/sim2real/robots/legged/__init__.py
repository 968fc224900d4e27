"""Robots that stand on legs, with feet or wheels at their ends."""
