"""Students: small integer networks that run on a microcontroller, with a rig's whole control step.

The rig's own functions are traced into a `Program`, which numpy runs and which is written as C.
"""
