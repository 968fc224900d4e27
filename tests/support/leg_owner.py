"""The owner of a legged robot, who edits the rig.py that `new` wrote."""

import re

from sim2real import find_rig
from sim2real.scaffold.new import make_rig

PATIENCE = "    stale_after=2,\n    disarm_after=3,\n    rate="  # for a busy machine


def legged_rig(folder, model, real="", bus=None, code=""):
    """`real` is more of RealLegs' arguments, and `code` goes before it."""
    make_rig(folder, model, bus=bus)
    text = (folder / "rig.py").read_text()
    text, count = re.subn(r"REAL = RealLegs\(.*\n", lambda m: f"{code}{m[0]}    {real}\n", text)
    assert count == 1
    (folder / "rig.py").write_text(text.replace("    rate=", PATIENCE) if real else text)
    return find_rig(folder)
