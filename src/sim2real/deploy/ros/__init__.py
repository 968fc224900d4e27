"""ROS 2: a graph's steps as nodes, the launch files' contents, and other robots' drivers."""
