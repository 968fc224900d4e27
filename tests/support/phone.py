"""Films a simulated run as a hand-held phone would, and knows the truth about each frame."""

from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction

import av
import cv2
import mujoco
import numpy as np

from sim2real import find_rig
from sim2real.rigs.car.hardware import NOSE
from sim2real.rigs.car.sim.course import load_course
from sim2real.rigs.car.sim.scene import BLACK
from sim2real.sim.pictures.rendering import Renderer
from sim2real.sim.pictures.scene import Scene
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
    scene = Scene(rig, InSimulator(rig, params, course=course).world)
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
    grain = 1 + float(look.grain) * grain / grain.std()
    camera = mujoco.MjvCamera()
    rows, columns = (np.float32(each) for each in np.ogrid[: SIZE[1], : SIZE[0]])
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
            # All in single precision, and by OpenCV where there are colours, which is far quicker.
            drawn = renderer.picture(data, camera) * np.float32(1 / 255)
            red, green, blue = cv2.split(drawn)
            floor_share = np.clip(np.minimum(red, blue) - green, 0, 1)
            place = _floor_points(camera, model.vis.global_.fovy, rows, columns)
            wood = cv2.remap(grain, place.real * 400, place.imag * 400, 1, None, cv2.BORDER_WRAP)
            by_car = (place - complex(*pose[:2])) * complex(np.exp(-1j * pose[2]))
            under = by_car - complex(0.012 * np.exp(1j * (phases[5] - pose[2])))
            cast = np.minimum(0.118 - abs(under.real), 0.072 - abs(under.imag))
            if look.joints:
                tile = place * complex(np.exp(0.3j) / 0.2) + 0.3j
                apart = 0.2 * np.minimum(*(abs(e - e.round()) for e in (tile.real, tile.imag)))
                wood *= 1 - 0.6 * np.clip(1.5 - apart / 0.002, 0, 1)
            wood *= floor_share * (1 - float(look.shadow) * car * np.clip(cast / 0.008, 0, 1))
            picture = drawn + _tinted(wood, look.floor) - _tinted(floor_share, (1, 0, 1))
            _add_clutter(picture, look, time, place, by_car)
            # A person's shadow.
            arm = np.clip((columns - float(330 + 200 * sway[6]) + 0.4 * (rows - 180)) / 50, 0, 1)
            glare = np.exp(-(((columns - float(250 + 150 * sway[7])) / 70) ** 2))
            glare = glare * np.exp(-(((rows - 90) / 70) ** 2)) * (0.2 + 0.8 * floor_share)
            lit = np.multiply(look.light, 255 * (1 - look.haze))
            picture *= _tinted(1 - float(look.shadow) * arm, lit)
            picture += _tinted(look.glare * glare + look.haze / (1 - look.haze), lit)
            picture = cv2.GaussianBlur(picture, (0, 0), 0.6)
            picture += _tinted(rng.standard_normal(SIZE[::-1], np.float32), (2, 2, 2))
            yield np.uint8(np.clip(picture, 0, 255))


def _tinted(grey, colour):
    return cv2.merge([grey * float(each) for each in colour])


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
    seen = np.complex64(ahead) - np.complex64(1j * length) * np.float32(right)
    return complex(*camera.lookat[:2]) + seen * complex(np.exp(1j * azimuth))


def drawings(trace, times, seed, grain=0.0):
    """A flat car of the kit's size on 18 mm tape, from a camera that drifts, turns and zooms.

    It is drawn with none of the project's code, and its height shifts nothing.
    """
    rng = np.random.default_rng(seed)
    noise, phases = _draws(rng)
    wood = cv2.GaussianBlur(noise, (0, 0), 3)
    wood = 1 + grain * wood / wood.std()
    rates, pixel = rng.uniform(0.4, 1.5, 8), rng.uniform(0.0016, 0.0022)
    rows, columns = np.mgrid[: SIZE[1], : SIZE[0]]
    pixels = np.complex64(columns - SIZE[0] / 2 - 1j * (rows - SIZE[1] / 2))
    for time in times:
        sway = np.sin(phases + time * rates)
        x, y, yaw = (np.interp(time, trace[:, 0], each) for each in trace.T[1:4])
        step = pixel * (1 + 0.08 * sway[0])  # m
        turn = np.exp(1j * (phases[4] + 0.2 * sway[1]))
        place = pixels * complex(step * turn) + complex(x + 0.1 * sway[2], 0.08 * sway[3])
        by_car = (place - complex(x, y)) * complex(np.exp(-1j * yaw))
        car = np.minimum(0.1154 - abs(by_car.real), 0.076 - abs(by_car.imag))
        black = np.clip(np.maximum(car, 0.009 - abs(place.imag)) / step + 0.5, 0, 1)
        floor = cv2.remap(wood, 400 * place.real, 400 * place.imag, 1, None, cv2.BORDER_WRAP)
        yield np.uint8(25 + ((1 - black) * floor)[..., None] * [160, 150, 130])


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
