import pytest

import sim2real
from sim2real.scaffold.wheeled import make_wheeled_rig


@pytest.fixture(scope="session")
def fitted_racer(data, tmp_path_factory):
    """The real racer's folder, and its fit. Only its mass and wheelbase are given."""
    folder = tmp_path_factory.mktemp("fitted") / "racer"
    make_wheeled_rig(folder, "ackermann", {"mass": 1.58, "wheelbase": 0.1735})
    return folder, sim2real.fit(folder, sorted((data / "racer" / "fit").glob("*.csv")), quiet=True)
