"""What a running rig shows in a terminal, and the keys that act on it. It loads no rig."""
