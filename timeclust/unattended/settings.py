"""Reading a settings file, which holds the options of any stage by their long names."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection
from typing import Any

from timeclust.errors import OptionError, flag
from timeclust.runtime.files import PathLike, written_text
from timeclust.runtime.messages import shortened
from timeclust.runtime.options import Option, WrongType, as_toml, key_of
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
            values[name] = _checked(SETTINGS[name], value, path)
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
        where = f" in `{shortened(line)}`" if line else ""
        raise OptionError(f"{path}: {error}{where}; {cause}") from None


def _n_levels(text: str) -> int:
    """How deep the brackets and dotted keys of some TOML go."""
    deepest = 0
    n_open = 0
    n_dots = 0
    for mark in re.findall(r"[][{}.,=\n]", _TEXT_OR_COMMENT.sub("", text)):
        if mark in "[{":
            n_open += 1
        elif mark in "]}":
            n_open = max(0, n_open - 1)
        n_dots = n_dots + 1 if mark == "." else 0
        deepest = max(deepest, n_open + n_dots)
    return deepest


def _unknown(key: str, flags: Collection[str]) -> str:
    if key_of(key) in flags:
        return f"{key} is not a setting; give --{key_of(key)} on the command line"
    nearest = difflib.get_close_matches(key_of(key).lower().lstrip("-"), list(map(key_of, SETTINGS)), 1)
    advice = f"did you mean {nearest[0]}?" if nearest else "`timeclust run --help` lists the options"
    return f"unknown key {key!r}; {advice}"


def _checked(option: Option, value: Any, path: PathLike) -> Any:
    """The value as its flag would have given it."""
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str) and _ESCAPED.search(text):
            raise OptionError(
                f"{key_of(option.name)} holds a control character, in {text!r}; "
                "put text that has a backslash in single quotes, on one line"
            )
    if option.is_path and isinstance(value, str) and value not in ("", *option.words):
        # Absolute, so that what is stored does not depend on where a run starts.
        value = os.path.abspath(os.path.join(os.path.dirname(path), os.path.expanduser(value)))
    try:
        return option.checked(value)
    except WrongType:
        got = f"the text {value!r}" if isinstance(value, str) else as_toml(value)
        raise OptionError(f"{key_of(option.name)} must be {_type_in_words(option)}; got {got}") from None


def _type_in_words(option: Option) -> str:
    if option.takes_auto:
        return f'{_KINDS[option.kind]} or "auto"'
    if option.repeatable:
        return f"{_KINDS[option.kind]}, or a list of such"
    return _KINDS[option.kind]
