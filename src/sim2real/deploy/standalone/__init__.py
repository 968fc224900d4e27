"""Writes a policy and its rig's whole control step as one Python file that needs only numpy."""
