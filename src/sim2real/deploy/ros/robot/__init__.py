"""A jointed robot behind its own ROS 2 driver. Only `controllers` and `driver` load ROS."""
