"""Units as people spell them, converted by pint.

A heading loses case and punctuation, so `ms` may be a time or a speed, and `rad_s` a product or
a quotient. The kind of quantity that is wanted settles which. Angles are a kind of their own.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import product
from typing import Any

GRAVITY = 9.81  # m/s²

# What people mean by words that pint lacks, or knows as something else.
SPELLINGS = {
    **dict.fromkeys(("°", "o", "d", "dg"), "deg"),
    **dict.fromkeys(("rev", "revs", "r", "rot", "rotation", "rotations"), "turn"),
    **{"rads": "rad", "millis": "ms", "micros": "us", "nanos": "ns", '"': "inch"},
    **{"kmh": "km/hour", "kmph": "km/hour", "hz": "Hz", "khz": "kHz", "nm": "N*m", "mnm": "mN*m"},
}
AMBIGUOUS = {"grad", "mil"}  # a degree in German or a gradian; any of three things
LOST_SIGNS = "°μ2"  # non-ASCII signs in units, which are lost from a file that is not Unicode
LONGEST = 40  # characters
MOST_TERMS = 4
TERM = re.compile(
    r"[\s_.·⋅*×-]*(?P<over>/|per(?![a-z]))?[\s_]*"
    r"(?:(?P<number>\d*\.?\d+(?:e-?\d+)?)"
    r"|(?P<word>[a-zμ]+|[°\"])(?:(?:\^|\*\*|_(?=[23]$))?(?P<power>-?\d)(?![\d.]))?)"
)


@lru_cache(maxsize=4096)
def factor(spelling: str, unit: str) -> float | None:
    """How many of `unit` make one `spelling`; None if that is no unit of the same kind.

    It may hold numbers, as in `rev/1600` or `0.1 deg`, and a leading minus.
    """
    if spelling == unit:
        return 1.0
    size, kind = _in_base_units(unit) or (1.0, None)
    for expression in _interpretations(spelling):
        if (found := _in_base_units(expression)) and found[1] == kind and found[0]:
            return float(f"{found[0] / size:.15g}")  # so that a millisecond is exactly 0.001
    return None


def is_unit(spelling: str) -> bool:
    return any(_in_base_units(expression) for expression in _interpretations(spelling))


def _interpretations(spelling: str) -> Iterator[str]:
    """The expressions for pint that `spelling` might stand for, the likeliest first."""
    text = unicodedata.normalize("NFKC", spelling.replace("˚", "°")).replace("−", "-")
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=Per)(?=S)|(?<=[a-z]{3})(?=S)", " ", text)
    text = re.sub(r"[\s_]*squared", "2", text.lower()).strip(" ._")
    text = re.sub(r"^in[\s_]+(?=[a-zμ°]{2}|[m°v])(?!per|sec)|^in[\s_]+(?=s$)", "", text)
    sign, text = ("-1", text[1:]) if text.startswith("-") else ("1", text)
    if len(text) > LONGEST or text.count("\ufffd") > 2:
        return
    for signs in product(LOST_SIGNS, repeat=text.count("\ufffd")):
        restored = text
        for each in signs:
            restored = restored.replace("\ufffd", each, 1)
        terms = list(TERM.finditer(restored))
        if 0 < len(terms) <= MOST_TERMS and "".join(term[0] for term in terms) == restored:
            choices = [_term_meanings(term, first=term is terms[0]) for term in terms]
            yield from (sign + "".join(chosen) for chosen in product(*choices))


def _term_meanings(term: re.Match[str], first: bool) -> list[str]:
    if term["number"]:
        return [f"{'/' if term['over'] else '*'}{float(term['number'])}"]
    word, power = term["word"], int(term["power"] or 1)
    if word in AMBIGUOUS:
        return []
    # Volts, newtons and amperes are capitals.
    names = [SPELLINGS.get(word, word), re.sub(r"^([mkμu]?)([vna])$", _capital, word)]
    meanings = [f"({name})**{power}" for name in dict.fromkeys(names)]
    for ending in "ps", "sec", "s":  # dps, radsec, mms2
        if word.endswith(ending) and (stem := word.removesuffix(ending)):
            meanings.append(f"({SPELLINGS.get(stem, stem)}/s**{power})")
    operators = "/" if term["over"] else "*" if first else "*/"
    return [operator + meaning for operator in operators for meaning in meanings]


def _capital(match: re.Match[str]) -> str:
    return match[1] + match[2].upper()


@lru_cache(maxsize=4096)
def _in_base_units(expression: str) -> tuple[float, Any] | None:
    registry = _registry()
    try:
        quantity = registry.Quantity(expression or "1").to_root_units()
    except Exception:  # pint's parser raises whatever its tokeniser or arithmetic does
        return None
    return float(quantity.magnitude), quantity.units


@cache
def _registry() -> Any:
    import pint  # slow to load, and many logs name no unit

    return pint.UnitRegistry()
