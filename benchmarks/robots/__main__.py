"""python -m benchmarks.robots DATA [so101] [double-pendulum]

Each figure is an RMS error in degrees, on runs that were not fitted. Ours is that of the exported
file, from `new`, `fit` and `export` with their defaults.
"""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import mujoco
import numpy as np

from benchmarks.robots import dfki, stock
from benchmarks.robots.sysid import Peer
from sim2real.identify.fitting import fitting_of
from sim2real.rig.registry import find_rig
from sim2real.robots.jointed.export import export_model
from sim2real.scaffold.new import make_rig

ARM_JOINTS = 5  # the gripper is logged on a scale of its own
PENDULUM_ROWS = 125


def fitted_models(model: Path, logs: Sequence[Path], window: float) -> dict[str, mujoco.MjModel]:
    """The peer gets the CPU time that our fit and export took."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "robot"), Path(scratch, "fitted.xml")
        make_rig(folder, model)
        rig, began = find_rig(folder), time.process_time()
        fit = fitting_of(rig).fit(rig, logs, rig.reference, lambda **_: None)
        export_model(rig, fit.applied_to(rig.reference), out, lambda **_: None)
        seconds = time.process_time() - began
        print(f"{seconds:.0f} s of CPU each; effects: {fit.findings['effects']}", flush=True)
        peer = Peer(rig.model_file, rig.reference, [stock.read_log(log) for log in logs], window)
        return {
            "first guess": mujoco.MjModel.from_xml_path(str(model)),
            "sim2real": mujoco.MjModel.from_xml_path(str(out)),
            "mujoco.sysid": peer.fit(seconds),
        }


def so101(folder: Path) -> dict[str, list[float]]:
    models = fitted_models(folder / "so101_new_calib.xml", sorted(folder.glob("fit/*.csv")), 2.0)
    logs = [stock.read_log(path) for path in sorted(folder.glob("check/*.csv"))]
    return {
        who: [stock.rms(stock.errors(model, log)[:, :ARM_JOINTS]) for log in logs]
        for who, model in models.items()
    }


def double_pendulum(folder: Path) -> dict[str, list[float]]:
    """Each run is predicted from the other four."""
    runs = sorted(folder.glob("run*.csv"))
    table: dict[str, list[float]] = {}
    for run in runs:
        log, others = stock.read_log(run), [other for other in runs if other != run]
        for who, model in fitted_models(folder / "model.xml", others, 0.25).items():
            table.setdefault(who, []).append(stock.rms(stock.errors(model, log, PENDULUM_ROWS)))
        for version, published in dfki.PUBLISHED.items():
            error = stock.rms(dfki.errors(published, log, PENDULUM_ROWS))
            table.setdefault(f"DFKI {version}", []).append(error)
    return table


def main(data: str, *chosen: str) -> None:
    robots = {"so101": so101, "double-pendulum": double_pendulum}
    for name in chosen or robots:
        for who, errors in robots[name](Path(data, name)).items():
            degrees = np.degrees(errors)
            each = " ".join(f"{error:5.2f}" for error in degrees)
            print(f"{name:16} {who:13} {each}   mean {degrees.mean():.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)
