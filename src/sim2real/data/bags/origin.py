"""The params that a recorded run was started with."""

import re
from pathlib import Path

from sim2real.core.errors import notify
from sim2real.core.params import Params, checked
from sim2real.data.bags.recording import Recording


def own_params(recording: Recording) -> Params | None:
    """Those that the bag holds, or else those of the file that it names, if that can be found."""
    rig = recording.rig
    if content := recording.details("params").get("params"):
        return checked(content, rig.reference, f"{recording.path} (its params)")
    command = recording.details("bag").get("made_from", "")
    if not (named := re.search(r" params:=(.+?)(?= \w+:=|$)", command)):
        return None
    # The path starts from where the run was started, which is usually a folder above the bag.
    for folder in *recording.path.absolute().parents, Path():
        if (path := folder / named[1]).is_file():
            notify(f"{recording.path} only names its params; taking {path} as it is now")
            return rig.params(path)
    notify(f"{recording.path} was run with {named[1]}, which was not found; name it with --params")
    return None
