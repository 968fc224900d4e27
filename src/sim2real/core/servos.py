"""What logs, params and drivers share about bus servos: their encoders, and how they are set."""

COUNTS_PER_TURN = 4096  # of Feetech STS and Dynamixel X servos

# For each joint, its servo's gains and limits of motion, as the numbers in its registers.
ServoSettings = dict[str, dict[str, int]]


def settings_difference(then: ServoSettings | None, now: ServoSettings | None) -> str | None:
    """What has changed, in words. None if nothing has, or if either is unknown."""
    joints_by_change: dict[str, list[str]] = {}
    for joint, settings in (then or {}).items():
        for name, was in settings.items():
            if (found := (now or {}).get(joint, {}).get(name, was)) != was:
                joints_by_change.setdefault(f"{name} is {found}, not {was}", []).append(joint)
    changes = [f"{change}, on {', '.join(joints)}" for change, joints in joints_by_change.items()]
    return "; ".join(changes) or None
