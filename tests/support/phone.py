"""Films a simulated run as a hand-held phone would, and knows the truth about each frame."""

from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import mujoco
import numpy as np

from sim2real import find_rig
from sim2real.rigs.car.course import load_course
from sim2real.rigs.car.hardware import NOSE
from sim2real.rigs.car.scene import BLACK
from sim2real.views.rendering import Renderer
from sim2real.views.scene import Scene
from support.lockstep import InSimulator

SIZE = 640, 360
SWAY_RATES = np.array([0.9, 1.3, 0.5, 0.7, 0.6, 0.8, 0.4, 1.1])  # rad/s
FLOORS = [
    *[(0.85, 0.72, 0.52), (0.88, 0.84, 0.72), (0.8, 0.62, 0.4), (0.62, 0.62, 0.6)],
    *[(0.7, 0.45, 0.42), (0.5, 0.6, 0.75), (0.9, 0.9, 0.9), (0.6, 0.7, 0.55), (0.65, 0.48, 0.33)],
]
CARS = [
    *[(0.06, 0.06, 0.07)] * 4,
    *[(0.1, 0.6, 0.6), (0.9, 0.35, 0.55), (0.8, 0.1, 0.1)],
    *[(0.1, 0.2, 0.8), (0.9, 0.8, 0.1), (0.1, 0.6, 0.2)],
]


@dataclass(frozen=True)
class Look:
    floor: tuple = (0.85, 0.72, 0.52)
    grain: float = 0.06
    car: tuple = (0.06, 0.06, 0.07)
    light: tuple = (1.0, 1.0, 1.0)
    shadow: float = 0.35
    glare: float = 0.3
    tilt: float = 12  # degrees
    height: float = 0.9  # m
    seed: int = 0
    tape: float | None = None  # its brightness, as a share of the floor's; black if None
    tape_width: float = 0.015  # m
    round_car: bool = False
    joints: bool = False  # between tiles
    wire: bool = False  # which trails from the car
    hand: tuple = (0, 0)  # s between which it rests against the car
    box: complex | None = None  # where a dark thing of the car's size stands
    haze: float = 0.0  # of white
    sway: float = 1.0  # 0 on a tripod, which does not follow the car either
    aside: float = 0.0  # m that the camera aims beside the car, halfway through
    azimuth: float | None = None  # degrees from the floor's x axis


def random_looks(seed, count):
    rng = np.random.default_rng(seed)
    for index in range(count):
        yield Look(
            floor=FLOORS[rng.integers(len(FLOORS))],
            grain=round(rng.uniform(0.04, 0.09), 2),
            car=CARS[rng.integers(len(CARS))],
            light=tuple((rng.uniform(0.6, 1) * rng.uniform(0.85, 1, 3)).round(2)),
            shadow=round(rng.uniform(0.25, 0.4), 2),
            tilt=round(rng.uniform(5, 18)),
            height=round(rng.uniform(0.8, 1.05), 2),
            seed=100 * seed + index,
        )


def truth_at(trace, times, course="straight"):
    """Offset and heading against the course's nearest leg, worked out apart from the simulator."""
    x, y, yaw = (np.interp(times, trace[:, 0], column) for column in trace.T[1:4])
    sensor, route = x + 1j * y + 0.103 * np.exp(1j * yaw), load_course(course).route @ [1, 1j]
    lengths, directions = np.abs(np.diff(route)), np.exp(1j * np.angle(np.diff(route)))
    placed = (sensor[:, None] - route[:-1]) / directions
    leg = np.abs(placed - np.clip(placed.real, 0, lengths)).argmin(axis=1)
    return placed[np.arange(len(leg)), leg].imag, np.angle(np.exp(1j * yaw) / directions[leg])


def tilts(look, times):
    """The camera's, in degrees from straight down."""
    return _tilt(look, _draws(np.random.default_rng(look.seed))[1], times)


def _tilt(look, phases, time):
    return look.tilt * (0.7 + 0.3 * np.sin(phases[3] + look.sway * time * SWAY_RATES[3]))


def _draws(rng):
    return rng.standard_normal((700, 700), np.float32), rng.uniform(0, 2 * np.pi, 8)


def pictures(trace, times, look, course="straight", car=True, tape=True):
    rng = np.random.default_rng(look.seed)
    rig = find_rig("car")
    params = rig.params().fixing(tape_width=look.tape_width)
    scene = Scene(rig, InSimulator(rig, params, task=course).world)
    model, data = scene.model, scene.data
    chassis = model.geom_bodyid == model.body("chassis").id
    plate = np.flatnonzero(chassis & (model.geom_rgba == np.float32(BLACK)).all(axis=1))[0]
    model.geom_rgba[plate, :3] = look.car
    if look.round_car:
        model.geom_type[plate], model.geom_size[plate] = (
            mujoco.mjtGeom.mjGEOM_CYLINDER,
            (NOSE, 0.002, 0),
        )
    if look.tape:
        model.geom_rgba[model.geom_bodyid == 0, :3] = look.tape * np.array(look.floor) / 1.1
    model.geom_rgba[model.geom_bodyid == 0, 3], model.geom_rgba[chassis, 3] = tape, car
    model.geom_rgba[model.geom("floor").id] = 1, 0, 1, 1  # keyed out, to lay grain in its place
    model.light_diffuse[:], model.light_specular[:], model.vis.headlight.specular[:] = 0.3, 0, 0
    model.vis.headlight.ambient[:], model.vis.headlight.diffuse[:] = 0.8, 0
    noise, phases = _draws(rng)
    grain = cv2.GaussianBlur(noise, (0, 0), 4, None, 1)
    grain = 1 + look.grain * grain / grain.std()
    camera = mujoco.MjvCamera()
    rows, columns = np.mgrid[: SIZE[1], : SIZE[0]].astype(np.float32)
    with closing(Renderer(model, *SIZE)) as renderer:
        for time in times:
            sway = np.sin(phases + look.sway * time * SWAY_RATES)
            data.qpos[:3] = pose = [np.interp(time, trace[:, 0], each) for each in trace.T[1:4]]
            mujoco.mj_forward(model, data)
            aimed = time if look.sway else np.mean(times)
            x, y = (np.interp(aimed, trace[:, 0], each) for each in trace.T[1:3])
            y += look.aside * np.sin(np.pi * (time - times[0]) / np.ptp(times)) ** 2
            camera.lookat[:] = x + 0.09 * sway[0], y + 0.07 * sway[1], 0
            camera.azimuth = 20 * sway[2] + (
                np.degrees(phases[2]) if look.azimuth is None else look.azimuth
            )
            camera.elevation, camera.distance = (
                _tilt(look, phases, time) - 90,
                look.height * (1 + 0.12 * sway[4]),
            )
            drawn = renderer.picture(data, camera).astype(np.float32) / 255
            floor_share = np.clip(np.minimum(drawn[..., 0], drawn[..., 2]) - drawn[..., 1], 0, 1)[
                ..., None
            ]
            place = _floor_points(camera, model.vis.global_.fovy, rows, columns)
            wood = cv2.remap(
                grain,
                np.float32(place.real * 400),
                np.float32(place.imag * 400),
                1,
                None,
                cv2.BORDER_WRAP,
            )
            under = (place - complex(*pose[:2]) - 0.012 * np.exp(1j * phases[5])) * np.exp(
                -1j * pose[2]
            )
            cast = (
                np.clip(np.minimum(0.118 - abs(under.real), 0.072 - abs(under.imag)) / 0.008, 0, 1)
                * car
            )
            if look.joints:
                tile = (place * np.exp(0.3j) / 0.2 + 0.3j).astype(np.complex64).view(np.float32)
                apart = 0.2 * np.abs(tile - tile.round()).reshape(*place.shape, 2).min(axis=2)
                wood *= 1 - 0.6 * np.clip(1.5 - apart / 0.002, 0, 1)
            floor = (wood * (1 - look.shadow * cast))[..., None] * np.float32(look.floor)
            picture = drawn + floor_share * (floor - np.float32([1, 0, 1]))
            _add_clutter(
                picture, look, time, place, (place - complex(*pose[:2])) * np.exp(-1j * pose[2])
            )
            arm = np.clip(
                (columns - 330 - 200 * sway[6] + 0.4 * (rows - 180)) / 50, 0, 1
            )  # a person's shadow
            glare = np.exp(-((columns - 250 - 150 * sway[7]) ** 2 + (rows - 90) ** 2) / 70**2)
            picture = picture * (1 - look.shadow * arm[..., None]) + look.glare * glare[
                ..., None
            ] * (0.2 + 0.8 * floor_share)
            picture += look.haze * (1 - picture)
            picture = cv2.GaussianBlur(np.float32(picture) * np.float32(look.light), (0, 0), 0.6)
            yield np.uint8(
                np.clip(
                    255 * picture + 2 * rng.standard_normal((*SIZE[::-1], 1), np.float32), 0, 255
                )
            )


def _add_clutter(picture, look, time, place, by_car):
    """`place` and `by_car` are each pixel's point of the floor, in its frame and in the car's."""
    if look.wire:
        picture[
            (by_car.real < -0.1) & (abs(by_car.imag - 0.06 * np.sin(14 * by_car.real)) < 0.002)
        ] = 0.05
    if look.box is not None:
        picture[(abs((place - look.box).real) < 0.11) & (abs((place - look.box).imag) < 0.075)] = (
            0.08
        )
    if look.hand[0] <= time < look.hand[1]:
        palm = abs(by_car - 0.1j) < 0.055
        picture[(abs(by_car.real) < 0.04) & (by_car.imag > 0.14)] = 0.7, 0.1, 0.1  # a sleeve
        picture[palm] = 0.55, 0.3, 0.25


def _floor_points(camera, field_of_view, rows, columns):
    azimuth, elevation = np.radians([camera.azimuth, camera.elevation])
    focal = SIZE[1] / 2 / np.tan(np.radians(field_of_view) / 2)
    up, right = (SIZE[1] / 2 - rows) / focal, (columns - SIZE[0] / 2) / focal
    length = camera.distance * np.sin(elevation) / (np.sin(elevation) + up * np.cos(elevation))
    ahead = length * (np.cos(elevation) - up * np.sin(elevation)) - camera.distance * np.cos(
        elevation
    )
    return complex(*camera.lookat[:2]) + (ahead - 1j * length * right) * np.exp(1j * azimuth)


def save(path, times, frames, codec="libx264", rotation=0, size=SIZE):
    """With `rotation`, frames are stored turned, and tagged for a player to turn them back."""
    options = {"preset": "ultrafast", "crf": "20", "x265-params": "log-level=none"}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, options=options)
        stream.width, stream.height = size[:: -1 if rotation % 180 else 1]
        stream.codec_context.time_base = Fraction(1, 600)
        stream.codec_context.thread_count = 1  # or the pictures depend on the number of cores
        if rotation:
            stream.set_display_rotation(rotation)
        for time, pixels in zip(times, frames, strict=True):
            stored = np.ascontiguousarray(np.rot90(cv2.resize(pixels, size), -rotation // 90))
            frame = av.VideoFrame.from_ndarray(stored, "rgb24")
            frame.pts, frame.time_base = round(600 * (time - times[0])), Fraction(1, 600)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
