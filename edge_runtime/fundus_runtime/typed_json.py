"""Dataclasses from JSON that a person may have edited. Every value is checked against its annotation."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin, get_type_hints

# No real weight or size comes near this, and below it no sum of products can overflow.
_LARGEST = 1e9
_PLAIN = {str: "text", bool: "true or false", int: "a whole number", float: "a number"}
_hints = cache(get_type_hints)


def parse(kind: Any, value: Any, place: str = "") -> Any:
    """A value from `json.loads` as the type `kind`.

    Args:
        kind: A dataclass, `tuple[X, ...]`, `Mapping[str, X]`, `X | None`, a Literal, a plain type or Any.
        value: The decoded JSON.
        place: Where the value stands, such as "signals[2]", for the message.

    Raises:
        ValueError: The value is not of that type. The message names its place.
    """
    if kind in _PLAIN:
        return _plain(kind, value, place)
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or (origin is UnionType and NoneType in arguments and value is None):
        return value
    if origin is UnionType:
        return parse(arguments[0], value, place)
    if origin is Literal:
        return value if value in arguments else _refuse(place, f"one of {', '.join(arguments)}", value)
    if origin is tuple:
        if not isinstance(value, list | tuple):
            _refuse(place, "a list", value)
        return tuple(parse(arguments[0], item, f"{place}[{index}]") for index, item in enumerate(value))
    if not isinstance(value, Mapping):
        _refuse(place, "an object", value)
    if is_dataclass(kind):
        return _instance(kind, value, place)
    return {key: parse(arguments[1], item, _within(place, key)) for key, item in value.items()}


def _plain(kind: type, value: Any, place: str) -> Any:
    if type(value) is not kind and (kind, type(value)) != (float, int):
        _refuse(place, _PLAIN[kind], value)
    if kind in (int, float) and not abs(value) <= _LARGEST:
        _refuse(place, "a number of an ordinary size", value)
    return value


def _instance(kind: Any, stored: Mapping[str, Any], place: str) -> Any:
    hints = _hints(kind)
    if unknown := stored.keys() - hints.keys():
        raise ValueError(f"{_within(place, min(unknown))} is not a known key")
    for field in fields(kind):
        if field.name not in stored and field.default is MISSING and field.default_factory is MISSING:
            raise ValueError(f"{_within(place, field.name)} is missing")
    return kind(**{key: parse(hints[key], value, _within(place, key)) for key, value in stored.items()})


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if place else key


def _refuse(place: str, wanted: str, value: Any) -> NoReturn:
    raise ValueError(f"{place or 'it'} should be {wanted}, not {json.dumps(value)[:40]}")
