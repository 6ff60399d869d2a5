"""Reading a settings file, which holds the options of any stage by their long names.

The options that a folder's last run had and this one lacks.
"""

import datetime
import difflib
import json
import os
import re
import tomllib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import timeclust
from timeclust.errors import DataError, OptionError, flag
from timeclust.runtime.files import PathLike, written_text
from timeclust.runtime.messages import shortened
from timeclust.runtime.options import Option, key_of
from timeclust.store.npz import load_as
from timeclust.store.summary import Summary
from timeclust.trajectories.options import COSTS
from timeclust.unattended.options import SETTINGS

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}
# The first of these that a line or its error matches is the likeliest cause.
_CAUSES = {
    "Cannot overwrite": "give each key once, with all its values in one list",
    "[“”„‘’«»]": 'use straight quotes, as in window = "1w"',
    r"\\": "put text that has a backslash in single quotes",
    "Expected '='|Invalid statement": 'each line is a name, = and a value, as in window = "1w", or a # comment',
    "": "text needs quotes, a list needs [ ] and commas, and a flag is true or false",
}
# What \b, \f, \n and \r turn into between double quotes, where a regular expression's own were meant.
_ESCAPED = re.compile("[\b\f\n\r]")
MOST_LEVELS = 20
_TEXT_OR_COMMENT = re.compile(r"""(?s:"{3}.*?"{3}|'{3}.*?'{3})|"(?:[^"\\\n]|\\.)*+"?|'[^'\n]*'?|#.*""")


def read_settings(path: PathLike, flags: Collection[str] = ()) -> dict[str, Any]:
    """The checked values, by their names in `SETTINGS`. `flags` are the names that the command line knows."""
    values: dict[str, Any] = {}
    for key, value in _table(path).items():
        name = key.replace("-", "_")
        try:
            if isinstance(value, dict):
                raise OptionError(f"[{key}] is a table, and settings have none; put each key at the top, by itself")
            if name not in SETTINGS:
                raise OptionError(_unknown(key, flags))
            if name in values:
                raise OptionError(f"{key} is given twice")
            values[name] = SETTINGS[name].checked(_converted(SETTINGS[name], value, path))
        except OptionError as error:
            message = str(error)
            if message.startswith(f"{flag(name)} "):
                message = key + message.removeprefix(flag(name))
            raise OptionError(f"{path}: {message}") from None
    return values


def _table(path: PathLike) -> dict[str, Any]:
    text = written_text(path)
    # tomllib recurses into each bracket, and takes memory by the square of a dotted key's length.
    if _n_levels(text) > MOST_LEVELS:
        raise OptionError(f"{path} is nested deeper than the limit of {MOST_LEVELS} levels; settings are flat")
    try:
        return tomllib.loads(text + "\n")
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
        cause = next(cause for sign, cause in _CAUSES.items() if re.search(sign, f"{error} {line}"))
        raise OptionError(f"{path}: {error}{f' in `{shortened(line)}`' * bool(line)}; {cause}") from None


def _n_levels(text: str) -> int:
    """How deep the brackets and dotted keys of some TOML go."""
    deepest = 0
    n_open = 0
    n_dots = 0
    for mark in re.findall(r"[][{}.,=\n]", _TEXT_OR_COMMENT.sub("", text)):
        n_open = max(0, n_open + (mark in "[{") - (mark in "]}"))
        n_dots = n_dots + 1 if mark == "." else 0
        deepest = max(deepest, n_open + n_dots)
    return deepest


def _unknown(key: str, flags: Collection[str]) -> str:
    if key_of(key) in flags:
        return f"{key} is not a setting; give --{key_of(key)} on the command line"
    nearest = difflib.get_close_matches(key_of(key).lower().lstrip("-"), list(map(key_of, SETTINGS)), 1)
    advice = f"did you mean {nearest[0]}?" if nearest else "`timeclust run --help` lists the options"
    return f"unknown key {key!r}; {advice}"


def _converted(option: Option, value: Any, path: PathLike) -> Any:
    """The value as its flag would have given it."""
    if option.repeatable and isinstance(value, list):
        return [_one(option, each) for each in value]
    value = _one(option, value)
    if option.is_path and value and value not in option.words:
        # Absolute, so that what is stored does not depend on where a run starts.
        return os.path.abspath(os.path.join(os.path.dirname(path), os.path.expanduser(value)))
    return value


def _one(option: Option, value: Any) -> Any:
    if option.metavar == "DATE" and isinstance(value, datetime.date):
        return value.isoformat()
    if option.kind is float and type(value) is int:
        return float(value)
    if type(value) is not option.kind and not (option.takes_auto and value == "auto"):
        wanted = _KINDS[option.kind] + ' or "auto"' * option.takes_auto + ", or a list of such" * option.repeatable
        got = f"the text {value!r}" if isinstance(value, str) else str(value).lower()
        raise OptionError(f"{key_of(option.name)} must be {wanted}; got {got}")
    if isinstance(value, str) and _ESCAPED.search(value):
        raise OptionError(
            f"{key_of(option.name)} holds a control character, in {value!r}; "
            "put text that has a backslash in single quotes, on one line"
        )
    return value


def forgotten(folder: Path, given: Collection[str]) -> dict[str, Any]:
    """The last run's values that are not defaults, for the options that are not `given` now."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError, DataError):
        report = json.loads((folder / "report.json").read_bytes())
        # Another release had other defaults, which would pass for choices.
        if report["version"] == timeclust.__version__:
            return _in_full(folder, report["options"], given)
    return {}


def _in_full(folder: Path, stages: dict[str, dict[str, Any]], given: Collection[str]) -> dict[str, Any]:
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
    # Where these two files are is stored nowhere.
    if "names" in lost:
        lost["names"] = f"/path/to/{lost['names']}"
    if "pseudonymize" in lost:
        lost["pseudonymize"] = "/path/to/key"
    return lost
