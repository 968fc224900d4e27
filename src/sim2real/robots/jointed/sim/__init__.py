"""What hobby actuators and linkages add to MuJoCo's simulation of a jointed robot."""
