"""The guard, which keeps a jointed robot within its limits and clear of collisions."""
