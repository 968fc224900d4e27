"""From readings to commands, free of ROS and for a batch: training and the nodes both call this."""
