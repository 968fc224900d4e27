"""A wheeled robot's hardware: its ROS driver's topics, and the experiment `excite`."""
