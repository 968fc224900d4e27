"""The longest delays that a rig's params allow, in seconds."""

from sim2real.core.params import Params
from sim2real.core.signals import batch_of_one
from sim2real.rig.specs.physics import PhysicsSpec
from sim2real.rig.world import evaluate


def command_delay(rig: PhysicsSpec, params: Params, rate: float) -> float:
    """From a reading until its slowest command acts: the link's delay, and the command's own."""
    worst = batch_of_one(params.highest)
    link = rig.timing.usual_delay(worst, 1 / rate) + evaluate(rig.timing.busy, worst)
    return float(link[0] + max(evaluate(each.delay, worst)[0] for each in rig.commands.values()))


def loop_delay(rig: PhysicsSpec, params: Params, rate: float) -> float:
    """From sending a command until every sensor can show its effect."""
    worst = batch_of_one(params.highest)
    # A difference over a window shows the speed at the window's middle, and a held sample is on
    # average half a period old.
    lags = [
        evaluate(each.lag, worst)[0] + (each.over + evaluate(each.period, worst)[0]) / 2
        for each in rig.all_sensors.values()
    ]
    jitter = evaluate(rig.timing.delay_jitter, worst)[0]  # one standard deviation of it
    return command_delay(rig, params, rate) + float(max(lags) + jitter)
