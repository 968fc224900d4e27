"""Running a policy: the graph, ROS, drivers, and students on microcontrollers."""
