"""Pictures of a simulated rig."""
