"""Splitting lines whose format is not known into fields, and a sample of them into columns."""

import functools
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from timeclust.logs.formats.json_lines import decode
from timeclust.logs.formats.looks import ADDRESS, ADDRESSES, AGENT, TIME, look_of
from timeclust.logs.formats.names import UNUSUAL, Name, ranks_of

# Spaces come last, since they also stand within the fields that the others part.
SEPARATORS = "\t|;, "
_LONGEST_SPLIT = 1 << 14
_DEEPEST_KEY = 6

_LABEL = rf"(?!{ADDRESS})(?:(?P<label>[A-Za-z_][\w.-]{{0,40}}(?==)|[A-Za-z_][\w-]{{0,40}}(?=:(?!//)))(?:=|:\ *))?"
_ENCLOSED = rf"""(?P<quoted>"(?:[^"\\]|\\.|""(?=[^\s,;|]))*+")
    | '(?P<in_apostrophes>[^']*+)'
    | (?!{ADDRESS})\[(?:(?P<inner_label>[A-Z]?[a-z-]+):?\ (?=[^\s\]]+\]))?(?P<in_brackets>[^\[\]]*+)\]"""
_WORD = rf"""(?P<bare>{TIME} | {AGENT}(?!\S*\w) | {ADDRESSES}(?![\w/])
    | (?:/|[a-z][a-z-]*://)[^\s"]*?(?=[,;]?(?:\s|$))
    | [^\s"\[\]{{}}()|,;'](?:[^\s"\[\]{{}}()|,;]|[,;](?=\S))*+
    | (?(label)|(?!)))"""
_BETWEEN_SPACES = re.compile(
    rf"(?:{_LABEL})?(?:{_ENCLOSED} | \{{(?P<in_braces>[^{{}}]*+)\}} | {_WORD})", re.VERBOSE | re.DOTALL
)
_VALUES = ("quoted", "in_apostrophes", "in_brackets", "in_braces", "bare")


class Token(NamedTuple):
    before: str  # The text since the field before, with any label and bracket but not a double quote.
    name: Name
    value: str
    is_quoted: bool = False


@dataclass(eq=False)
class Column:
    """One field of each of a sample's requests. A value is empty where its request lacks the field."""

    name: Name
    place: int
    values: list[str]

    @functools.cached_property
    def given(self) -> list[str]:
        return [value for value in self.values if look_of(value) != "blank"]

    @functools.cached_property
    def looks(self) -> Counter[str]:
        return Counter(map(look_of, self.given))

    @property
    def has_blanks(self) -> bool:
        return len(self.given) < len(self.values)

    @property
    def n_distinct(self) -> int:
        return len(set(self.given))

    def count(self, *looks: str) -> int:
        return sum(self.looks[look] for look in looks)

    def is_mostly(self, *looks: str) -> bool:
        return 2 * self.count(*looks) > len(self.given)

    def rank(self, role: str) -> int:
        """Its name's place among that role's names."""
        return ranks_of(self.name).get(role, UNUSUAL)

    def is_named(self, role: str) -> bool:
        return role in ranks_of(self.name)

    def __str__(self) -> str:
        return ".".join(self.name) or f"field {self.place + 1}"


def fields_of(line: bytes) -> list[Token]:
    """The fields of a line of JSON, or of text by the first separator that suits it."""
    if line.lstrip().startswith(b"{"):
        return json_fields(line)
    return next(filter(None, (text_fields(line, separator) for separator in SEPARATORS)), [])


def json_fields(line: bytes) -> list[Token]:
    return list(_leaves((), decode(line.strip())))


def _leaves(name: Name, value: Any) -> Iterator[Token]:
    if isinstance(value, dict):
        for key, inner in value.items() if len(name) < _DEEPEST_KEY else ():
            if key.isprintable():
                yield from _leaves((*name, key), inner)
    elif name and isinstance(value, list):
        yield Token("", name, ", ".join(item for item in value if isinstance(item, str)))
    elif name:
        yield Token("", name, value if isinstance(value, str) else json.dumps(value))


def text_fields(line: bytes, separator: str) -> list[Token]:
    """Nothing if the separator does not suit the line. Otherwise the last field is empty, and has the line's end."""
    text = line.strip().decode(errors="surrogateescape")
    if len(text) > _LONGEST_SPLIT or text.count(separator) < 3:
        return []
    fields = list[Token]()
    done = 0
    for found in (_BETWEEN_SPACES if separator == " " else _between(separator)).finditer(text):
        groups = found.groupdict()
        group = next(name for name in _VALUES if groups.get(name) is not None)
        start, end = found.span(group)
        label = groups["label"] or groups["inner_label"]
        # A query that is logged after its path looks like a label and a value.
        follows_path = fields and not fields[-1].name and look_of(fields[-1].value) == "path"
        is_plain = group == "bare" and look_of(text[start:end]) in ("other", "number", "blank")
        if label and follows_path and is_plain and not ranks_of((label,)):
            start = found.start("label")
            label = None
        value = text[start + 1 : end - 1] if group == "quoted" else text[start:end]
        fields.append(Token(text[done:start], (label,) if label else (), value, group == "quoted"))
        done = end
    fields.append(Token(text[done:], (), ""))
    is_damaged = any('"' in field.before for field in fields) or not all(field.before for field in fields[1:-1])
    has_time = any(look_of(field.value) in ("time", "epoch", "clock") for field in fields)
    return fields if has_time and len(fields) > 4 and not is_damaged else []


@functools.cache
def _between(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    # An agent has its own commas and semicolons.
    bare = rf"(?P<bare>{AGENT} | [^{mark}]*?)"
    return re.compile(rf"(?:^|{mark})\ *+(?:{_LABEL})?(?:{_ENCLOSED} | {bare})(?=\ *+(?:{mark}|$))", re.VERBOSE)


def columns_by_place(lines: list[list[Token]]) -> list[Column]:
    """For lines of text that are all split alike."""
    by_place = enumerate(zip(*(fields[:-1] for fields in lines), strict=True))
    return [Column(fields[0].name, place, [field.value for field in fields]) for place, fields in by_place]


def columns_by_name(entries: list[list[Token]]) -> list[Column]:
    """For entries of JSON."""
    values = [{field.name: field.value for field in fields} for fields in entries]
    names = dict.fromkeys(name for entry in values for name in entry)
    return [Column(name, place, [entry.get(name, "") for entry in values]) for place, name in enumerate(names)]
