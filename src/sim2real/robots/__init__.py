"""Robots that are made from a model."""
