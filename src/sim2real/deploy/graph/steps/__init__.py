"""The steps from a reading to the motors, one a file. Each can be a ROS node, or share a process.

source ──raw──► sensors ──► policy_runner ──requested──► safety_stop ──applied──► source
"""
