"""The replay graph of any rig, which rig:=NAME or rig:=FOLDER names."""

from launch import LaunchDescription

from sim2real.deploy.ros.launching import launch_description


def generate_launch_description() -> LaunchDescription:
    return launch_description("replay")
