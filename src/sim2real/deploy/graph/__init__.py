"""A running rig: its steps, the bus between them, and the ways to start them. Free of ROS."""
