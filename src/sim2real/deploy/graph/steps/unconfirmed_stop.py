"""How a run says that a rig with no watchdog to rely on has not confirmed its stop."""

from sim2real.deploy.graph.steps.step import Step

MAY_BE_MOVING = "THE RIG MAY STILL BE MOVING: its board has not confirmed the stop. Cut its power"


def warn_of_motion(source: Step, may_be_moving: bool) -> None:
    """Tell the screen, the bag and the run's result, whenever this changes."""
    if may_be_moving == source.report.get("may_be_moving", False):
        return
    source.report["may_be_moving"] = may_be_moving
    if may_be_moving:
        source.announce("may_be_moving", why=MAY_BE_MOVING)
        source.bus.log("error", MAY_BE_MOVING)
    else:
        source.announce("stop_confirmed")
        source.bus.log("info", "the board has now confirmed the stop")
