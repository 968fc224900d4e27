"""The car in MuJoCo, driven by a policy."""

from launch import LaunchDescription

from sim2real.deploy.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("car_sim")
