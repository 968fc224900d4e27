"""`measure car camera`, on MuJoCo's pictures from planted cameras."""

import pytest

from sim2real.rigs.car.identify.experiments import camera

WITHIN = {"height": 0.012, "pitch": 0.015, "yaw": 0.015, "fov": 0.04, "delay": 0.02, "rate": 0.5}


def measure(cli, car, folder, status=0, **truth):
    car.params().fixing(**truth).save(folder / "truth.yaml")
    words = "port:=sim", "pace:=0", "armed:=true", f"params:={folder / 'truth.yaml'}", "--no-ros"
    return cli("measure", "car", "camera", *words, "--out", folder / "bag", status=status)


@pytest.mark.parametrize(
    ("planted", "body"),
    [
        pytest.param(
            (0.1, 0.5, 0.05, 1.15, 0.24, 9),
            {"delay": 0.28, "speed_difference": 0.15},
            marks=pytest.mark.long,
        ),
        pytest.param(
            (0.14, 0.14, -0.04, 0.86, 0.06, 22), {"spin_ratio": 0.6}, marks=pytest.mark.study
        ),
        pytest.param(
            (0.11, 0.35, 0, 1.0, 0.15, 14), {"tape_width": 0.018}, marks=pytest.mark.study
        ),
    ],
)
def test_a_fit_from_the_shipped_params_finds_a_planted_camera(cli, car, tmp_path, planted, body):
    truth = {f"camera_{name}": value for name, value in zip(WITHIN, planted, strict=True)}
    assert measure(cli, car, tmp_path, **truth, **body)["noise"] < 0.004
    found = cli("fit", "car", tmp_path / "bag", "--out", tmp_path / "fitted.yaml")["parameters"]
    for (name, value), within in zip(truth.items(), WITHIN.values(), strict=True):
        assert found[name]["identified"] and found[name]["value"] == pytest.approx(
            value, abs=within
        )
    assert found["camera_dropouts"]["value"] < 0.1


def test_a_camera_that_sees_no_tape_is_told_so(cli, car, tmp_path, monkeypatch):
    monkeypatch.setattr(camera, "MOST_NUDGES", 1)
    measure(cli, car, tmp_path, status=1, camera_yaw=0.4, camera_fov=0.5, camera_rate=5)
    assert "Aim the camera ahead" in cli.errors


def test_a_real_car_needs_the_cameras_address(cli, tmp_path):
    words = f"port:={tmp_path / 'port'}", "armed:=true", "--out", tmp_path / "bag"
    assert "add camera:=http://HOST:81/stream" in cli.refusal("measure", "car", "camera", *words)
