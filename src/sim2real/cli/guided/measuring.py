"""Takes the rig through its placements, and checks each experiment as soon as it ends."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from sim2real.cli.common import Output, progress
from sim2real.cli.guided.connecting import offer_flash
from sim2real.cli.guided.prompts import (
    Paused,
    ask,
    confirm,
    confirm_retry,
    heading,
    is_interactive,
    say,
)
from sim2real.cli.guided.session import Phase, Session
from sim2real.core.errors import UserError
from sim2real.core.files import set_aside
from sim2real.core.signals import Sample
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.drivers import mjpeg
from sim2real.deploy.drivers.experiment import Experiment
from sim2real.deploy.drivers.hardware import (
    WIRING,
    Placement,
    hardware_of,
    make_experiment,
    placements_of,
)
from sim2real.deploy.graph.measuring import ExperimentFailed, measure, sheets_of
from sim2real.deploy.graph.setup import Setup
from sim2real.identify.fitting import fitting_of
from sim2real.rig.camera import Camera


def measure_all(session: Session, reading: Sample) -> None:
    """Run each experiment, and plan again after it: others may replace one that is left out."""
    state, experimenter = session.state, Experimenter(session)
    while True:
        placements = placements_of(session.rig, reading, state.left_out)
        plan = {name: placement for placement in placements for name in placement.experiments}
        done = *state.measured, *state.left_out
        if not (name := next((name for name in plan if name not in done), None)):
            break
        heading(f"Measure {[*plan].index(name) + 1} of {len(plan)}: {name}")
        if len(placements) < len(plan):
            say(f"Placement {placements.index(plan[name]) + 1} of {len(placements)}.", "dim")
        experimenter.measure(name, plan[name])
    _offer_camera(session, experimenter)
    session.advance_to(Phase.FITTING)


def _offer_camera(session: Session, experimenter: "Experimenter") -> None:
    """Measure the camera if camera:= was given, or if the user types its URL when asked."""
    state, camera = session.state, session.rig.feature(Camera)
    for name, experiment in hardware_of(session.rig).experiments.items():
        if not (camera and experiment.needs_pictures) or name in state.measured + state.left_out:
            continue
        if "camera" not in session.given and session.is_real and is_interactive():
            say(camera.how_to_reach)
            if confirm("Measure the camera too?", default=False) and (url := ask("Its URL:")):
                mjpeg.checked_url(url)
                session.given["camera"] = url
        if "camera" in session.given:
            heading(f"Measure: {name}")
            experimenter.measure(name, Placement(experiment.placement, {name: ""}))
        else:
            say(
                "The camera was not measured. To add that, repeat this command with camera:=URL.",
                "dim",
            )


class Experimenter:
    """Runs experiments one after another, and remembers where the rig was left."""

    def __init__(self, session: Session) -> None:
        self._session, self._state, self._rig = session, session.state, session.rig
        self._placement: Placement | None = None  # None if the rig may be anywhere
        self._calibrated_by: list[Path] = []

    def measure(self, name: str, placement: Placement) -> None:
        """Repeat an experiment until it is good, or the user keeps or skips a doubtful one."""
        bag = self._session.bag_of(name)
        for attempts in count(1):
            setup = self._prepare(name)
            assert setup.experiment
            self._place(placement, name, setup.experiment)
            result, problems = self._attempt(setup)
            if not problems:
                break
            for problem in problems:
                say(f"{'Doubtful' if result else 'Failed'}: {problem}", "red")
            if setup.experiment.moves:
                self._placement = None
            if name == WIRING and any("flash" in problem for problem in problems):
                offer_flash(self._session, is_needed=True)
            if not confirm_retry("Repeat it?", attempts):
                break

        if result:
            if name == WIRING and setup.experiment:
                self._correct_wiring(setup.experiment, result["faults"])
            self._state.measured.append(name)
        elif name != WIRING and self._may_leave_out(attempts):
            self._state.left_out.append(name)
        else:
            raise Paused(f"{name} has no result yet")
        self._session.save()
        if result:
            self._session.save_as_defaults()
            say(f"Saved in {bag}.", None if problems else "green")

    def _prepare(self, name: str) -> Setup:
        session = self._session
        if (bag := session.bag_of(name)).exists():  # of a try that was not kept
            set_aside(bag, "failed")
        argument = hardware_of(self._rig).experiment_argument or ()
        question = hardware_of(self._rig).experiments[name].question
        if argument and question and argument[0] not in session.given:
            if not (answer := ask(question)):
                raise Paused(f"{name} needs {argument[0]}:=")
            make_experiment(self._rig, name, self._rig.params(session.prior), answer)
            session.given[argument[0]] = answer
        given = {word: session.given[word] for word in argument[:1] if word in session.given}
        arguments = {"experiment": name, "record": bag, "params": self._calibration(), **given}
        setup = Setup(session.graph(**arguments))
        assert setup.experiment
        return Setup(session.graph(**arguments, armed=setup.experiment.moves))

    def _calibration(self) -> Path:
        """Params for the next experiment: the prior, fitted to the calibrating ones so far."""
        session, experiments = self._session, hardware_of(self._rig).experiments
        bags = [session.bag_of(n) for n in self._state.measured if experiments[n].calibrates]
        if not bags:
            return session.prior
        path = session.folder / "calibration.yaml"
        if bags != self._calibrated_by:
            prior = self._rig.params(session.prior)
            with progress("calibrating") as update:
                fit = fitting_of(self._rig).fit(self._rig, bags, prior, update)
            fit.applied_to(prior).save(path)
            self._calibrated_by = bags
        return path

    def _place(self, placement: Placement, name: str, experiment: Experiment) -> None:
        is_in_place = placement == self._placement
        say("Leave it where it is." if is_in_place else placement.where)
        if doing := placement.experiments[name]:
            say(doing)
        if (experiment.moves or not is_in_place) and not self._session.may_move("Start?"):
            raise Paused(f"{name} was not started")
        if not is_in_place:
            self._placement = placement
            self._state.placements += 1

    def _attempt(self, setup: Setup) -> tuple[dict[str, Any] | None, list[str]]:
        """Run it once. Returns its result, if that is worth keeping, and its problems."""
        try:
            result = measure(setup, self._session.ros)
        except ExperimentFailed as failure:
            if failure.outcome == "interrupted":
                raise KeyboardInterrupt from None
            # Answers that were piped in cannot know that someone has since stopped the rig.
            if not is_interactive() and self._was_disarmed(failure.bag):
                raise Paused(failure.cause) from None
            return None, [failure.cause]
        except UserError as error:
            return None, [str(error)]
        if setup.arguments.experiment != WIRING:
            Output(result, sheets_of(str(setup.arguments.experiment), result)).show()
        if problems := result.get("problems"):
            return None, problems
        return result, result.get("warnings", [])

    def _was_disarmed(self, bag: Path) -> bool:
        with suppress(UserError):
            return bool(read_recording(bag, self._rig).details("disarmed"))
        return True

    def _may_leave_out(self, attempts: int) -> bool:
        """A pipe that says yes to every repeat would say yes to this too."""
        question = "Go on without it? The values that it measures would stay guesses."
        return (is_interactive() or attempts == 1) and confirm(question, default=False)

    def _correct_wiring(self, check: Experiment, faults: dict[str, str]) -> None:
        if not faults:
            say("The wiring is right.")
            return
        self._state.wiring = check.cure(self._state.wiring, list(faults))
        cure = ",".join(self._state.wiring) or "none"
        say(f"Found: {'; '.join(faults.values())}.")
        say(f"Leave the plugs as they are: wiring:={cure} corrects that from now on.")
