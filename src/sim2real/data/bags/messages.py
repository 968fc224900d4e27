"""Standard messages as bytes and back. A bag's own type definitions are never used."""

from array import array
from functools import cache
from typing import Any

import numpy as np
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def blank(type_name: str) -> Any:
    """A message with every field zero or empty."""
    fields = typestore().fielddefs[type_name][1]
    return typestore().types[type_name](**{name: _default(*kind) for name, kind in fields})


def serialise(message: Any) -> bytes:
    for name, value in vars(message).items():
        if isinstance(value, list) and value and isinstance(value[0], float):
            setattr(message, name, np.array(value))
        elif isinstance(value, array):
            setattr(message, name, np.frombuffer(value, np.uint8))
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def deserialise(data: bytes, type_name: str) -> Any:
    return typestore().deserialize_cdr(data, type_name)


def _default(kind: Nodetype, detail: Any) -> Any:
    if kind == Nodetype.BASE:
        return "" if detail[0] == "string" else 0
    if kind == Nodetype.NAME:
        return blank(detail)
    (element_kind, element), length = detail
    if element_kind == Nodetype.NAME or element[0] == "string":
        return []
    return np.zeros(length if kind == Nodetype.ARRAY else 0, element[0])
