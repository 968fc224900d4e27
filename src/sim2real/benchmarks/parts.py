"""Speed, each figure beside the plain way of doing the same, where the rig has one."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sim2real.benchmarks import plain
from sim2real.benchmarks.physics import physics
from sim2real.control.adapter import PolicyAdapter
from sim2real.control.loading import load_policy
from sim2real.control.policy import Policy
from sim2real.control.safety import Guarded, Safety
from sim2real.core.errors import UserError
from sim2real.deploy.drivers.hardware import Hardware
from sim2real.envs import RigVectorEnv
from sim2real.rig.declaration import Rig
from sim2real.rig.scenario import Scenario
from sim2real.sim.loop import Simulation
from sim2real.sim.plant import Plant

WORLDS = (64, 256, 1024, 4096)
STEPS = 40  # of each batch
CALLS = 2000
TRAINING_STEPS = 400_000  # which take about as long as one rollout of the plain way
GRAPH_SECONDS = 20
Figures = dict[str, float | None]


def training(rig: Rig, algo: str = "ppo") -> Figures:
    """Steps a second. Plain is 8 copies of an ordinary MuJoCo env, with the library's defaults."""
    from sim2real.benchmarks.learners import plain_training_speed, training_speed

    ours = training_speed(rig, algo, TRAINING_STEPS)
    make_env = plain.ENVS.get(rig.name)
    usual = plain_training_speed(rig, algo, make_env) if make_env else None
    return {"ours": ours, "plain": usual, "ratio": usual and ours / usual}


def lstm(rig: Rig) -> Figures:
    """Steps a second. Plain is stock RecurrentPPO with networks of the same size."""
    return training(rig, "lstm")


def simulator(rig: Rig) -> Figures:
    """Control steps a second. Plain is an ordinary MuJoCo env."""
    rates: Figures = {f"{count} worlds": _simulator_rate(rig, count) for count in WORLDS}
    rates["make_vec 1024"] = _vector_env_rate(rig, 1024)
    if rig.name not in plain.ENVS:
        return rates
    env = plain.ENVS[rig.name]()
    env.reset(seed=0)
    action = env.action_space.sample()

    def plain_step() -> None:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    return {**rates, "plain": 1 / _seconds(plain_step, CALLS)}


def inference(rig: Rig) -> Figures:
    """Microseconds for one action. Plain is Stable-Baselines3's `predict`."""
    from sim2real.benchmarks.learners import torch_inference_seconds

    policy = _shipped(rig)
    size = PolicyAdapter(rig, rig.params(), policy.settings).layout.size
    ours = _seconds(lambda: policy.act(np.zeros((1, size), np.float32)), CALLS)
    return {"ours": 1e6 * ours, "plain": 1e6 * torch_inference_seconds(rig, CALLS)}


def graph(rig: Rig) -> Figures:
    """Milliseconds from reading to command, in ROS on the emulator. Plain is the step alone."""
    return _reading_to_command(rig, ros=True) | {"plain": 1000 * _control_step_seconds(rig)}


def runner(rig: Rig) -> Figures:
    """Milliseconds from reading to command, in one process with no ROS, on the emulated board."""
    return _reading_to_command(rig, ros=False)


def guard(rig: Rig) -> Figures:
    """Milliseconds of CPU time that limits and clearance take in a tick, under wild commands."""
    params, rng = rig.params(), np.random.default_rng(0)
    settings, scenario = rig.settings(params), Scenario(seconds=np.inf, threads=1)
    plant, safety = Plant(rig, params, settings, 1, scenario), Safety(rig, params, settings)
    plant.reset()
    seconds = []
    for tick in range(CALLS):
        if tick % round(settings.rate) == 0:
            asked = {name: rng.uniform(*each.range, 1) for name, each in rig.commands.items()}
        readings, began = rig.readings(plant.raw, params), time.thread_time()
        command = safety.filter(readings, asked)
        seconds.append(time.thread_time() - began)
        plant.step(command)
        if safety.disarmed[0]:
            safety.reset()
    median, worst = 1000 * np.percentile(seconds, [50, 99])
    return {"median": median, "p99": worst, "share_of_tick": worst * settings.rate / 1000}


def tracker(rig: Rig) -> Figures:
    """Frames a second of a noisy 1080p H.264 clip, which plays at 30. Plain is decoding alone."""
    import cv2

    from sim2real.rigs.car.tracking.following import SIDE, follow
    from sim2real.ui.clips import read_frames, write_frames
    from sim2real.ui.playback import Playback

    playback = Playback.of_policy(
        rig, _shipped(rig), rig.params(), Scenario(course=rig.courses.default)
    )
    playback.scene.camera.elevation = -90
    rng = np.random.default_rng(0)
    noise = rng.integers(0, 8, (1100, 1920, 3), np.uint8)
    frames = (
        (seconds, cv2.add(cv2.resize(pixels, (1920, 1080)), noise[rng.integers(20) :][:1080]))
        for seconds, pixels in playback.frames((640, 360), 30, 5)
    )
    with tempfile.TemporaryDirectory() as folder:
        count = write_frames(clip := Path(folder) / "clip.mp4", frames)
        # The camera keeps pace over a blank floor, so nothing shows which end is the front.
        ours = _seconds(lambda: follow(clip, read_frames(clip, SIDE), "right", lambda **_: None), 2)
        decoding = _seconds(lambda: sum(1 for _ in read_frames(clip, 1920)), 1)
    return {"ours": count / ours, "plain": count / decoding}


def parts_for(rig: Rig) -> dict[str, Callable[[Rig], Figures]]:
    """Those that make sense for this rig, by name."""
    hardware, has_policy = rig.feature(Hardware), (rig.folder / "policy.onnx").exists()
    can_be_emulated = bool(has_policy and hardware and hardware.bench)
    suits: dict[Callable[[Rig], Figures], bool] = {
        training: True,
        lstm: "lstm" in rig.recipes,
        simulator: True,
        physics: True,
        inference: has_policy,
        graph: can_be_emulated,
        runner: can_be_emulated,
        guard: isinstance(hardware, Guarded),
        tracker: rig.name == "car",
    }
    return {part.__name__: part for part, suited in suits.items() if suited}


def _shipped(rig: Rig) -> Policy:
    policy = load_policy(rig, None, rig.params())
    return policy


def _simulator_rate(rig: Rig, count: int) -> float:
    params = rig.params()
    simulation = Simulation(rig, params, rig.settings(params), count, Scenario(), scored=False)
    simulation.reset()

    def step(actions: np.ndarray) -> None:
        simulation.step(actions)
        if not simulation.world.running.all():  # or the ended worlds would cost nothing
            simulation.reset(np.flatnonzero(~simulation.world.running))

    return _rate(step, (count, len(rig.action_names)))


def _vector_env_rate(rig: Rig, count: int) -> float:
    env = RigVectorEnv(count, rig)
    env.reset(seed=0)
    return _rate(env.step, (count, len(rig.action_names)))


def _rate(step: Callable[[np.ndarray], object], shape: tuple[int, int]) -> float:
    """World steps a second, under random actions."""
    rng = np.random.default_rng(0)
    step(np.zeros(shape))  # compiles
    return shape[0] / _seconds(lambda: step(rng.uniform(-1, 1, shape)), STEPS)


def _reading_to_command(rig: Rig, ros: bool) -> Figures:
    from sim2real.deploy.graph.description import Graph
    from sim2real.deploy.graph.running import run_graph

    with _emulated_board(rig) as port:
        given = {"port": port, "wiring": "none", "armed": "true", "duration": str(GRAPH_SECONDS)}
        link = run_graph(Graph(f"{rig.name}_real", given), ros=ros)["link"]
    milliseconds = {"median": 1000 * link["latency"], "p99": 1000 * link["latency_p99"]}
    return {**milliseconds, "rate_hz": link["rate"]}


@contextmanager
def _emulated_board(rig: Rig) -> Iterator[str]:
    """Yields its serial port."""
    with tempfile.TemporaryDirectory() as folder:
        port = Path(folder) / "tty"
        words = ["emulate", rig.address, "--link", str(port)]
        if len(rig.courses.names) > 1:  # the car's first is over too soon
            words += [f"--{rig.courses.word}", rig.courses.names[1]]
        command = [sys.executable, "-m", "sim2real", *words]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as board:
            try:
                while not port.exists():
                    if board.poll() is not None:
                        raise UserError("the emulator did not start")
                    time.sleep(0.1)
                yield str(port)
            finally:
                board.terminate()


def _control_step_seconds(rig: Rig) -> float:
    params, policy = rig.params(), _shipped(rig)
    simulation = Simulation(rig, params, policy.settings, 1, Scenario())
    simulation.reset()
    adapter, safety = simulation.controller, simulation.safety

    def control_step() -> None:
        readings = rig.readings(simulation.plant.raw, params)
        safety.filter(readings, policy.request(adapter, adapter.observe(readings)))

    return _seconds(control_step, CALLS)


def _seconds(work: Callable[[], object], calls: int) -> float:
    began = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - began) / calls
