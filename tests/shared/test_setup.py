"""`setup` on an owner's own rig, with its answers piped in."""

import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from sim2real import find_rig, read_recording
from sim2real.core.files import claimed
from sim2real.data.bags.origin import own_params
from sim2real.deploy.drivers import ports, saved
from support.owner import Answers

CART = find_rig(Path(__file__).parents[1] / "support" / "cart")
Cart = CART.features[0].driver
BRIEFLY = "steps:=64", "--set", "worlds=2", "--set", "rollout=32", "--set", "batch=32"


@pytest.fixture
def setup(cli, monkeypatch, tmp_path):
    monkeypatch.setattr(Cart, "moves", 0)
    monkeypatch.setattr(ports.list_ports, "comports", list)

    def run(*answers, words=("port:=rail",), status=1):
        monkeypatch.setattr(sys, "stdin", Answers(*answers))
        out = tmp_path / "mine"
        return cli("setup", CART.address, *words, "--out", out, "--no-ros", status=status)

    return run


@pytest.fixture
def onwards(tmp_path):
    """A controller, in place of training."""
    path = tmp_path / "onwards.py"
    path.write_text(
        "class Controller:\n    def act(self, readings):\n        return {'speed': 1}\n"
    )
    return f"policy:={path}"


def test_from_nothing_to_a_policy_that_the_real_rig_alone_then_uses(cli, setup, tmp_path):
    result = setup("y", "y", "y", words=("port:=rail", *BRIEFLY), status=0)
    assert result["measured"] == ["shove"] and result["agrees"] is not None
    fitted = CART.params(Path(result["params"]))
    assert fitted["gain"] == pytest.approx(Cart.gain, rel=0.1)

    def params_of_a_run(kind, *words):
        bag = tmp_path / f"bag{len(list(tmp_path.iterdir()))}"
        cli("run", f"{CART.address}_{kind}", f"record:={bag}", "duration:=0.1", *words, "--no-ros")
        return own_params(read_recording(bag, CART))

    assert params_of_a_run("real") == fitted
    assert f"saved: params:={result['params']} policy:={result['policy']}" in cli.errors
    assert params_of_a_run("real", "params:=shipped") == CART.params()
    assert params_of_a_run("sim", f"policy:={result['policy']}") == CART.params()
    assert "saved" not in cli.errors
    assert "comes with no policy" in cli.refusal("eval", CART.address)
    namesake = shutil.copytree(CART.folder, tmp_path / "another cart")
    assert saved.defaults(find_rig(namesake), {}) == {}

    moves = Cart.moves
    assert setup("n", words=(), status=0) == result and Cart.moves == moves  # nothing is redone
    Path(result["policy"]).unlink()
    assert "policy file that `setup` saved is gone" in cli.refusal("run", f"{CART.address}_real")


@pytest.mark.parametrize(
    ("answers", "words"),
    [
        *[(answers, []) for answers in ([], [""], ["n"], ["go"])],
        ([], ["armed:=true"]),
        (["y"], ["armed:=false"]),
    ],
)
def test_nothing_moves_without_a_yes(setup, answers, words):
    result = setup(*answers, words=("port:=rail", *words))
    assert (result["outcome"], result["measured"], Cart.moves) == ("paused", [], 0)


@pytest.mark.long
def test_a_bad_result_is_offered_again_and_only_the_good_one_is_fitted(
    cli, setup, onwards, monkeypatch, tmp_path
):
    def repair(gain):
        return lambda: monkeypatch.setattr(Cart, "gain", gain) or "y"

    answers = repair(0), "y", repair(0.1), "y", repair(1.3), "y", "y"
    result = setup(*answers, words=("port:=rail", onwards), status=0)
    assert "Failed: the cart did not move" in cli.errors and "Doubtful: it hardly" in cli.errors
    assert cli.errors.count("middle of its rail") == result["placements"] == 3
    assert CART.params(Path(result["params"]))["gain"] == pytest.approx(1.3, rel=0.1)
    assert "policy" not in saved.defaults(CART, {})  # a controller is code, and must be named
    assert result["agrees"] and "The run agreed with the simulator" in cli.errors
    assert setup(repair(0.6), "y", words=[onwards], status=0)["agrees"] is False
    assert "did not agree with the simulator in its motion." in cli.errors

    shutil.rmtree(tmp_path / "mine" / "bags" / "shove")
    assert setup(words=())["stage"] == "measuring"


def test_a_pipe_that_always_says_yes_gives_up(cli, setup):
    assert setup(*["y"] * 20, words=("port:=elsewhere",))["outcome"] == "paused"
    assert cli.errors.count("nothing is on elsewhere") == 3


def test_the_port_is_found_and_is_not_opened_until_it_is_chosen(cli, setup, monkeypatch):
    assert setup("y", words=())["port"] is None and "cable that carries data" in cli.errors
    devices = [SimpleNamespace(device=name, description="CH340", vid=1) for name in ("a", "rail")]
    monkeypatch.setattr(ports.list_ports, "comports", lambda: devices)
    assert setup("", words=())["port"] is None and "Looking for" not in cli.errors
    assert setup("1", "y", "2", words=())["port"] == "rail"
    assert "nothing is on a" in cli.errors and "The cart answers" in cli.errors


def test_a_rehearsal_in_simulation_saves_nothing_for_the_real_rig(cli, setup, onwards, tmp_path):
    words = "port:=sim", "pace:=0", "armed:=true", onwards
    assert setup(words=words, status=0)["run"]
    assert not (tmp_path / "config").exists() and Cart.moves == 0
    assert setup() is None and "do not mix" in cli.errors


def test_other_params_mean_a_new_fit_but_no_new_measuring(cli, setup, onwards, tmp_path):
    prior = tmp_path / "prior.yaml"
    words = "port:=sim", "pace:=0", onwards, f"params:={prior}"
    for gain, answers, fits in (1.2, ["y"], True), (1.2, [], False), (0.8, [], True):
        CART.params().overriding([f"gain={gain - 0.1}:{gain + 0.1}"]).save(prior)
        setup(*answers, words=words, status=0)
        assert ("== Fit" in cli.errors) == fits
    assert (tmp_path / "mine" / "params.yaml.old1").is_file()


@pytest.mark.parametrize(
    ("word", "said"),
    [
        ("prot:=rail", "did you mean port"),
        ("steps:=0", "steps"),
        ("algo:=dqn", "dqn"),
        ("duration:=soon", "duration"),
        ("wiring:=swap", "unknown wiring"),
        ("params:=missing.yaml", "does not exist"),
        ("policy:=missing.onnx", "does not exist"),
        ("policy:=none", "needs a policy"),
    ],
)
def test_a_mistake_is_met_before_anything_is_done(cli, setup, tmp_path, word, said):
    assert setup("y", words=("port:=rail", word)) is None
    assert said in cli.errors and not (tmp_path / "mine").exists()


def test_a_folder_of_something_else_is_left_alone(cli, setup, tmp_path):
    out = tmp_path / "mine"
    out.mkdir()
    (out / "params.yaml").write_text("precious")
    assert setup() is None and "not a setup's folder" in cli.errors
    (out / "params.yaml").unlink()
    setup()
    with claimed(out):
        assert setup() is None and "in use" in cli.errors
    assert "setup of a cart, not a car" in cli.refusal("setup", "car", "--out", out)
    (out / "setup.yaml").write_text("format: 1\nrig: cart\nstage: done\n")
    assert setup() is None and "setup.yaml: stage" in cli.errors


@pytest.mark.long
def test_a_fit_that_is_not_good_does_not_become_the_default(
    cli, setup, onwards, monkeypatch, tmp_path
):
    good = setup("y", "n", words=("port:=rail", onwards), status=0)
    kept = Path(good["params"]).read_bytes()
    shutil.rmtree(tmp_path / "mine" / "bags" / "shove")
    monkeypatch.setattr(Cart, "gain", -0.7)
    assert setup("y", words=("port:=rail", onwards))["outcome"] == "paused"
    assert "not good" in cli.errors and "counts the other way" in cli.errors
    assert Path(saved.defaults(CART, {})["params"]).read_bytes() == kept
    assert (tmp_path / "mine" / "params.yaml.rejected1").is_file()


@pytest.mark.long
def test_a_run_that_disagrees_is_learnt_from_and_the_better_policy_is_kept(
    cli, setup, onwards, monkeypatch, tmp_path
):
    words, rounds = ("port:=rail", onwards, *BRIEFLY), tmp_path / "mine" / "rounds"
    first = setup("y", "n", words=words, status=0)
    monkeypatch.setattr(Cart, "gain", 1.0)
    # Run it; it stayed on its rail; no second run; learn; but do not run the new policy yet.
    waiting = setup("y", "y", "n", "y", "n", words=words, status=0)
    assert "A refit is surer with another" in cli.errors
    assert "not used until it has been run" in cli.errors and waiting["policy"] == first["policy"]
    assert CART.params(rounds / "1" / "params.yaml")["gain"] > CART.params(first["params"])["gain"]

    worse = setup("y", "n", "n", "y", words=words, status=0)  # it derails, so another round
    assert "Keeping the earlier policy" in cli.errors and worse["params"] == first["params"]
    assert "policy" not in saved.defaults(CART, {})
    assert (rounds / "2" / "cases.yaml").read_text().count("bag:") == 2
    assert "The refit is not used" in cli.errors  # as no gain explains that

    shutil.rmtree(tmp_path / "mine" / "runs" / "2")
    better = setup("n", "n", "y", "y", "y", words=words, status=0)
    assert better["policy"] == str(rounds / "3" / "training" / "policy.onnx")
    assert saved.defaults(CART, {}) == {name: better[name] for name in ("params", "policy")}
    assert setup("n", words=(), status=0)["policy"] == better["policy"]
