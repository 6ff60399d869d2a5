"""Bringing the fields of an older file up to today's format, one version at a time.

A migration adds fields and never alters what was stored. What the file never held becomes None, or empty.
"""

from collections.abc import Callable, MutableMapping
from typing import Any, NamedTuple

import numpy as np

from timeclust.store.events import UNKNOWN_HOST

FORMAT_VERSION = 3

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
    if kind in ("events", "summary"):
        added |= _empty("hourly.rows", "hour name lines") | _no_strings("hourly.names")
        added["hourly.rows.kind"] = np.zeros(0, np.uint8)
    if kind == "events":
        n_views = len(stored("views.user"))
        added["options"] = stored("options") | {"columns": [], "date_order": None, "sample": None}
        added |= {"unsourced": [0, n_views] if n_views else [], "logins_in_pages": []}
        added |= _empty("logins", "code day") | _empty("posts", "user time page")
        added |= {"hosts.data": np.frombuffer(UNKNOWN_HOST.encode(), np.uint8), "hosts.offsets": np.array([0, 1])}
        added["views.referrer"] = np.zeros(n_views, np.int8)
        added["views.tag"] = np.zeros(n_views, np.uint8)
        added["evidence.asset_referrer"] = np.zeros(len(stored("evidence.user")), np.int8)
    elif kind == "summary":
        views = stored("counts.views")
        added |= {"counts.readings": views.astype(np.float32), "counts.visits": np.zeros(len(views), np.int8)}
        added |= _empty("folding", "seen") | {"folding.categories": None, "embedded": [], "hints": []}
        added |= {"timeline": None, "goals": [], "own_hosts": []} | _no_strings("hosts")
        added |= _empty("visits", "user start seconds views entry exit referrer") | _empty("reached", "visit goal")
        added |= {"visits.source": np.zeros(0, np.uint8), "visits.device": np.zeros(0, np.uint8)}
        added |= _empty("dropped", "step") | _no_strings("dropped.users") | {"assetless": np.zeros(0, np.uint8)}
        added |= _empty("hours", "hour offset views") | {"viewed": np.zeros(0, np.int8)}
    elif kind == "clusters":
        added["probability"] = np.full(len(stored("labels")), np.nan, np.float32)
        for groups in ("groups", "state_groups"):
            added |= _empty(groups, "ids bias of_page of_frame of_pair pair_page pair_frame")
            added |= {
                f"{groups}.names": {},
                f"{groups}.times": {},
                f"{groups}.scale": "counts",
                f"{groups}.soft": False,
                f"{groups}.own_frames": {},
                f"{groups}.meanings": {},
                f"{groups}.retired": [],
            }
    elif kind == "metaclusters":
        added |= _empty("exemplars", "labels weights")
        for states in ("trajectories", "landmarks"):
            added |= _empty(f"exemplars.{states}", "user window state")
        added |= {"exemplars.windows": [], "exemplars.names": {}, "exemplars.meanings": {}}
        added |= _empty("exemplars.costs", "states substitution")
        added |= {"exemplars.algorithm": "k-means", "exemplars.costs.indel": 1.0}
    return added


def _from_version_2(kind: str, stored: Callable[[str], Any]) -> dict[str, Any]:
    def zeros(table: str, like: str, columns: str) -> dict[str, Any]:
        return {f"{table}.{column}": np.zeros(len(stored(f"{table}.{like}")), np.int8) for column in columns.split()}

    added: dict[str, Any] = {}
    if kind in ("events", "summary"):
        added |= zeros("hourly.rows", "hour", "bytes")
    if kind == "events":
        added |= zeros("views", "user", "referrer_path")
        added |= zeros("evidence", "user", "requests bytes network login")
        added |= zeros("posts", "user", "status")
        # The one path is the empty one.
        added |= _no_strings("referrer_paths") | {"referrer_paths.offsets": np.zeros(2, np.int8)}
        added |= _empty("references", "user time offset agent referrer referrer_path")
        added |= _empty("fetches", "user time page referrer")
        added |= _empty("errors", "user time url status referrer referrer_path") | _no_strings("error_urls")
        for name in ("references.by_asset", "fetches.tag", "fetches.framed", "errors.method", "errors.is_asset"):
            added[name] = np.zeros(0, np.uint8)
        added["content_queries"] = False
        added["appended"] = False
    elif kind == "summary":
        added |= _empty("folding", "counted") | _no_strings("shown_as") | {"public_hosts": None}
    return added


def _no_strings(name: str) -> dict[str, Any]:
    return {f"{name}.data": np.zeros(0, np.uint8), f"{name}.offsets": np.zeros(1, np.int8)}


def _empty(record: str, columns: str) -> dict[str, Any]:
    return {f"{record}.{column}": np.zeros(0, np.int8) for column in columns.split()}


_FROM_VERSION: dict[int, Migration] = {1: _from_version_1, 2: _from_version_2}
