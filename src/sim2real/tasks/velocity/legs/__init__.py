"""The task `velocity` on legs: a scripted controller, and a policy that corrects it."""
