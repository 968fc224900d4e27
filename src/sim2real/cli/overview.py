"""The commands by job. It imports nothing heavy, since `--help` is made from it alone."""

from typing import NamedTuple

PURPOSE = "Measure a robot, fit its simulator, train a policy, and run it on the robot."


class Listing(NamedTuple):
    module: str  # of this package, that defines the command
    summary: str
    example: str  # what follows the command's name


JOBS = {
    "Start here": {
        "setup": Listing(
            "guided", "Connect, measure, fit and train, step by step", "car --out mycar"
        ),
        "new": Listing(
            "robot", "Add your own robot (a rig) from its model", "./arm --model so101.xml"
        ),
    },
    "Connect a rig": {
        "ports": Listing("hardware", "List USB and Bluetooth devices", ""),
        "firmware": Listing(
            "firmware", "Build and flash the firmware, or a policy", "car --flash /dev/ttyUSB0"
        ),
        "doctor": Listing(
            "hardware", "Check the install, link and wiring", "car port:=/dev/ttyUSB0 armed:=true"
        ),
        "emulate": Listing(
            "hardware", "Run the firmware on a simulated rig", "car --link /tmp/car"
        ),
    },
    "Measure and fit": {
        "measure": Listing("running", "Run and analyse one experiment", "car wall --out wall"),
        "import": Listing(
            "importing", "Turn another program's log into a bag", "pendulum log.csv --out bag"
        ),
        "track": Listing(
            "car", "Measure the car in a clip filmed from above", "clip.mov --out clip.csv"
        ),
        "fit": Listing(
            "identification", "Fit the simulator to measurements", "car wall turn --out car.yaml"
        ),
        "predict": Listing(
            "identification",
            "Predict a log's missing readings from its commands",
            "./arm log.csv --params arm.yaml --out predicted",
        ),
        "export": Listing(
            "robot",
            "Write the model as MJCF, or a policy as Python",
            "./arm --params arm.yaml --out arm.xml",
        ),
    },
    "Train": {
        "train": Listing("learning", "Train a policy", "car --params car.yaml --out run"),
        "watch": Listing("pictures", "Watch the newest checkpoint during training", "run"),
        "eval": Listing("learning", "Score a policy in simulation", "car --policy run/policy.onnx"),
        "sweep": Listing("studies", "Train and rank a grid of settings", "memory --out memory"),
        "tune": Listing("car", "Tune the car's PD baseline", "car --out tuned.yaml"),
        "adopt": Listing(
            "importing",
            "Wrap a network that was trained elsewhere",
            "car net.onnx --rate 25 --frames 12 --out mine.onnx",
        ),
    },
    "Run": {
        "run": Listing(
            "running", "Run a rig: real, simulated or replayed", "car_real viewer:=web record:=lap"
        ),
        "arm": Listing("running", "Allow a running rig to move", "car"),
        "stop": Listing("running", "Stop a running rig", "car"),
        "limp": Listing("servos", "Switch off the torque of a servo arm, which falls", "./arm"),
        "drive": Listing("running", "Steer a running rig from the keyboard", "car"),
    },
    "Check and show": {
        "compare": Listing(
            "identification", "Say where the simulator is wrong", "lap --report lap.html"
        ),
        "validate": Listing(
            "identification", "Test whether the simulator predicts real runs", "cases.yaml"
        ),
        "plot": Listing("pictures", "Plot a recorded run (a bag)", "lap --out lap.png"),
        "render": Listing("pictures", "Make a video of a bag or a policy", "lap --out lap.mp4"),
        "bench": Listing("studies", "Measure the speed of training and running", "simulator"),
    },
}
COMMANDS = {name: listing for commands in JOBS.values() for name, listing in commands.items()}


def example_of(name: str) -> str:
    return f"sim2real {name} {COMMANDS[name].example}".rstrip()


def overview() -> str:
    lines = ["Usage: sim2real COMMAND [ARGS]...", "", f"  {PURPOSE}"]
    for job, commands in JOBS.items():
        lines += ["", f"{job}:"]
        for name, listing in commands.items():
            lines += [f"  {name:<9} {listing.summary}", f"{'':<10}  $ {example_of(name)}"]
    lines += ["", "Options:", "  --version", "  --help    This page; after a command, its flags"]
    return "\n".join(lines)
