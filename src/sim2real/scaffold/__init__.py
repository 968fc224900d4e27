"""`sim2real new`: writes the folder of a robot, with a ready task laid on it."""
