"""Reading the kinds of option value that several stages share."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from datetime import timedelta, timezone, tzinfo
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec

from timeclust.errors import OptionError, flag

T = TypeVar("T")

_DAYS = {"d": 1, "w": 7, "mo": 31, "y": 366}
_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600} | {unit: days * 86_400 for unit, days in _DAYS.items()}


def seconds(option: str, text: str) -> float:
    """A duration such as 10m or 90d. Months and years are their longest, so that nothing expires early."""
    found = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)\s*([a-z]+)", text.strip())
    if not found or found[2] not in _SECONDS or not float(found[1]):
        raise OptionError(f"{flag(option)} must be a number and one of {', '.join(_SECONDS)}; got {text!r}")
    return float(found[1]) * _SECONDS[found[2]]


def age(option: str, text: str) -> float:
    """A duration that may well be months long, so that "m" could be either minutes or months."""
    if found := re.fullmatch(r"([\d.]+)\s*[mM]", text.strip()):
        raise OptionError(f"{flag(option)} {text} is ambiguous: give {found[1]}mo for months, or {found[1]}min")
    return seconds(option, text)


def zone(option: str, text: str) -> tzinfo:
    """A time zone, by its name or as an offset such as +02:00."""
    if found := re.fullmatch(r"([+-])([01]\d):?([0-5]\d)", text):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
        return timezone(-offset if found[1] == "-" else offset)
    try:
        return ZoneInfo("UTC" if text.upper() in ("UTC", "Z") else text)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise OptionError(f"{flag(option)} must be a zone such as Europe/Athens or +02:00; got {text!r}") from None


def several(value: str | Iterable[str]) -> tuple[str, ...]:
    """The values of an option that can be repeated."""
    return (value,) if isinstance(value, str) else tuple(value)


def listed(value: str | Iterable[str]) -> tuple[str, ...]:
    """The same, where commas also separate values."""
    return tuple(part.strip() for item in several(value) for part in item.split(",") if part.strip())


def options_from(kind: type[T], values: Mapping[str, Any]) -> T:
    """An options dataclass, from those of `values` that are its own."""
    declared: Any = kind
    return kind(**{field.name: values[field.name] for field in fields(declared) if field.init and field.name in values})


def as_stored(options: Any) -> dict[str, Any]:
    """The stored options of a dataclass as they read back from a file, so that the two can be compared."""
    stored = {
        field.name: getattr(options, field.name) for field in fields(options) if field.metadata.get("stored", True)
    }
    return msgspec.json.decode(msgspec.json.encode(stored))
