"""A robot behind its own ROS 2 driver. `wiring` and `states` need no ROS."""
