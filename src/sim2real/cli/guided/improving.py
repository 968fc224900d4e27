"""After a run that disagrees: refit to all the runs, carry the policy on, and keep the better."""

import math
from pathlib import Path
from statistics import mean

from sim2real.cli.guided.first_run import offer_run
from sim2real.cli.guided.learning import training_flags
from sim2real.cli.guided.prompts import confirm, confirm_retry, heading, say
from sim2real.cli.guided.session import Phase, Session
from sim2real.control.loading import load_policy
from sim2real.core.errors import UserError
from sim2real.core.files import read_yaml, set_aside, write_atomically, yaml_text
from sim2real.data.bags.recording import read_recording
from sim2real.identify.fitting import fitting_of
from sim2real.identify.likelihood import MODEL_ERROR
from sim2real.identify.run import Run
from sim2real.sim.verdict import excess

ENOUGH, MOST_RUNS = 10.0, 5  # s of runs for a refit, and runs of one policy that it may ask for


def try_and_improve(session: Session) -> None:
    """Offer a run, and then rounds for as long as the runs disagree and the user wants them."""
    state, attempts = session.state, 0
    while True:
        if state.round_stage is Phase.FITTING and not _refit(session):
            return
        if state.round_stage is Phase.TRAINING:
            _carry_on(session)
        offer_run(session)
        if state.round_stage is Phase.READY and not _keep_the_better(session):
            return
        if state.agrees is not False or not _bags(session):
            return
        if not fitting_of(session.rig).replays_tasks:
            say("This rig's fit cannot learn from such runs. Check its mass, floor and sensors.")
            return
        _run_until_enough(session)
        heading("Learn from the runs")
        count = len(_bags(session))
        runs = f"all {count} runs" if count > 1 else "this run"
        say(f"Setup can refit the simulator to {runs}, carry the policy on, and try it again.")
        say("That takes some minutes, in which nothing moves. The better policy is kept.")
        if not confirm_retry("Do that?", attempts):
            return
        attempts, state.rounds = attempts + 1, state.rounds + 1
        while session.folder_of(state.rounds).exists():
            state.rounds += 1
        session.folder_of(state.rounds).mkdir(parents=True)
        _advance_to(Phase.FITTING, session)


def _run_until_enough(session: Session) -> None:
    """A policy that fails at once shows little of the robot, so it is offered again."""
    state = session.state
    for _ in range(MOST_RUNS - sum(each.round == state.kept for each in state.tried)):
        runs = [Run.of(read_recording(bag, session.rig)) for bag in _bags(session)]
        if (seconds := sum(run.seconds[-1] for run in runs)) >= ENOUGH:
            return
        say(f"The runs so far last only {seconds:.1f} s in all. A refit is surer with another.")
        before = state.runs
        offer_run(session)
        state.agrees = False  # as an earlier run did not, whatever this one did
        session.save()
        if state.runs == before:
            return


def _bags(session: Session) -> list[Path]:
    """Those of the runs that the user has not deleted."""
    bags = [session.run_of(each.run) for each in session.state.tried]
    return [bag for bag in bags if bag.exists() and bag.with_suffix(".yaml").exists()]


def _refit(session: Session) -> bool:
    """Whether the fit is good. It starts from the first guesses, so that no run counts twice."""
    heading("Refit")
    folder, params = session.folder_of(round := session.state.rounds), session.params_of(round)
    listed = [
        read_yaml(bag.with_suffix(".yaml"))[0] | {"bag": f"../../runs/{bag.name}"}
        for bag in _bags(session)
    ]
    write_atomically(cases := folder / "cases.yaml", yaml_text(listed))
    words = "fit", session.rig.address, cases, *session.measurements(), "--params", session.prior
    files = "--out", params, "--report", (report := folder / "fit.html"), "--force"
    try:
        is_good = session.call(*words, "--folds", 0, *files)["good"]
        why = f"it is not good, and {report} shows why"
    except UserError as error:
        is_good, why = False, str(error)
    if not is_good:
        say(f"The refit is not used: {why}. To leave a run out, delete its bag.", "bold yellow")
    _advance_to(Phase.TRAINING if is_good else None, session)
    return bool(is_good)


def _carry_on(session: Session) -> None:
    heading("Carry the policy on")
    say("Ctrl-C pauses the training, and saves it.")
    rig, round = session.rig, session.state.rounds
    # A controller that was written by hand has no actions to learn from.
    can_teach = load_policy(rig, session.policy, rig.params(session.params)).gives_actions
    start = ["--from", session.policy] if can_teach else []
    folder, params = Path(session.policy_of(round)).parent, session.params_of(round)
    carried = session.call("train", rig.address, *training_flags(session, folder, params, *start))
    if can_teach and not carried["good"] and "steps" not in session.given:
        # A policy that was made for a very different robot is a worse start than none.
        say("It is still poor in the refitted simulator, so another is trained afresh.")
        other = folder.with_name("afresh")
        afresh = session.call("train", rig.address, *training_flags(session, other, params))
        score, name = rig.scores[rig.main_score], rig.main_score
        old, new = (excess(score, each["scores"].get(name, math.nan)) for each in (carried, afresh))
        if afresh["good"] or new < old:
            set_aside(folder, "carried")
            other.rename(folder)
            say(f"That one does better, and is now in {folder}.")
    _advance_to(Phase.READY, session)


def _keep_the_better(session: Session) -> bool:
    """Choose between the new policy and the best so far. False if the new one has not been run."""
    state, name = session.state, session.rig.main_score
    if not any(each.round == state.rounds for each in state.tried):
        say(f"The new policy is not used until it has been run: {session.policy_of(state.rounds)}")
        return False
    heading("Which policy is better?")
    old, new = (
        [each.score for each in state.tried if each.round == round and each.score is not None]
        for round in (state.kept, state.rounds)
    )
    if old and new:
        say(f"`{name}` was {mean(old):.3g} with the earlier one, and {mean(new):.3g} with the new.")
    if old and new and (score := session.rig.scores[name]).good:
        # A near tie goes to the one that was trained on the better simulator.
        tie = MODEL_ERROR * max(abs(mean(old)), abs(mean(new)))
        is_better = excess(score, mean(new)) <= excess(score, mean(old)) + tie
    else:
        is_better = confirm("Did the new policy do at least as well?", default=False)
    if is_better:
        state.kept, state.good = state.rounds, None
    say(f"Keeping the {'new' if is_better else 'earlier'} policy: {session.policy}", "bold")
    _advance_to(None, session)
    session.save_as_defaults()
    return True


def _advance_to(stage: Phase | None, session: Session) -> None:
    session.state.round_stage = stage
    session.save()
