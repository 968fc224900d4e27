"""Backlash, against stock MuJoCo with a second, limited joint for the play."""

import mujoco
import numpy as np
import pytest

from sim2real import Scenario, find_rig
from sim2real.scaffold.new import make_rig
from sim2real.sim.plant import Plant
from support import loose, planted, replays

# It turns about the vertical, so that nothing holds its gears together.
FLAT = planted.arm(force=6).replace("0 1 0", "0 0 1").replace('"0.005"', '"0.002"')
FLAT = FLAT.replace('kp="12"', 'kp="12" kv="0.1"')
PLAY = {"shoulder": 0.04, "elbow": 0.02}
POSITIONS = ["shoulder.position", "elbow.position"]
SHARES = [0, 1e-6, 0.7, 0.9, 0.99, 1, 1.01, 1.1, 1.3]  # of the true play, a world each


def rig_of(folder, xml):
    (folder / "maker.xml").write_text(xml)
    make_rig(folder / "bot", folder / "maker.xml")
    return find_rig(folder / "bot")


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return rig_of(tmp_path_factory.mktemp("flat"), FLAT)


@pytest.fixture(
    scope="module", params=["backlash", pytest.param("outer_backlash", marks=pytest.mark.long)]
)
def replay(request, flat):
    """A function from shares of the true play to errors, as share × sample."""
    kind, moves = request.param, planted.moves(0, 0.4, 2)
    log = loose.write_log(flat.folder.parent / "a.csv", FLAT, PLAY, moves, 2.5, kind == "backlash")
    log = log.rename(log.with_stem(kind))

    def errors(shares):
        values = {f"{joint}.{kind}": play * np.array(shares) for joint, play in PLAY.items()}
        run, traces = replays.replayed(flat, log, POSITIONS, **values)
        return np.hstack([traces[name] - run[name] for name in POSITIONS])

    return errors, dict(zip(SHARES, errors(SHARES), strict=True))


def rms(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_the_true_play_explains_the_log_best(replay):
    _, by_share = replay
    assert rms(by_share[1]) < 0.002
    assert rms(by_share[1]) < rms(by_share[0]) / 4
    assert rms(by_share[1]) < min(rms(by_share[0.7]), rms(by_share[1.3]))


def test_the_motion_is_smooth_in_the_play(replay):
    _, by_share = replay
    assert np.abs(by_share[1e-6] - by_share[0]).max() < 1e-5
    near, far = (by_share[1.01] - by_share[0.99]) / 0.02, (by_share[1.1] - by_share[0.9]) / 0.2
    assert rms(near - far) < 0.7 * rms(far)


def test_a_world_does_not_depend_on_the_others_in_its_batch(replay):
    errors, by_share = replay
    assert np.array_equal(errors([0])[0], by_share[0])
    assert errors([1])[0] == pytest.approx(by_share[1], abs=1e-9)


def test_a_load_takes_up_only_the_play_that_the_encoder_does_not_see(tmp_path):
    rig, rests = rig_of(tmp_path, planted.arm(friction=0)), {}
    for kind in "none", "backlash", "outer_backlash":
        params = rig.reference.fixing(**({} if kind == "none" else {f"shoulder.{kind}": 0.04}))
        plant = Plant(rig, params, rig.settings(params), 2, Scenario(randomise=False))
        for rows in None, np.array([1]):  # the second world starts again while the first goes on
            plant.reset(rows)
            plant.advance({name: np.zeros(2) for name in rig.commands}, 0.8)
        rests[kind] = plant.world.position("shoulder").copy()
    assert rests["backlash"] == pytest.approx(rests["none"], abs=2e-4)
    assert rests["outer_backlash"] == pytest.approx(rests["none"] + 0.02, abs=2e-4)


@pytest.mark.parametrize(("model", "joint"), [("parallelogram", "drive"), ("jaws", "jaw")])
def test_a_linkage_with_play_comes_to_rest(samples, tmp_path, model, joint):
    rig = rig_of(tmp_path, (samples / "reported" / "robots" / f"{model}.xml").read_text())
    params = rig.reference.fixing(**{f"{joint}.backlash": 0.003})
    plant = Plant(rig, params, rig.settings(params), 4, Scenario(randomise=False))
    plant.reset()
    plant.advance({f"{joint}.command": plant.world.position(joint) + 0.005}, 0.8)
    assert np.abs(plant.world.batch.qvel).max() < 0.01


@pytest.mark.long
def test_params_from_before_backlash_open_on_a_new_folder_and_give_the_same(cli, samples, tmp_path):
    released = samples / "released" / "second"
    cli("new", tmp_path / "arm", "--model", samples / "reported" / "robots" / "arm.xml")
    assert find_rig(tmp_path / "arm").params(released / "arm.yaml")["elbow.backlash"] == 0
    options = "--params", released / "arm.yaml", "--policy", "direct", "--episodes", 3
    (tmp_path / "arm" / "rig.py").write_bytes((released / "arm" / "rig.py").read_bytes())
    old, new = (cli("eval", each / "arm", *options)["miss"] for each in (released, tmp_path))
    assert new == old


@pytest.mark.long
def test_export_says_that_it_leaves_backlash_out(cli, flat, tmp_path):
    out = tmp_path / "out.xml"
    exported = cli("export", flat.folder, "--set", "shoulder.backlash=0.04", "--out", out)
    assert exported["left_out"] == ["shoulder.backlash"]
    assert 0 < exported["cost"] < 0.02
    assert mujoco.MjModel.from_xml_path(str(out)).njnt == 2
