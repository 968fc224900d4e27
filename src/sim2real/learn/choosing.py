"""Works out what the user has not stated: by the rig's own rules, and then by general ones."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

from sim2real.core.files import validated
from sim2real.core.params import Params
from sim2real.rig.choices import Choices
from sim2real.rig.delays import loop_delay
from sim2real.rig.specs.training import TrainingSpec

MOST_FRAMES = 16  # more cost time, and teach little


def choose_settings(rig: TrainingSpec, params: Params, of_recipe: Mapping[str, Any]) -> Choices:
    """`params.settings` and `of_recipe` are stated, and so are kept."""
    # Each is checked alone here. Whether they go together shows once all are chosen.
    content = {"rate": rig.rate, "frames": rig.frames, **rig.usual, **params.settings}
    checked = validated(rig.options, content, "settings")
    stated = {name: getattr(checked, name) for name in params.settings}
    choices = Choices(params, {**of_recipe, **stated}, partial(loop_delay, rig, params))
    if rig.choose:
        rig.choose(choices)
    rate = choices.take("rate", rig.rate, "the rig's own control rate, in Hz")

    needed = math.ceil(choices.delay * rate) + 1  # so that every command on its way is in view
    frames = max(min(needed, MOST_FRAMES), rig.frames)
    covers = "which covers" if frames >= needed else "too little for"
    delay = f"delays of up to {1000 * choices.delay:.0f} ms"
    choices.take("frames", frames, f"{frames / rate:.2g} s of history, {covers} {delay}")
    choices.look_ahead(1.0, "as the rig gives no time scale of its own")
    return choices
