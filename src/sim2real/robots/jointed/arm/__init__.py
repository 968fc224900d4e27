"""A jointed robot as an arm: the point on its gripper that tasks move, and its kinematics."""
