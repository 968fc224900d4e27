"""Takes the rig through its placements, and checks each experiment as soon as it ends."""

from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from sim2real.cli.common import progress as progress_bar
from sim2real.cli.common import show
from sim2real.cli.guided.connecting import offer_flash
from sim2real.cli.guided.conversation import Paused, again, ask, confirm, heading, is_attended, say
from sim2real.cli.guided.session import Session, Stage
from sim2real.core.errors import UserError
from sim2real.core.files import set_aside
from sim2real.core.signals import Sample
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.drivers import mjpeg
from sim2real.deploy.drivers.experiment import Experiment
from sim2real.deploy.drivers.hardware import WIRING, Placement, hardware_of, placements_of
from sim2real.deploy.graph.measuring import Unfinished, measure, sheets_of
from sim2real.deploy.graph.setup import Setup
from sim2real.identify.fitting import fitting_of
from sim2real.rig.camera import Camera


def measure_all(session: Session, reading: Sample) -> None:
    """The plan is made anew after each experiment, as one that is left out may have stand-ins."""
    progress, tour = session.progress, Tour(session)
    while True:
        placements = placements_of(session.rig, reading, progress.left_out)
        plan = {name: placement for placement in placements for name in placement.experiments}
        done = *progress.measured, *progress.left_out
        if not (name := next((name for name in plan if name not in done), None)):
            break
        heading(f"Measure {[*plan].index(name) + 1} of {len(plan)}: {name}")
        if len(placements) < len(plan):
            say(f"Placement {placements.index(plan[name]) + 1} of {len(placements)}.", "dim")
        tour.settle(name, plan[name])
    _offer_camera(session, tour)
    session.reach(Stage.FITTING)


def _offer_camera(session: Session, tour: "Tour") -> None:
    """It is measured if camera:= was given, or if someone at the terminal names its stream."""
    progress, camera = session.progress, session.rig.feature(Camera)
    for name, experiment in hardware_of(session.rig).experiments.items():
        if not (camera and experiment.needs_pictures) or name in (
            *progress.measured,
            *progress.left_out,
        ):
            continue
        if "camera" not in session.given and session.is_real and is_attended():
            say(camera.how_to_reach)
            if confirm("Measure the camera too?", default=False) and (url := ask("Its URL:")):
                mjpeg.checked_url(url)
                session.given["camera"] = url
        if "camera" in session.given:
            heading(f"Measure: {name}")
            tour.settle(name, Placement(experiment.placement, {name: ""}))
        else:
            say(
                "The camera was not measured. To add that, repeat this command with camera:=URL.",
                "dim",
            )


class Tour:
    def __init__(self, session: Session) -> None:
        self._session, self._progress, self._rig = session, session.progress, session.rig
        self._standing: Placement | None = None  # None if the rig may be anywhere
        self._calibrated_by: list[Path] = []

    def settle(self, name: str, placement: Placement) -> None:
        """Until its result is good, or the user keeps a doubtful one or leaves it out."""
        bag = self._session.bag_of(name)
        for attempts in count(1):
            setup = self._prepare(name)
            assert setup.experiment
            self._place(placement, name, setup.experiment)
            result, doubts = self._try(setup)
            if not doubts:
                break
            for doubt in doubts:
                say(f"{'Doubtful' if result else 'Failed'}: {doubt}", "red")
            if setup.experiment.moves:
                self._standing = None
            if name == WIRING and any("flash" in doubt for doubt in doubts):
                offer_flash(self._session, is_needed=True)
            if not again("Repeat it?", attempts):
                break

        if result:
            if name == WIRING and setup.experiment:
                self._correct_wiring(setup.experiment, result["faults"])
            self._progress.measured.append(name)
        elif name != WIRING and self._may_leave_out(attempts):
            self._progress.left_out.append(name)
        else:
            raise Paused(f"{name} has no result yet")
        self._session.save()
        if result:
            self._session.adopt()
            say(f"Kept in {bag}.", None if doubts else "green")

    def _prepare(self, name: str) -> Setup:
        session = self._session
        if (bag := session.bag_of(name)).exists():  # of a try that was not kept
            set_aside(bag, "failed")
        amounts = hardware_of(self._rig).amounts or ()
        given = {word: session.given[word] for word in amounts[:1] if word in session.given}
        arguments = {"experiment": name, "record": bag, "params": self._calibration(), **given}
        setup = Setup(session.graph(**arguments))
        assert setup.experiment
        return Setup(session.graph(**arguments, armed=setup.experiment.moves))

    def _calibration(self) -> Path:
        """The prior, fitted to those experiments so far whose results the others need."""
        session, experiments = self._session, hardware_of(self._rig).experiments
        bags = [session.bag_of(n) for n in self._progress.measured if experiments[n].calibrates]
        if not bags:
            return session.prior
        path = session.folder / "calibration.yaml"
        if bags != self._calibrated_by:
            prior = self._rig.params(session.prior)
            with progress_bar("calibrating") as update:
                fit = fitting_of(self._rig).fit(self._rig, bags, prior, update)
            fit.applied_to(prior).save(path)
            self._calibrated_by = bags
        return path

    def _place(self, placement: Placement, name: str, experiment: Experiment) -> None:
        is_in_place = placement == self._standing
        say("Leave it where it is." if is_in_place else placement.where)
        if doing := placement.experiments[name]:
            say(doing)
        if (experiment.moves or not is_in_place) and not self._session.may_move("Start?"):
            raise Paused(f"{name} was not started")
        if not is_in_place:
            self._standing = placement
            self._progress.placements += 1

    def _try(self, setup: Setup) -> tuple[dict[str, Any] | None, list[str]]:
        """The result if there is one to keep, and what is wrong."""
        try:
            result = measure(setup, self._session.ros)
        except Unfinished as failure:
            if failure.outcome == "interrupted":
                raise KeyboardInterrupt from None
            # Answers that were piped in cannot know that someone has since stopped the rig.
            if not is_attended() and self._was_disarmed(failure.bag):
                raise Paused(failure.cause) from None
            return None, [failure.cause]
        except UserError as error:
            return None, [str(error)]
        if setup.arguments.experiment != WIRING:
            show(result, False, *sheets_of(str(setup.arguments.experiment), result))
        if problems := result.get("problems"):
            return None, problems
        return result, result.get("warnings", [])

    def _was_disarmed(self, bag: Path) -> bool:
        with suppress(UserError):
            return bool(read_recording(bag, self._rig).details("disarmed"))
        return True

    def _may_leave_out(self, attempts: int) -> bool:
        """A pipe that says yes to every repeat would say yes to this too."""
        question = "Go on without it? What it measures would stay a guess."
        return (is_attended() or attempts == 1) and confirm(question, default=False)

    def _correct_wiring(self, check: Experiment, faults: dict[str, str]) -> None:
        if not faults:
            say("The wiring is right.")
            return
        self._progress.wiring = check.cure(self._progress.wiring, list(faults))
        cure = ",".join(self._progress.wiring) or "none"
        say(f"Found: {'; '.join(faults.values())}.")
        say(f"Leave the plugs as they are: wiring:={cure} corrects that from now on.")
