"""The extractor, on real frames and on MuJoCo's pictures, and its geometric model beside it."""

from contextlib import closing

import cv2
import numpy as np
import pytest

from sim2real import Plant, Scenario
from sim2real.core.jpeg import decoded, encoded
from sim2real.rigs.car.camera.declaration import extractor, view
from sim2real.rigs.car.camera.model import CameraModel
from sim2real.rigs.car.control.corners import SURE
from sim2real.rigs.car.sim.ground import Ground
from sim2real.sim.pictures.lens import Lens

# Model-labelled, by eye: the direction (°, to the left) of the leg from the bottom of each frame.
STRAIGHT = {"": 0, 4: 2, 5: 2, 6: -40, 7: 5, 10: 19, 11: -8, 19: 0, 3: 0}
T_JUNCTIONS = {12: 0, 15: -12, 16: -7}
NO_LINE = 9, 20  # bare floor, and glare
LOOKING_DOWN = {"camera_pitch": np.pi / 2, "camera_height": 0.064}  # at which the tape is 15 mm


def measured(car, **values):
    params = car.params().fixing(**values)
    return params.replacing({"camera_height": {"identified": True}})


def real_frame(data, number):
    return cv2.imread(str(data / "camera" / f"img{number}.png"), cv2.IMREAD_GRAYSCALE)


@pytest.mark.parametrize(("number", "degrees"), (STRAIGHT | T_JUNCTIONS).items())
def test_real_tape_has_its_direction_and_a_corner_only_where_it_ends(car, data, number, degrees):
    found = extractor(measured(car, **LOOKING_DOWN)).read(real_frame(data, number))
    assert found["camera_confidence"] > SURE
    assert np.degrees(found["camera_direction"]) == pytest.approx(
        degrees, abs=5 if number in STRAIGHT else 10
    )
    if number in STRAIGHT:
        assert np.isnan(found["camera_corner_angle"])
    else:
        assert abs(np.degrees(found["camera_corner_angle"])) == pytest.approx(90, abs=12)


@pytest.mark.parametrize("mounting", [{}, LOOKING_DOWN], ids=["not measured", "looking down"])
def test_bare_floor_glare_and_a_covered_lens_are_no_line(car, data, mounting):
    reader = extractor(car.params().fixing(**mounting))
    covered = np.random.default_rng(0).integers(0, 14, (120, 160), np.uint8)
    for picture in covered, *(real_frame(data, number) for number in NO_LINE):
        assert reader.read(picture)["camera_confidence"] == 0
    assert reader.read(real_frame(data, 19))["camera_confidence"] > SURE


def standing(car, course, **values):
    params = measured(car, **values)
    plant = Plant(car, params, car.settings(params), 1, Scenario(randomise=False, course=course))
    plant.reset()
    return plant.world, extractor(params)


def put(world, x, y, yaw):
    for joint, value in ("x", x), ("y", y), ("yaw", yaw):
        world.position(joint)[:] = value


def test_a_corner_is_where_the_tape_turns_whatever_shade_lies_on_the_floor(car):
    world, reader = standing(car, "l_track")  # it turns right at 1.5 m
    put(world, 1.0, -0.02, 0.0)
    with closing(Lens(car, world)) as lens:
        clean = decoded(encoded(lens.picture(view(world))))
    soiled = clean.astype(float)
    soiled[:, 250:] *= 0.5  # a shadow with a sharp edge
    soiled[::40, :] *= 0.5  # joints
    soiled[200:230, 60:90] = soiled[200:230, 110:140] = 255  # glare
    for picture in clean, soiled.astype(np.uint8), cv2.resize(clean, (800, 600)):
        found = reader.read(picture)
        assert found["camera_offset"] == pytest.approx(0.02, abs=0.005)
        assert (found["camera_corner_x"], found["camera_corner_y"]) == pytest.approx(
            (0.5, 0.02), abs=0.02
        )
        assert found["camera_corner_angle"] == pytest.approx(-np.pi / 2, abs=0.2)


def test_a_sharp_corner_turns_the_right_way_from_every_distance(car):
    world, reader = standing(car, "zigzag")  # it turns left by 135° at 0.6 m
    with closing(Lens(car, world)) as lens:
        for x in np.arange(0.05, 0.25, 0.008):
            put(world, x, 0.005, 0.03)
            found = reader.read(decoded(encoded(lens.picture(view(world)))))
            assert found["camera_corner_angle"] == pytest.approx(np.radians(135), abs=0.2)


@pytest.mark.long
@pytest.mark.parametrize(("height", "pitch", "fov"), [(0.1, 0.15, 1.1), (0.14, 0.55, 0.9)])
def test_the_model_says_what_the_extractor_finds(car, height, pitch, fov):
    rng, pairs = np.random.default_rng(0), []
    for course in "zigzag", "square", "crossings", "s_curves", "gaps":
        world, reader = standing(
            car, course, camera_height=height, camera_pitch=pitch, camera_fov=fov
        )
        ground = world.part(Ground)
        with closing(Lens(car, world)) as lens:
            for along in rng.uniform(0, ground.length[0] - 0.3, 24):
                put(
                    world,
                    *ground.geometry.route_at(np.array([[along]]))[0, 0]
                    + rng.normal(0, [0.01, 0.01, 0.15]),
                )
                found = reader.read(decoded(encoded(lens.picture(view(world)))))
                pairs.append([list(found.values()), world.part(CameraModel).look(np.arange(1))[0]])
    found, modelled = np.moveaxis(pairs, 1, 0)
    sure = [each[:, 6] > SURE for each in (found, modelled)]
    sharp = [(np.abs(each[:, 4]) > 0.7)[sure[0] & sure[1]] for each in (found, modelled)]
    errors = np.abs(found - modelled)[sure[0] & sure[1]]
    lines, corners = errors[:, :2], errors[sharp[0] & sharp[1]][:, 2:5]
    assert np.mean(sure[0] == sure[1]) > 0.9 and np.mean(sharp[0] == sharp[1]) > 0.9
    assert len(corners) > 5 and (np.median(corners, axis=0) < [0.015, 0.005, 0.15]).all()
    assert (np.median(lines, axis=0) < [0.004, 0.02]).all()
