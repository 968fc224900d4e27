"""The params file: what is known about one rig, and the ranges that training draws from."""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import numpy as np
from pydantic import Field, model_validator

from sim2real.core.errors import UserError, notify, unknown_name
from sim2real.core.files import (
    Strict,
    check_format,
    read_yaml,
    validated,
    write_atomically,
    yaml_text,
)
from sim2real.core.identity import JointIdentity, difference, notify_other_robot
from sim2real.core.servos import ServoSettings
from sim2real.core.signals import Array

FORMAT = 1
ABSURD = 100  # times the plausible limit: refused. Less than that only gives a warning
WIDENING = 4  # times its range: the plausible limits of a parameter that gives none
# A link's mass or centre that differs by this fraction shows another robot. More is needed if the
# file records the same joints.
LINK_TOLERANCE, LINK_TOLERANCE_WITH_SAME_JOINTS = 0.3, 0.6
RIG_ONLY_FIELDS = ("if_absent", "mjcf", "possible")  # fields that no other file can change
UNFITTED = {"interval": None, "draws": None, "plain": None}

Result = TypeVar("Result")


class Parameter(Strict):
    value: float
    unit: str
    range: tuple[float, float]
    source: str
    plausible: tuple[float, float] | None = None
    # How far a fit widens its interval into a range: the value times these, then this much more.
    factors: tuple[float, float] | None = None
    margin: float | None = Field(None, ge=0)
    interval: tuple[float, float] | None = None  # 95%, from the fit named in `source`
    identified: bool = False
    # Samples from the fit's joint posterior. Training takes the same sample of every parameter,
    # which keeps their correlations.
    draws: tuple[float, ...] | None = None
    plain: float | None = None  # for `export`: its fitted value without the effects that MJCF lacks

    # The rest are read only from a rig's own params, and are never saved.
    mjcf: str | None = Field(None, exclude=True)  # what it sets in the model
    possible: tuple[float, float] | None = Field(None, exclude=True)  # beyond which it is refused
    # Marks an entry that older files lack, and says what they take: the entry as it stands, or a
    # value at which it has no effect, so that their results stay as they were.
    if_absent: float | Literal["shipped"] | None = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, content: Any) -> Any:
        """An entry needs only its `value` and `unit`."""
        if isinstance(content, dict) and "value" in content:
            return {"range": [content["value"]] * 2, "source": "guessed"} | content
        return content

    @property
    def likely(self) -> tuple[float, float] | None:
        """The fit's interval, unless the value has since been edited to lie outside it."""
        holds = self.interval and self.interval[0] <= self.value <= self.interval[1]
        return self.interval if holds else None

    @property
    def joint_draws(self) -> tuple[float, ...]:
        """The fit's draws, unless the range has since been edited to leave any out."""
        holds = self.draws and self.range[0] <= min(self.draws) <= max(self.draws) <= self.range[1]
        return self.draws if self.draws and holds else ()

    @model_validator(mode="after")
    def _value_is_in_range(self) -> Self:
        if self.range[0] > self.range[1]:
            raise ValueError(f"range {list(self.range)} must give its low end first")
        if not self.range[0] <= self.value <= self.range[1]:
            raise ValueError(f"value {self.value:g} lies outside its range {list(self.range)}")
        return self


class Params(Strict):
    """A params file. `params["delay"]` is a parameter's value."""

    format: int = FORMAT
    rig: str
    made_from: list[str] = []
    simulated: list[str] | None = None  # those of `made_from` that no real rig recorded
    settings: dict[str, Any] = {}
    baseline: dict[str, float] = {}
    robot: dict[str, JointIdentity] | None = None  # the model that they were made for
    servos: ServoSettings | None = None  # how its bus servos were set when it was measured
    parameters: dict[str, Parameter]

    def __getitem__(self, name: str) -> float:
        return self.parameters[name].value

    @property
    def lowest(self) -> dict[str, float]:
        return {name: entry.range[0] for name, entry in self.parameters.items()}

    @property
    def highest(self) -> dict[str, float]:
        return {name: entry.range[1] for name, entry in self.parameters.items()}

    @property
    def varying(self) -> tuple[str, ...]:
        """The names whose range has some width."""
        return tuple(name for name, p in self.parameters.items() if p.range[0] < p.range[1])

    def nominal(self, count: int) -> dict[str, Array]:
        """Each parameter's value, repeated for `count` worlds."""
        return {name: np.full(count, entry.value) for name, entry in self.parameters.items()}

    def draw(self, rng: np.random.Generator, count: int) -> dict[str, Array]:
        """Random values within the ranges, for `count` worlds."""
        low, high = np.array([entry.range for entry in self.parameters.values()]).T[..., None]
        # Those that were added later have a stream of their own, so a seed means what it did.
        is_new = np.array([entry.if_absent is not None for entry in self.parameters.values()])
        fractions = np.empty((len(low), count))
        fractions[~is_new] = rng.random(fractions[~is_new].shape)
        if is_new.any():
            fractions[is_new] = rng.spawn(1)[0].random(fractions[is_new].shape)
        drawn = dict(zip(self.parameters, low + (high - low) * fractions, strict=True))
        together = {n: np.array(p.joint_draws) for n, p in self.parameters.items() if p.joint_draws}
        robots = rng.random(count) if together else np.zeros(count)
        for name, values in together.items():
            # A posterior sample, plus noise that fills the rest of the range.
            least, most = self.parameters[name].range
            spare = np.interp(
                drawn[name], (least, most), (least - values.min(), most - values.max())
            )
            drawn[name] = values[(robots * len(values)).astype(int)] + spare
        return drawn

    def plausible(self, name: str) -> tuple[float, float]:
        """The limits beyond which a value of the parameter `name` is most likely a mistake."""
        limits = self.parameters[name].plausible
        assert limits is not None
        return limits

    def replacing(self, changes: Mapping[str, Mapping[str, Any]]) -> "Params":
        """A copy with `changes`, as in `{"delay": {"value": 0.02, "range": (0, 0.04)}}`."""
        parameters = dict(self.parameters)
        for name, fields in changes.items():
            parameters[name] = validated(Parameter, {**dict(parameters[name]), **fields}, name)
            _refuse_impossible(parameters[name], name)
        return self.model_copy(update={"parameters": parameters})

    def measured(
        self,
        name: str,
        value: float,
        interval: tuple[float, float],
        source: str,
        draws: Collection[float] = (),
    ) -> dict[str, Any]:
        """An entry for `replacing`. Its range is the interval plus the day-to-day margin.

        Args:
            name: Of the parameter.
            value, interval: The estimate, and its 95% interval.
            source: Where it came from, in words.
            draws: Samples of it, which pair off by position with those of other parameters.
        """
        entry, (least, most) = self.parameters[name], self.plausible(name)
        scaled = [value * factor for factor in entry.factors or (1, 1)]
        interval = min(interval[0], value), max(interval[1], value)
        low = max(min(interval[0], *scaled) - (entry.margin or 0), min(least, value))
        high = min(max(interval[1], *scaled) + (entry.margin or 0), max(most, value))
        return {
            "value": _rounded(value),
            "range": (_rounded(low), _rounded(high)),
            "interval": tuple(map(_rounded, interval)),
            "identified": True,
            "draws": tuple(map(_rounded, draws)) or None,
            "source": source,
        }

    def fixing(self, **values: float) -> "Params":
        """A copy in which these parameters are known exactly."""
        return self.replacing(
            {name: {"value": v, "range": (v, v), **UNFITTED} for name, v in values.items()}
        )

    def believed(self) -> "Params":
        """A copy whose ranges are the fitted intervals, without the margin for training."""
        ranges = {name: p.likely or (p.value, p.value) for name, p in self.parameters.items()}
        return self.replacing({name: {"range": each} for name, each in ranges.items()})

    def overriding(self, overrides: Iterable[str]) -> "Params":
        """Apply `name=value` and `name=low:high`. A name that is no parameter is a setting."""
        params = self
        for override in overrides:
            name, equals, text = override.partition("=")
            if not equals:
                raise UserError(f"expected name=value or name=low:high, not {override!r}")
            if name not in params.parameters:
                params = params.model_copy(update={"settings": {**params.settings, name: text}})
                continue
            try:
                low, high = map(float, text.split(":") if ":" in text else (text, text))
                if not np.isfinite([low, high]).all():
                    raise ValueError(text)
            except ValueError:
                raise UserError(f"{name} needs a number or low:high, not {text!r}") from None
            value = params[name] if low <= params[name] <= high else (low + high) / 2
            change = {"value": value, "range": (low, high), "source": "set by hand"}
            params = params.replacing({name: {**change, **UNFITTED, "identified": False}})
            _warn_if_implausible(params.parameters[name], (low, high), name)
        return params

    def described(self, identified: Collection[str] | None = None) -> dict[str, dict[str, Any]]:
        """For output. A parameter that is not `identified` shows its range as its interval."""
        described: dict[str, dict[str, Any]] = {}
        for name, entry in self.parameters.items():
            known = entry.identified if identified is None else name in identified
            if entry.interval and not entry.likely:
                known = False
            low, high = entry.likely if known and entry.likely else entry.range
            described[name] = {"value": entry.value, "low": low, "high": high, "identified": known}
            described[name] |= {"unit": entry.unit, "range": entry.range, "source": entry.source}
        return described

    def save(self, path: str | Path) -> None:
        write_atomically(Path(path), yaml_text(self.model_dump(mode="json", exclude_none=True)))


def cached_by_params(work: Callable[[Params], Result]) -> Callable[[Params], Result]:
    """For what a control step needs in every tick. Params have no hash, so it goes by identity."""
    recent: deque[tuple[Params, Result]] = deque(maxlen=4)  # a policy's may not be the robot's

    def cached(params: Params) -> Result:
        for known, result in tuple(recent):  # a copy, as the live page has its own thread
            if known is params:
                return result
        recent.append((params, result := work(params)))
        return result

    return cached


@cache
def reference(path: Path) -> Params:
    """A rig's own params, which define its names, units, limits and bindings."""
    content = read_yaml(path)
    check_format(content, FORMAT, "params", path)
    params = validated(Params, content, path)
    limited = {
        name: _with_limits(entry, f"{path}: {name}") for name, entry in params.parameters.items()
    }
    return params.model_copy(update={"parameters": limited})


def checked(content: Any, reference: Params, origin: object) -> Params:
    """Validate the params from a file, policy or bag, and add any entries that are newer."""
    check_format(content, FORMAT, "params", origin)
    params = validated(Params, content, origin)
    if params.rig != reference.rig:
        raise UserError(f"{origin} describes a {params.rig}, not a {reference.rig}")
    if fault := unknown_name(params.parameters, reference.parameters, "parameter"):
        raise UserError(f"{origin}: {fault}")
    # One order, whatever the file's, so that a seed always means the same draws.
    whole = {}
    for name, known in reference.parameters.items():
        entry = params.parameters.get(name) or _default_entry(name, known, origin)
        whole[name] = _checked_entry(entry, known, f"{origin}: {name}")
    if new := [n for n in whole if n not in params.parameters and whole[n].if_absent == "shipped"]:
        notify(f"{origin} is older than the parameter {', '.join(new)}; taking the shipped values")
    params = params.model_copy(update={"parameters": whole})
    if why := difference(params.robot, reference.robot) or _other_links(params, reference):
        notify_other_robot(origin, why)
        return params  # and whatever is made from them is for that robot too
    return params.model_copy(update={"robot": reference.robot})


def _other_links(params: Params, reference: Params) -> str | None:
    """A sign of another model in masses, centres or limits, for files that hold no joints.

    A changed value is not enough, since a fit moves it. The plausible limits come from the model
    and do not move, so they must differ too.
    """
    fields, tolerance = ["body/*", "joint/*/range/*"], LINK_TOLERANCE
    if params.robot and reference.robot:
        fields, tolerance = ["body/*"], LINK_TOLERANCE_WITH_SAME_JOINTS
    for name, here in reference.parameters.items():
        if not any(fnmatchcase(here.mjcf or "", field) for field in fields):
            continue
        there, bounds = params.parameters[name], (params.plausible(name), reference.plausible(name))
        # The range gives a scale to a value near 0.
        scale = max(abs(there.value), abs(here.value), 2 * np.ptp(here.range))
        is_far = abs(there.value - here.value) > tolerance * scale
        change = np.abs(np.subtract(*bounds)).max() / np.abs(bounds).max()
        if is_far and change > (tolerance if there.interval else 1e-3):
            return f"{name} is {there.value:g} {here.unit} there, and {here.value:g} here"
    return None


def _rounded(number: float) -> float:
    return float(f"{number:.4g}")


def _with_limits(entry: Parameter, subject: str) -> Parameter:
    if entry.range == (0, 0) and not entry.plausible:
        raise UserError(f"{subject} is 0, so it needs a `range` or `plausible` to give it a scale")
    low, high = entry.plausible or _widened(entry.range, WIDENING)
    if isinstance(neutral := entry.if_absent, float):
        low, high = min(low, neutral), max(high, neutral)
    # A plausible limit that is not above 0 is a hard one, as for a delay or a fraction.
    possible = entry.possible or (min(low, low / ABSURD), _widened((low, high), ABSURD)[1])
    return entry.model_copy(update={"plausible": (low, high), "possible": possible})


def _widened(limits: tuple[float, float], factor: float) -> tuple[float, float]:
    """Each end moved outwards by `factor`, with its sign kept."""
    low, high = limits
    return min(low * factor, low / factor), max(high * factor, high / factor)


def _default_entry(name: str, known: Parameter, origin: object) -> Parameter:
    """The entry for a file that lacks one. Only entries with `if_absent` may be missing."""
    if (value := known.if_absent) is None:
        raise UserError(f"{origin}: parameter {name} is missing")
    if value == "shipped" or known.range == (value, value):
        return known
    old = f"{origin} is older than the parameter {name}"
    notify(f"{old}; taking {value:g} {known.unit}, which leaves its results as they were")
    neutral = {"value": value, "range": (value, value), "source": "neutral"}
    return known.model_copy(update={**neutral, "interval": None, "identified": False})


def _checked_entry(entry: Parameter, known: Parameter, subject: str) -> Parameter:
    if entry.unit != known.unit:
        raise UserError(f"{subject} must be in {known.unit}, not {entry.unit}")
    inherited = {field: getattr(known, field) for field in RIG_ONLY_FIELDS}
    entry = entry.model_copy(update={**inherited, "plausible": entry.plausible or known.plausible})
    _refuse_impossible(entry, subject)
    _warn_if_implausible(entry, [entry.value], subject)
    if entry.interval and not entry.likely:
        notify(
            f"{subject} of {entry.value:g} lies outside its fitted interval "
            f"{list(entry.interval)}, so that interval is ignored"
        )
    return entry


def _refuse_impossible(entry: Parameter, subject: str) -> None:
    assert entry.possible and entry.plausible
    if entry.range[0] < entry.possible[0] or entry.range[1] > entry.possible[1]:
        low, high = entry.plausible
        raise UserError(
            f"{subject} of {list(entry.range)} {entry.unit} is physically impossible; "
            f"{low:g} to {high:g} is plausible"
        )


def _warn_if_implausible(entry: Parameter, values: Iterable[float], subject: str) -> None:
    assert entry.plausible
    low, high = entry.plausible
    for value in values:
        if not low <= value <= high:
            notify(f"{subject} of {value:g} {entry.unit} is not plausible; {low:g} to {high:g} is")
