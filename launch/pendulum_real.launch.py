"""The real pendulum. It moves only with armed:=true or once the arm service is called."""

from launch import LaunchDescription

from sim2real.deploy.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("pendulum_real")
