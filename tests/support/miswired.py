"""Benches with a plug the wrong way round. Run as a module, it is `sim2real` with those."""

from sim2real.cli import main
from sim2real.rigs.car.deploy.bench import CarBench
from sim2real.rigs.pendulum.bench import PendulumBench


def swap_plugs(patch=setattr):
    """The car's two motors change places, and one coil of the pendulum's motor is reversed."""
    as_wired, make = CarBench.pwm, PendulumBench.__init__

    def make_reversed(bench, *arguments):
        make(bench, *arguments)
        bench.plant.world.values["steps_per_turn"] *= -1

    patch(CarBench, "pwm", lambda bench, row=0: as_wired(bench, row)[::-1])
    patch(PendulumBench, "__init__", make_reversed)


if __name__ == "__main__":
    swap_plugs()
    main()
