import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim2real import CONFIG, find_rig
from sim2real.core.errors import Notice, UserError
from sim2real.core.files import read_yaml
from sim2real.core.params import checked, reference

TEXT = (CONFIG / "car" / "params.yaml").read_text("utf-8")


def test_params_survive_a_round_trip(car, tmp_path):
    car.params().save(tmp_path / "p.yaml")
    assert car.params(tmp_path / "p.yaml") == car.params()


@pytest.mark.parametrize("version", ['"1"', "'1'", "1.0"])
def test_a_format_may_be_typed_another_way(car, tmp_path, version):
    (tmp_path / "p.yaml").write_text(TEXT.replace("format: 1", f"format: {version}"), "utf-8")
    assert car.params(tmp_path / "p.yaml") == car.params()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["arm", "cartpole", "racer"])
def test_a_rigs_own_file_can_be_named(samples, name):
    rig = find_rig(samples / "released" / "second" / name)
    assert rig.params(rig.folder / "params.yaml") == rig.params()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_the_same(car, tmp_path, encoding):
    (tmp_path / "p.yaml").write_text(TEXT, encoding, newline="\r\n")
    assert car.params(tmp_path / "p.yaml") == car.params()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format: 1", "format: 9", "format 9"),
        ("format: 1", "format: one", "format must be a whole number, not 'one'"),
        ("rig: car", "rig: pendulum", "describes a pendulum"),
        ("value: 0.85", "value: .nan", "mass.value"),
        ("value: 0.85", "value: 0,85", "mass.value"),
        ("value: 0.85", "value: 2", "outside its range"),
        ("unit: kg\n", "unit: g\n", "must be in kg"),
        ("range: [0.75, 0.95]", "range: [-1, 0.95]", "physically impossible"),
        ("  mass:", "  weight:", "unknown parameter 'weight'"),
        ("settings: {}", "settings: {pwm_kap: 95}", "pwm_kap"),
        ("rig: car", "rig: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("rig: car", "rig: &a car\nx: *a", "alias"),
        ("rig: car", "rig: car\n#" + "x" * 2**20, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_damaged_file_is_refused_with_the_cause(car, tmp_path, old, new, cause):
    assert old in TEXT
    (tmp_path / "p.yaml").write_text(TEXT.replace(old, new, 1), "utf-8")
    with pytest.raises(UserError, match=cause):
        car.params(tmp_path / "p.yaml")


@given(st.integers(0, len(TEXT) - 40), st.binary(max_size=4))
def test_a_file_cut_short_is_never_accepted(car, tmp_path_factory, length, junk):
    path = tmp_path_factory.mktemp("cut") / "p.yaml"
    path.write_bytes(TEXT.encode()[: min(length, TEXT.rindex("ir_tape_right"))] + junk)
    with pytest.raises(UserError):
        car.params(path)


SHORT = """
format: 1
rig: toy
parameters:
  mass: {value: 2, unit: kg, mjcf: body/toy/mass}
  lean: {value: -0.1, unit: rad, range: [-0.2, 0.1]}
"""


def own_params(path, text):
    path.write_text(text)
    return reference(path)


def test_a_rigs_own_params_can_be_short_and_no_other_file_rebinds_them(tmp_path):
    own = own_params(tmp_path / "own.yaml", SHORT)
    assert (own.lowest, own.highest) == ({"mass": 2, "lean": -0.2}, {"mass": 2, "lean": 0.1})
    assert own.varying == ("lean",)
    assert (own.plausible("mass"), own.plausible("lean")) == ((0.5, 8), (-0.8, 0.4))
    content = own.fixing(mass=3).model_dump()
    content["parameters"]["mass"] |= {"mjcf": "opt/timestep", "possible": (-9, 9)}
    loaded = checked(content, own, "a file")
    assert loaded.fixing(mass=4).parameters["mass"].mjcf == "body/toy/mass"
    with pytest.raises(UserError, match="impossible"):
        loaded.fixing(mass=-1)


@pytest.mark.parametrize(("if_absent", "drawn_from"), [("shipped", (1, 3)), (0, (0, 0))])
def test_an_older_file_takes_a_stand_in_for_a_newer_entry(tmp_path, if_absent, drawn_from):
    own_params(tmp_path / "then.yaml", SHORT).fixing(mass=3).save(tmp_path / "old.yaml")
    added = f"  drag: {{value: 2, unit: N, range: [1, 3], if_absent: {if_absent}}}"
    now = own_params(tmp_path / "now.yaml", SHORT + added)
    with pytest.warns(Notice, match="old.yaml is older than the parameter drag"):
        loaded = checked(read_yaml(tmp_path / "old.yaml"), now, "old.yaml")
    assert loaded["mass"] == 3 and loaded.parameters["drag"].range == drawn_from


def test_draws_fill_the_range_that_was_set(car):
    drawn = car.params(None, ["delay=0.1:0.2", "mass=1"]).draw(np.random.default_rng(0), 2000)
    assert (drawn["delay"].min(), drawn["delay"].max()) == pytest.approx((0.1, 0.2), abs=0.001)
    assert set(drawn["mass"]) == {1}


def test_a_mistake_gets_one_message_and_overwrites_nothing(cli, tmp_path):
    (kept := tmp_path / "kept").write_text("mine")
    table = CONFIG / "car" / "measurements.csv"
    assert "already exists" in cli.refusal("fit", "car", table, "--out", kept)
    assert "already exists" in cli.refusal("train", "car", "--out", kept)
    assert "already exists" in cli.refusal("run", "car_sim", f"record:={kept}")
    assert kept.read_text() == "mine"
    assert "valid: car, pendulum" in cli.refusal("eval", "boat")
    assert "valid: params" in cli.refusal("run", "car_sim", "polcy:=pd")
    assert "duration" in cli.refusal("run", "car_sim", "duration:=soon")
    assert "no port" in cli.refusal("run", "car_real")
    assert "l_track" in cli.refusal("eval", "car", "--course", "moon")


def test_parameters_that_were_fitted_together_are_drawn_together(car, tmp_path):
    """Every fitted robot has the same product. Only `spin_ratio` has room to spare in its range."""
    speeds = np.linspace(20, 30, 11)
    fitted = car.params().replacing(
        {
            "no_load_speed": {"range": (20, 30), "draws": tuple(speeds)},
            "stiction": {"range": (20, 30), "draws": tuple(600 / speeds)},
            "spin_ratio": {"range": (0.2, 0.5), "draws": (0.3,) * 11},
        }
    )
    fitted.save(tmp_path / "p.yaml")

    def drawn(*overrides):
        each = car.params(tmp_path / "p.yaml", overrides).draw(np.random.default_rng(0), 500)
        return each["no_load_speed"] * each["stiction"], each

    products, each = drawn()
    assert products == pytest.approx(600) and np.ptp(each["stiction"]) == pytest.approx(10)
    assert (each["spin_ratio"].min(), each["spin_ratio"].max()) == pytest.approx(
        (0.2, 0.5), abs=0.01
    )
    products, each = drawn("stiction=10:40")
    assert np.ptp(products) > 500 and each["stiction"].min() < 11
