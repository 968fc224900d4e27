"""Works out what the user has not stated: by the rig's own rules, and then by general ones."""

import math
from collections.abc import Mapping
from typing import Any

from sim2real.core.files import validated
from sim2real.core.params import Params
from sim2real.core.signals import batch_of_one
from sim2real.rig.choices import Choices
from sim2real.rig.declaration import Rig
from sim2real.rig.world import evaluate

MOST_FRAMES = 16  # more cost time, and teach little


def choose_settings(rig: Rig, params: Params, of_recipe: Mapping[str, Any]) -> Choices:
    """`params.settings` and `of_recipe` are stated, and so are kept."""
    # Each is checked alone here. Whether they go together shows once all are chosen.
    content = {"rate": rig.rate, "frames": rig.frames, **rig.usual, **params.settings}
    checked = validated(rig.options, content, "settings")
    stated = {name: getattr(checked, name) for name in params.settings}
    choices = Choices(params, {**of_recipe, **stated})
    if rig.choose:
        rig.choose(choices)
    rate = choices.take("rate", rig.rate, "the rig's own")

    worst = batch_of_one(params.highest)
    delay = float((rig.timing.usual_delay(worst, 1 / rate) + evaluate(rig.timing.busy, worst))[0])
    frames = min(math.ceil(delay * rate) + 1, MOST_FRAMES)
    if frames > rig.frames:
        choices.take("frames", frames, f"to hold the commands of {delay:.2g} s of delay")
    choices.take("frames", rig.frames, f"the rig's own, enough for {delay:.2g} s of delay")
    choices.look_ahead(1.0, "as the rig gives no time scale")
    return choices
