import pytest

import sim2real
from sim2real.scaffold.new import make_rig


@pytest.fixture(scope="session")
def fitted_so101(data, tmp_path_factory):
    """The folder that `new` makes of the makers' model, and its fit to the real recordings."""
    folder = tmp_path_factory.mktemp("fitted") / "arm"
    make_rig(folder, data / "so101" / "so101_new_calib.xml")
    return folder, sim2real.fit(folder, sorted((data / "so101" / "fit").glob("*.csv")), quiet=True)
