"""The options that a folder's last run had and this one lacks, so that `run` can say how to keep them."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import timeclust
from timeclust.errors import DataError
from timeclust.store.npz import load_as
from timeclust.store.summary import Summary
from timeclust.trajectories.options import COSTS
from timeclust.unattended.options import SETTINGS


def lost_settings(folder: Path, given: Collection[str]) -> dict[str, Any]:
    """The last run's values that are not defaults, for the options that are not `given` now."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, DataError):
        report = json.loads((folder / "report.json").read_bytes())
        # Another release had other defaults, which would pass for choices.
        if report["version"] == timeclust.__version__:
            return _lost_from_report(folder, report["options"], given)
    return {}


def _lost_from_report(folder: Path, stages: dict[str, dict[str, Any]], given: Collection[str]) -> dict[str, Any]:
    """The same from a report's options, with the values that it hides or shortens filled in."""
    stages["metacluster"]["meta_k"] = stages["metacluster"].pop("k")
    lost = {
        name: value
        for values in stages.values()
        for name, value in values.items()
        if name in SETTINGS and name not in given and value not in (SETTINGS[name].default, [])
    }
    # The report hides patterns, addresses and folders. The summary has them.
    if lost.keys() & {*stages["summarize"], "trusted_proxy"}:
        summary = load_as(Summary, folder / "summary.npz")
        whole = summary.origin.options | summary.options
        lost = {name: whole.get(name, value) for name, value in lost.items()}
    if "categories" in lost:
        lost["categories"] = os.path.abspath(lost["categories"])
    if lost.get("costs", COSTS[0]) not in COSTS:
        lost["costs"] = f"/path/to/{lost['costs']}"
    # Where these files are is stored nowhere.
    for name in lost.keys() & {"names", "titles"}:
        lost[name] = f"/path/to/{lost[name]}"
    if "pseudonymize" in lost:
        lost["pseudonymize"] = "/path/to/key"
    return lost
