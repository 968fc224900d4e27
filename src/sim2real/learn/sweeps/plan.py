"""A sweep's config file, and the runs that it stands for."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Annotated

from pydantic import Field

from sim2real.core.errors import UserError, unknown_name
from sim2real.core.files import Strict, read_yaml, validated
from sim2real.core.params import Params
from sim2real.core.shipped import CONFIG
from sim2real.learn.run import Plan, folder_of, plan_run
from sim2real.learn.sweeps.random_rigs import RandomRigs
from sim2real.rig.declaration import Rig
from sim2real.rig.registry import rig_of_file

MOST_RUNS = 2000
Value = bool | int | float | str  # as for `--set`; a range is "low:high"


class Config(Strict):
    rig: str  # its name, and never a folder, since a file must not make code run
    params: str | None = None  # relative to the config
    seeds: list[int] = Field([0, 1, 2], min_length=1)
    set: dict[str, Value] = {}
    variants: dict[str, dict[str, Value]] = {}
    grid: dict[str, Annotated[list[Value], Field(min_length=1)]] = {}
    rigs: RandomRigs | None = None  # in place of the one that the params describe
    episodes: int = Field(100, ge=2, le=100_000)
    tasks: list[str] = []  # a file may use the rig's own word for them


@dataclass(frozen=True)
class Job:
    """All that a worker needs. Only a rig's folder must also be on its disk."""

    variant: str
    rig: str  # as the user named it
    rig_digest: str
    plan: Plan
    judged_on: Params  # the sweep's own, whatever the variant trained on
    episodes: int
    tasks: list[str]

    @cached_property
    def key(self) -> str:
        """Changes with anything that would change the result."""
        origin = {"robot", "simulated"}  # the digest covers the model
        plan = self.plan.model_dump_json(exclude={"rig_folder": True, "params": origin})
        judged_on = self.judged_on.model_dump_json(exclude=origin)
        content = self.rig_digest, plan, judged_on, self.episodes, self.tasks
        return f"{hashlib.sha256(repr(content).encode()).hexdigest()[:10]}-seed{self.plan.seed}"


def plan_sweep(name: str, overrides: list[str], given: Rig | None = None) -> list[Job]:
    """`name` is a file, or one of the shipped experiments."""
    shipped = {path.stem: path for path in CONFIG.glob("*/experiments/*.yaml")}
    if not (path := shipped.get(name, Path(name))).exists():
        raise UserError(f"no sweep {name!r}; give a file or one of: {', '.join(sorted(shipped))}")
    rig, config = _read_config(path, given)
    seeds = list(dict.fromkeys(config.seeds))
    sizes = map(len, [seeds, config.variants or [0], *config.grid.values()])
    if math.prod(sizes) * (config.rigs.count if config.rigs else 1) > MOST_RUNS:
        raise UserError(f"{path} asks for more than the limit of {MOST_RUNS} runs")
    own = rig.params(path.parent / config.params if config.params else None)
    rigs = config.rigs.drawn(own) if config.rigs else {"": own}
    digest, command, jobs = _digest(rig), f"sim2real sweep {path.name}", []
    variants, points = config.variants or {"": {}}, product(*config.grid.values())
    for (which, params), (title, variant), point in product(rigs.items(), variants.items(), points):
        scoring = params, config.episodes, config.tasks
        chosen = dict(zip(config.grid, point, strict=True))
        label = " ".join(filter(None, [which, title, *(f"{k}={v}" for k, v in chosen.items())]))
        values = {"threads": 1, **config.set, **variant, **chosen}
        algo, recipe = (str(values.pop(key, "")) or None for key in ("algo", "recipe"))
        words = [*(f"{key}={value}" for key, value in values.items()), *overrides]
        for seed in seeds:
            plan = plan_run(rig, params, algo, seed, words, command, recipe).plan
            jobs.append(Job(label or "default", rig.address, digest, plan, *scoring))
    return jobs


def _read_config(path: Path, given: Rig | None) -> tuple[Rig, Config]:
    content = read_yaml(path)
    if isinstance(content, dict) and isinstance(content.get("rig"), str):
        own_word = f"{rig_of_file(content['rig'], path, given).courses.word}s"
        content = {"tasks" if key == own_word else key: value for key, value in content.items()}
    config = validated(Config, content, path)
    rig = rig_of_file(config.rig, path, given)
    if fault := unknown_name(config.tasks, rig.courses.names, rig.courses.word):
        raise UserError(f"{path}: {fault}")
    return rig, config


def _digest(rig: Rig) -> str:
    """Of the code and the model in a user's folder, so that an edited rig is trained again."""
    if not (folder := folder_of(rig)):
        return ""
    paths = [*sorted(Path(folder).glob("*.py")), rig.model_file]
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
