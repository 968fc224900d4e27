"""The ROS graphs as plain data: topics, arguments and nodes. Nothing here imports rclpy."""
