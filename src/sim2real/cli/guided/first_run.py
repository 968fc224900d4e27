"""The policy's first run on the rig, and whether the simulator predicted it."""

import math
from pathlib import Path

from sim2real.cli.common import Output
from sim2real.cli.guided.goals import giving_goals, goals_to_try
from sim2real.cli.guided.prompts import NO, YES, ask, confirm_retry, heading, is_interactive, say
from sim2real.cli.guided.session import Session, TriedRun
from sim2real.core.errors import UserError
from sim2real.core.files import write_atomically, yaml_text
from sim2real.data.bags.recording import read_recording
from sim2real.deploy.drivers.hardware import hardware_of
from sim2real.deploy.graph.description import NO_POLICY
from sim2real.deploy.graph.running import run_graph
from sim2real.deploy.graph.setup import Setup
from sim2real.identify.fitting import fitting_of

LONGEST_RUN = 30.0  # s, unless the user gives a duration
ARMING_TIME = 1.0  # s


def offer_run(session: Session) -> None:
    """Run the policy and check the run. If an earlier run was never checked, check that."""
    state = session.state
    if state.judged == state.runs or not session.last_run.exists():
        attempts = 1
        while (failure := _run(session)) and confirm_retry(
            f"Failed: {failure}\nTry again?", attempts
        ):
            attempts += 1
    if state.judged != state.runs and session.last_run.exists():
        state.agrees, state.judged = _check_against_simulator(session), state.runs
        session.save()


def _run(session: Session) -> str | None:
    """Run the policy if the user agrees. Returns the error, if the run failed."""
    rig, state, given = session.rig, session.state, session.given
    heading("Another run" if state.runs else "First run")
    round = session.round_to_run
    setup = Setup(session.graph(params=session.params_of(round), policy=NO_POLICY, pace=1))
    goals = goals_to_try(setup)
    seconds = rig.seconds * len(goals) + ARMING_TIME if goals else rig.seconds
    duration = float(given.get("duration", min(seconds, LONGEST_RUN)))
    is_poor = state.good is False and "policy" not in given and not round
    if is_poor:
        say("The policy did poorly in simulation, so it will probably do poorly here.", "yellow")
    say(hardware_of(rig).first_run)
    if goals:
        say(f"It will be given {len(goals)} of its task's goals, one after another.")
    if setup.real and (needed := [name for name in rig.supplied if name not in rig.sensors]):
        say(f"It moves only while you supply {', '.join(needed)} and a goal: see docs/live.md.")
    say(f"The policy will drive for up to {duration:g} s. Space stops it, and so does Ctrl-C.")
    if not session.may_move("Run it?", default=not is_poor):
        return None
    state.judged = state.runs
    state.runs += 1
    while session.last_run.exists():
        state.runs += 1
    session.save()
    course = {word: given[word] for word in [rig.courses.word] if word in given}
    graph = session.graph(
        params=session.params_of(round),
        policy=session.policy_of(round),
        record=session.last_run,
        duration=duration,
        armed=True,
        **course,
    )
    try:
        with giving_goals(setup, goals):
            result = run_graph(graph, session.ros)
    except UserError as error:
        state.judged = state.runs
        session.save()
        return str(error)
    if result["outcome"] == "interrupted":
        raise KeyboardInterrupt
    Output({key: result[key] for key in ("summary", "outcome", "bag") if key in result}).show()
    return None


def _check_against_simulator(session: Session) -> bool | None:
    """Whether the run passes each test that can be made, or None if neither can."""
    heading("Did it agree with the simulator?")
    tests = {"its motion": _moved_as_predicted, "its score": _scored_as_predicted}
    if not fitting_of(session.rig).replays_tasks:
        del tests["its motion"]
    passed = {}
    for subject, test in tests.items():
        try:
            passed[subject] = test(session)
        except UserError as error:
            say(f"Could not check {subject}: {error}", "yellow")
    if not passed:
        say("It is not known whether the run agreed with the simulator.", "bold yellow")
        return None
    if wrong := [subject for subject, has_passed in passed.items() if not has_passed]:
        say(f"The run did not agree with the simulator in {' and '.join(wrong)}.", "bold red")
    else:
        say(f"The run agreed with the simulator in {' and '.join(passed)}.", "bold green")
    return not wrong


def _moved_as_predicted(session: Session) -> bool:
    report = session.last_run.with_suffix(".html")
    params = session.params_of(session.round_to_run)
    flags = "--params", params, "--report", report, "--force", "--rig", session.rig.address
    if (good := session.call("compare", session.last_run, *flags)["good"]) is None:
        raise UserError("the run shows nothing that can be compared")
    return bool(good)


def _scored_as_predicted(session: Session) -> bool:
    """It also saves the run's case, for a refit."""
    rig, bag, round = session.rig, session.last_run, session.round_to_run
    case: dict[str, object] = {"bag": bag.name, "policy": _absolute(session.policy_of(round))}
    course = session.given.get(rig.courses.word, rig.courses.default)
    if course:
        case[rig.courses.word] = _absolute(course)
    recording, params = read_recording(bag, rig), session.params_of(round)
    if (score := fitting_of(rig).as_recorded(recording, rig.params(params), course)[2]) is None:
        case["real"] = score = _ask_score(rig.main_score)
    write_atomically(cases := bag.with_suffix(".yaml"), yaml_text([case]))
    tried = TriedRun(run=session.state.runs, round=round, score=score)
    if score is None:
        session.state.tried.append(tried)
        raise UserError(f"`{rig.main_score}` was not given")
    result = session.call("validate", cases, "--params", params, "--rig", rig.address)
    session.state.tried.append(tried)  # only now, as a case that `validate` refuses is of no use
    return bool(result["cases"][0]["agrees"])


def _ask_score(name: str) -> float | None:
    say("The rig cannot score its own run, so say what you saw.")
    while answer := ask(f"`{name}`? [y, n or a number; Enter if you cannot say]"):
        if answer.lower() in (*YES, *NO):
            return float(answer.lower() in YES)
        try:
            if math.isfinite(score := float(answer)):
                return score
        except ValueError:
            pass
        if not is_interactive():
            break
    return None


def _absolute(name_or_file: str) -> str:
    return str(Path(name_or_file).resolve()) if Path(name_or_file).is_file() else name_or_file
