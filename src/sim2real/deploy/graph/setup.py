"""A graph's arguments, checked and loaded. Every node builds the same one."""

import json
import math
import os
import sys
import uuid
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, lru_cache
from importlib.util import find_spec

from pydantic import TypeAdapter, ValidationError

from sim2real.control.loading import SHIPPED, load_policy
from sim2real.control.policy import Policy
from sim2real.core.errors import UserError, notify
from sim2real.core.identity import refusing_other_robots
from sim2real.core.outputs import refuse_existing
from sim2real.core.servos import ServoSettings
from sim2real.core.signals import Sample, batch_of_one, sample_at
from sim2real.deploy.drivers import mjpeg, ports, saved
from sim2real.deploy.drivers.driver import Driver
from sim2real.deploy.drivers.experiment import Experiment
from sim2real.deploy.drivers.hardware import Connection, hardware_of, make_driver, make_experiment
from sim2real.deploy.drivers.student import StudentDriver
from sim2real.deploy.graph.arguments import Arguments, checked_namespace
from sim2real.deploy.graph.description import Graph
from sim2real.deploy.graph.ros_environment import stay_on_this_machine
from sim2real.rig.camera import SIMULATED, Camera
from sim2real.rig.scenario import Scenario
from sim2real.rig.settings import Settings

SETTINGS_ARGUMENT = "_settings"  # among a node's arguments


class Setup:
    """The params, policy, settings and connection that a graph's arguments name.

    Args:
        settings_json: The settings, if a launcher has already read them from the policy.
    """

    def __init__(self, graph: Graph, settings_json: str | None = None) -> None:
        self.graph, self.rig, self._settings_json = graph, graph.rig, settings_json
        self.real = graph.source in ("bridge", "watcher")
        self.saved = saved.defaults(self.rig, graph.given) if self.real else {}
        self.arguments = arguments = _parsed(graph, self.saved)
        if arguments.experiment:
            self.rig = hardware_of(self.rig).in_experiments(self.rig)
        self._loading = refusing_other_robots if self.real else nullcontext
        with self._loading():
            self.params = self.rig.params(arguments.params)
        self.armed = not self.real if arguments.armed is None else arguments.armed
        self._sensor_names = tuple(self.rig.all_sensors)
        self._calibrated = lru_cache(maxsize=1)(self._calibrate)
        self.camera, self.camera_url = self.rig.feature(Camera), graph.camera
        self.namespace = checked_namespace(arguments.namespace)
        self.goals = hardware_of(self.rig).goals(self.rig)

    @cached_property
    def goal_ranges(self) -> dict[str, tuple[float, float]]:
        return {name: goal.range(self.params) for name, goal in self.goals.items()}

    @cached_property
    def policy(self) -> Policy:
        with self._loading():
            return load_policy(self.rig, self.arguments.policy, self.params)

    @cached_property
    def experiment(self) -> Experiment | None:
        name, value = self.arguments.experiment, next(iter(self.experiment_argument.values()), None)
        return make_experiment(self.rig, name, self.params, value) if name else None

    @property
    def experiment_argument(self) -> dict[str, str | None]:
        """The experiment's launch argument, with the value that was given."""
        named = hardware_of(self.rig).experiment_argument
        return {named[0]: self.graph.given.get(named[0])} if named else {}

    @cached_property
    def on_task(self) -> bool:
        """Whether a policy drives, so that the task's stops and endings apply."""
        return "policy_runner" in self.graph.roles

    @cached_property
    def settings(self) -> Settings:
        if self._settings_json:
            return self.rig.settings(self.params, json.loads(self._settings_json))
        if self.experiment:
            return self.experiment.settings
        return self.policy.settings if self.on_task else self.rig.settings(self.params)

    @property
    def scenario(self) -> Scenario:
        arguments, courses = self.arguments, self.rig.courses
        return Scenario(
            seed=arguments.seed,
            randomise=arguments.randomise,
            course=self.graph.given.get(courses.word, courses.default),
            experiment=arguments.experiment,
            judged=not self.graph.has_external_policy,
            seconds=math.inf if arguments.duration or not self.on_task else None,
            threads=1,
        )

    @property
    def connection(self) -> Connection:
        port = self.arguments.port or ""
        wiring: list[str] = []
        if hardware_of(self.rig).driver and hardware_of(self.rig).needs_port:
            port, wiring = ports.resolve(self.rig.name, self.arguments.port, self.arguments.wiring)
        calibration = self.arguments.calibration
        return Connection(self.rig, self.settings, port, wiring, self.namespace, calibration)

    @property
    def _measured_with(self) -> ServoSettings | None:
        """An experiment may measure any settings. A user's code is loaded only where it runs."""
        if not (self.on_task and hardware_of(self.rig).has_servo_bus):
            return None
        is_code = (self.arguments.policy or "").endswith(".py")
        trained_on = None if is_code else self.policy.trained_on
        return (trained_on and trained_on.servos) or self.params.servos

    def driver(self) -> Driver:
        self.confine_discovery()  # a driver may use ROS, even where the graph does not
        return make_driver(replace(self.connection, measured_with=self._measured_with))

    def student_driver(self) -> StudentDriver:
        if not (make := hardware_of(self.rig).student_driver):
            raise UserError(f"the {self.rig.name} has no firmware that can run a student")
        return make(self.connection)

    def calibrate(self, raw: Sample) -> Sample:
        """Calibrate a raw reading. The last result is cached, as several steps need it."""
        return dict(self._calibrated(*(raw[name] for name in self._sensor_names)))

    def _calibrate(self, *values: float) -> Sample:
        raw = batch_of_one(dict(zip(self._sensor_names, values, strict=True)))
        return sample_at(self.rig.readings(raw, self.params))

    def node_arguments(self) -> dict[str, list[str]]:
        """The command-line arguments of each node, for one new run."""
        graph, run, words = self.graph, uuid.uuid4().hex[:8], self.graph.words
        if graph.kind != "train":
            words.append(f"{SETTINGS_ARGUMENT}:={json.dumps(dict(self.settings))}")
        return {role: [graph.name, role, run, *words] for role in graph.roles}

    def confine_discovery(self) -> None:
        """Call it before ROS is started in this process."""
        if not self.arguments.network:
            stay_on_this_machine()

    def check(self) -> None:
        """Raise now, before any step starts, the errors that the steps would raise later."""
        refuse_existing(self.arguments.record)
        refuse_existing(self.arguments.out)
        if self.graph.kind != "train":
            _ = self.settings
            self._check_camera()
            self._check_course()
        if self.real:
            (self.student_driver if self.graph.watches_student else self.driver)()
        has_screen = os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
        if self.arguments.viewer is True and sys.platform == "linux" and not has_screen:
            raise UserError("viewer:=true needs a screen, but DISPLAY is empty or not set")
        if self.arguments.viewer == "web" and not find_spec("viser"):
            raise UserError("viewer:=web needs viser; install sim2real with its `web` extra")

    def _check_course(self) -> None:
        """Only a simulated rig may race round a default course."""
        graph, word = self.graph, self.rig.courses.word
        is_needed = self.rig.courses.read and self.on_task and graph.source != "mujoco_sim"
        if is_needed and word not in graph.given:
            raise UserError(f"{graph.name} needs {word}:=FILE, the {word} that it is to follow")

    def _check_camera(self) -> None:
        camera, url, rig = self.camera, self.camera_url, self.rig.address or self.rig.name
        if not camera:
            return
        if not url:
            if self.graph.needs_pictures or self.arguments.pictures:
                raise UserError("this needs the camera: add camera:=http://HOST:81/stream")
            if self.real and camera.is_observed(self.settings):
                notify("this policy looks through the camera, but there is no camera:=URL")
            return
        if not find_spec("cv2"):
            raise UserError("camera:= needs OpenCV; install sim2real with its `video` extra")
        if url != SIMULATED:
            mjpeg.checked_url(url)
        elif self.graph.source != "mujoco_sim":
            raise UserError(f"camera:={SIMULATED} films a simulated rig; give the stream's URL")
        if self.real and not (
            self.graph.needs_pictures or self.params.parameters[camera.delay].identified
        ):
            notify(
                "the camera has not been measured, so its metres are a guess: run "
                f"`sim2real measure {rig} camera camera:={url} --out BAG`, and fit that bag"
            )


def _parsed(graph: Graph, defaults: dict[str, str]) -> Arguments:
    given = defaults | graph.given
    if given.get("params") == SHIPPED:
        del given["params"]
    try:
        arguments = TypeAdapter(Arguments).validate_python(given)
    except ValidationError as error:
        fault = error.errors()[0]
        why = "it should be web, true or false" if fault["loc"][0] == "viewer" else fault["msg"]
        raise UserError(f"{fault['loc'][0]}:={fault['input']}: {why}") from None
    if graph.kind == "replay" and arguments.viewer is True:
        raise UserError("MuJoCo's viewer shows only a simulated rig; for a replay use viewer:=web")
    for name in "duration", "pace", "seed":
        if not 0 <= (getattr(arguments, name) or 0) < math.inf:
            raise UserError(f"{name} must be a finite number, not below 0")
    for kind, name in ("replay", "bag"), ("train", "out"):
        if graph.kind == kind and name not in graph.given:
            raise UserError(f"{graph.name} needs {name}:=PATH")
    if graph.has_external_policy and not arguments.pace:
        raise UserError("with policy:=none the simulator runs by the clock, so pace cannot be 0")
    return arguments
