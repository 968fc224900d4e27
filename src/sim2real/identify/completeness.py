"""Refuses an experiment that did not finish, as part of one can give a confident, wrong fit."""

from sim2real.core.errors import UserError
from sim2real.data.bags.recording import Recording


def refuse_cut_short(recording: Recording) -> None:
    """A recording that is not an experiment may have any length."""
    if recording.student_id:
        raise UserError(
            f"{recording.path} was driven on board, so a fit would take the link to have no delay. "
            "Leave it out; `compare` and `validate` take it"
        )
    if not (name := recording.details("experiment").get("name")):
        return
    why = "it ends before the experiment did"
    for event in recording.events:
        if event.word == "disarmed":
            why = f"the rig was disarmed ({event.details.get('why') or event.details['reason']})"
            break
        if (event.node, event.word) == ("experiment", "finished"):
            if event.details["outcome"] == "completed":
                return
            break
    rig = recording.rig
    raise UserError(
        f"{recording.path} was cut short: {why}. "
        f"Leave it out, or repeat `sim2real measure {rig.address or rig.name} {name}`"
    )
