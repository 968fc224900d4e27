"""Students: small integer networks that run on a microcontroller, with a rig's whole control step.

The traced step is lowered to a `Program`, which numpy runs and which is written as C.
"""
