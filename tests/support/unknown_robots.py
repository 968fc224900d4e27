"""Random robots of four kinds, each with a first guess, logs by stock MuJoCo, and its truth."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sim2real import Replay, find_rig, read_for_fit
from sim2real.identify.fitting import fitting_of
from sim2real.scaffold.new import make_rig
from support import planted

CARTPOLE = Path(__file__).parents[1] / "samples" / "released" / "second" / "cartpole"
NOISE = 2e-4  # of `planted.write_log`


@dataclass
class Case:
    rig: object
    logs: list[Path]
    fresh: Path  # a run that the fit never sees
    truth: dict[str, float]  # of the parameters that mean the same in the model as in the robot


def adding(force):
    """For `planted.write_log`: a force on the joints that the model has no word for."""

    def shape(model, data, command):
        data.qfrc_applied[:] = force(data.qpos, data.qvel)
        return command

    return shape


def logs_of(folder, rng, xml, size, count, seconds, force, period=0.02):
    """Two to fit, and a fresh one."""
    shape = force and adding(force)
    return [
        planted.write_log(
            folder / f"{seed}.csv",
            xml,
            planted.moves(seed, size, count),
            seconds,
            period,
            shape=shape,
            seed=seed,
        )
        for seed in rng.integers(10**6, size=3)
    ]


def from_model(folder, guess):
    (folder / "guess.xml").write_text(guess)
    make_rig(folder / "robot", folder / "guess.xml")
    return find_rig(folder / "robot")


def about(rng, **usual):
    return {name: value * 2 ** rng.uniform(-1, 1) for name, value in usual.items()}


def servo(folder, rng, is_lacking):
    """The model lacks its motor's cogging."""
    own = about(rng, gain=10, damping=0.4, friction=0.08, armature=0.02, delay=0.02)
    xml = planted.servo(mass=rng.uniform(0.27, 0.33), **own)
    force = is_lacking and (lambda q, v: 0.04 * np.sin(12 * q))
    *logs, fresh = logs_of(folder, rng, xml, 0.9, 1, 4, force)
    return Case(
        from_model(folder, planted.servo(gain=30)),
        logs,
        fresh,
        {f"shaft.{k}": v for k, v in own.items()},
    )


def arm(folder, rng, is_lacking):
    """The model lacks the pull of a cable."""
    own = about(rng, gain=12, damping=0.5, friction=0.1, delay=0.02) | {
        "zero": rng.uniform(-0.05, 0.05)
    }
    force = is_lacking and (lambda q, v: -0.1 * np.array([1, -1]) * (q[0] - q[1]))
    *logs, fresh = logs_of(folder, rng, planted.arm(**own), 0.7, 2, 6, force)
    truth = {f"shoulder.{kind}": value for kind, value in own.items()}
    truth |= {"elbow.gain": 8, "elbow.damping": 0.3, "elbow.friction": 0.04, "elbow.armature": 0.01}
    return Case(from_model(folder, planted.arm(gain=40, friction=0)), logs, fresh, truth)


def cart_pole(folder, rng, is_lacking):
    """It is driven by force, and the model lacks the ripple of its belt."""
    own = about(rng, damping=2.0, friction=0.3)
    mass, length = rng.uniform(0.5, 0.72), rng.uniform(0.36, 0.44)
    force = is_lacking and (lambda q, v: [0.15 * np.sin(40 * q[0]), 0])
    *logs, fresh = logs_of(
        folder, rng, planted.cart_pole(mass, length, **own), 3, 1, 5, force, 0.01
    )
    truth = {f"rail.{kind}": value for kind, value in own.items()}
    truth |= {"cart.mass": mass, "pole.com_z": length / 2, "rail.gain": 1}
    return Case(from_model(folder, planted.cart_pole(damping=1, friction=0)), logs, fresh, truth)


def by_hand(folder, rng, is_lacking):
    """A rig as a user wrote it, whose model lacks the rail's dry friction."""
    own = {
        "mass": rng.uniform(0.35, 0.8),
        "drag": rng.uniform(0.5, 3),
        "delay": rng.uniform(0.006, 0.035),
    }
    xml = (CARTPOLE / "model.xml").read_text().replace('mass=".5"', f'mass="{own["mass"]}"')
    xml = xml.replace('type="slide"', f'type="slide" damping="{own["drag"]}"')
    xml = xml.replace('gear="8"', f'gear="8" delay="{own["delay"]}" nsample="20" interp="linear"')
    force = is_lacking and (lambda q, v: [-0.1 * np.tanh(20 * v[0]), 0])
    *logs, fresh = logs_of(folder, rng, xml, 0.4, 1, 5, force)
    for log in *logs, fresh:
        log.write_text(log.read_text().replace(".position", "").replace(".command", ""))
    return Case(find_rig(shutil.copytree(CARTPOLE, folder / "robot")), logs, fresh, own)


KINDS = servo, arm, cart_pole, by_hand


def replayed(case, params, count=60):
    """The fresh run's positions, and those of robots that training draws, as robot × sample.

    Each window starts at the true speeds, so that only the model is judged.
    """
    fitting = fitting_of(case.rig)
    run = fitting.run(read_for_fit(case.fresh, case.rig), params)
    names = [name for name in case.rig.sensors if run.has(name)]
    run = replace(
        run, assumed=dict(zip(run.assumed, np.load(case.fresh.with_suffix(".npy")).T, strict=True))
    )
    replay = Replay(
        params, [(run, span) for span in run.spans(fitting.replayed_window())], warm_up=0.2
    )
    drawn = params.draw(np.random.default_rng(0), count)
    values = {name: np.r_[params[name], each][:, None] for name, each in drawn.items()}
    read = replay.simulate({name: case.rig.sensors[name] for name in names}, values)
    later = replay.times > 0
    best, *robots = np.hstack([read[name][:, later] for name in names])
    return np.hstack([replay.measured(name)[later] for name in names]), best, np.array(robots)
