"""Reads other programs' logs into named signals in SI units."""
