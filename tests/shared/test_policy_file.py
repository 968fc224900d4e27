import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from sim2real import CONFIG
from sim2real.control.loading import load_policy
from sim2real.core.errors import UserError

SHIPPED = CONFIG / "car" / "policy.onnx"


def edited(path, change):
    model = onnx.load(SHIPPED)
    metadata = json.loads(model.metadata_props[0].value)
    change(metadata)
    model.metadata_props[0].value = json.dumps(metadata)
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format=7), "format 7"),
        (lambda m: m.update(rig="pendulum"), "for the pendulum, not the car"),
        (lambda m: m["settings"].update(rate=50), "does not suit the car.*rate"),
        (lambda m: m["settings"].update(frames=3), "expects observations of size"),
        (lambda m: m["observation"]["memory"].append("side"), "of side, which the car does not"),
        (lambda m: m["observation"]["frame"].pop(0), "without ir_left, which the car gives"),
        (lambda m: m["observation"]["frame"].reverse(), "expects observations in the order"),
        (lambda m: m["normalisation"]["mean"].reverse(), "test vector"),
        (lambda m: m.update(network_sha256="0"), "checksum"),
        (lambda m: m.pop("normalisation"), "normalisation"),
    ],
)
def test_a_policy_that_does_not_suit_is_refused(car, tmp_path, change, cause):
    with pytest.raises(UserError, match=cause):
        load_policy(car, edited(tmp_path / "p.onnx", change), car.params())


@pytest.mark.parametrize("kept", [0, 0.001, 0.3, 0.6, 0.999])
def test_a_policy_cut_short_is_refused_before_a_graph_starts(cli, tmp_path, kept):
    content = SHIPPED.read_bytes()
    (tmp_path / "p.onnx").write_bytes(content[: int(kept * len(content))])
    message = cli.refusal("run", "car_sim", f"policy:={tmp_path}/p.onnx")
    assert "damaged" in message or "cut short" in message


def test_one_changed_weight_is_noticed(car, tmp_path):
    content = bytearray(SHIPPED.read_bytes())
    content[content.index(onnx.load(SHIPPED).graph.initializer[0].raw_data) + 400] ^= 1
    (tmp_path / "p.onnx").write_bytes(content)
    with pytest.raises(UserError, match="checksum"):
        load_policy(car, tmp_path / "p.onnx", car.params())


def test_running_a_policy_needs_no_torch():
    code = (
        "import sys; from sim2real import find_rig; rig = find_rig('car');"
        "from sim2real.control.loading import load_policy;"
        "print(load_policy(rig, None, rig.params()).metadata.made_from);"
        "assert 'torch' not in sys.modules"
    )
    assert b"sim2real train car" in subprocess.check_output([sys.executable, "-c", code])


def adoption(network, out):
    return "adopt", "pendulum", network, "--rate", 50, "--frames", 1, "--out", out


def test_weights_in_a_second_file_are_adopted_with_the_network(cli, samples, pendulum, tmp_path):
    observations = np.random.default_rng(1).uniform(-1, 1, (20, 6))
    actions = []
    for name in "two_files.onnx", "one_file_control.onnx":
        cli(*adoption(samples / "reported" / name, tmp_path / name))
        actions.append(load_policy(pendulum, tmp_path / name, pendulum.params()).act(observations))
    assert np.array_equal(*actions) and np.ptp(actions) > 0.01


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("../weights", "not beside it"),
        ("{folder}/weights", "not beside it"),
        ("link", "not beside it"),
        ("absent", "put that file beside it"),
        ("short", "cut short"),
    ],
)
def test_weights_are_read_only_from_beside_the_network(cli, samples, tmp_path, location, cause):
    weights, inner = (samples / "reported" / "two_files.onnx.data").read_bytes(), tmp_path / "inner"
    inner.mkdir()
    (tmp_path / "weights").write_bytes(weights)
    (inner / "short").write_bytes(weights[:100])
    (inner / "link").symlink_to(tmp_path / "weights")
    model = onnx.load(samples / "reported" / "two_files.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location.format(folder=tmp_path)
    (inner / "actor.onnx").write_bytes(model.SerializeToString())
    assert cause in cli.refusal(*adoption(inner / "actor.onnx", tmp_path / "out.onnx"))


def test_an_actor_that_samples_is_refused_as_random(cli, samples, tmp_path):
    words = adoption(samples / "reported" / "sampling_actor.onnx", tmp_path / "out.onnx")
    assert "is random" in cli.refusal(*words) and not (tmp_path / "out.onnx").exists()
