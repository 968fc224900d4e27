"""Comparisons with other tools on real recordings. They are not part of the package."""
