"""Bringing the fields of an older file up to today's format, one version at a time.

A migration adds fields and never alters what was stored. What the file never held becomes None, or empty.
"""

from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple

import numpy as np

FORMAT_VERSION = 2
_NOTHING = np.zeros(0, np.int8)

# Takes a kind of result and a way to read its fields, and gives the fields to add.
Migration = Callable[[str, Callable[[str], Any]], dict[str, Any]]


class Fields(NamedTuple):
    """A file's columns and JSON values, by their dotted paths."""

    values: MutableMapping[str, Any]
    version: int


def migrate(fields: Fields, kind: str, prefix: str) -> None:
    """Complete the result whose fields' names start with `prefix`."""
    for version in range(fields.version, FORMAT_VERSION):
        added = _FROM_VERSION[version](kind, lambda name: fields.values[prefix + name])
        fields.values.update({prefix + name: value for name, value in added.items()})


def _from_version_1(kind: str, stored: Callable[[str], Any]) -> dict[str, Any]:
    added: dict[str, Any] = {"made_by": None, "parents": {}}
    if kind == "events":
        n_views = len(stored("views.user"))
        added |= {"unsourced": [0, n_views] if n_views else [], "logins_in_pages": []}
        added |= {"logins.code": _NOTHING, "logins.day": _NOTHING}
    return added


_FROM_VERSION: dict[int, Migration] = {1: _from_version_1}
