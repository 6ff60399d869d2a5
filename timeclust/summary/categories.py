"""The categories file: a pattern and a name on each line, typed by hand or saved by a spreadsheet.

Patterns and names may both hold spaces, commas and semicolons. So a line is read with every separator
that fits it, and the rest of the file settles which is meant.
"""

import csv
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from timeclust.errors import DataError, OptionError
from timeclust.people.filters import Matcher, page_matcher
from timeclust.runtime.files import PathLike, written_lines
from timeclust.runtime.messages import storable

UNCATEGORISED = "Other"
_SEPARATORS = "\t,; "
_EXAMPLE = "such as `/forum/*  Forums`"
_PATTERN_MARK = re.compile(r'^"?re:|[/*]')
_DECLARATION = re.compile(r'"?sep=(.?)"?[,;]*', re.IGNORECASE)
_PATTERN_HEADING = re.compile(r"\b(pattern|page|path|url|regex|rule)s?\b", re.IGNORECASE)
_NAME_HEADING = re.compile(r"name|category", re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_OPEN_CELL = re.compile(rf'(?:^|[\t,;]) *(?:({_QUOTED.pattern}(?!"))|")')
# Such as `a{1`, which compiles, but is half of `a{1,3}`.
_UNFINISHED = re.compile(r"re:.*\{\d*$")


class _Rule(NamedTuple):
    place: str
    pattern: str
    matches: Matcher
    name: str


class _Reading(NamedTuple):
    """A line as parted by one separator."""

    pattern: str
    rest: str
    likely: bool


@dataclass(frozen=True)
class Categories:
    rules: list[_Rule]
    notices: list[str]

    @classmethod
    def of_pairs(cls, pairs: list[tuple[str, str]]) -> "Categories":
        return cls([_Rule("", pattern, page_matcher(pattern), name) for pattern, name in pairs], [])

    def as_pairs(self) -> list[tuple[str, str]]:
        return [(rule.pattern, rule.name) for rule in self.rules]

    def name(self, pages: list[str], *, any_query: bool = False) -> tuple[list[str], list[str]]:
        """The name beside the first pattern that matches each page, and notices of lines that did nothing.

        With `any_query`, a page that no pattern matches is tried again without its query.
        """

        def first_for(page: str) -> _Rule | None:
            first = next((rule for rule in self.rules if rule.matches(page)), None)
            return first or (first_for(page.partition("?")[0]) if any_query and "?" in page else None)

        firsts = list(map(first_for, pages))
        used = set(firsts)
        notices = list(self.notices)
        for rule in self.rules:
            if rule not in used:
                shadowed = any(map(rule.matches, pages))
                cause = "only pages that earlier rules take" if shadowed else "no page"
                notices.append(f"The category rule at {rule.place} matches {cause}.")
        return [rule.name if rule else UNCATEGORISED for rule in firsts], notices


def read_categories(path: PathLike) -> Categories:
    """The rules of a file, in its order."""
    lines = list(_whole_rows(written_lines(path)))
    separators = _SEPARATORS
    notices = []
    if lines and (declared := _DECLARATION.fullmatch(lines[0][1])):
        # A tab has been stripped from the end of the line.
        separators = declared[1] or "\t"
        lines = lines[1:]
    first = next((index for index, (_, line) in enumerate(lines) if _PATTERN_MARK.search(line)), None)
    if first is None:
        raise DataError(f"{path} holds no categories; expected lines {_EXAMPLE}")
    header = lines[first - 1] if first else ("", "")
    _check_columns(*header, separators)
    # A rule that lacks its slash looks like a heading too.
    if first and not _PATTERN_HEADING.search(header[1]):
        notices = [f"{_short(place)} holds no pattern, so it was taken for a heading." for place, _ in lines[:first]]

    rows = [(place, line, _readings(line, separators)) for place, line in lines[first:]]
    usual = {separator for _, _, readings in rows if len(readings) == 1 for separator in readings}
    usual = usual or set(header[1]) & set(",;") or set(",;" if os.fspath(path).lower().endswith(".csv") else "")
    return Categories([_rule(*row, usual) for row in rows], notices)


def _short(place: str) -> str:
    """A place without its folders, since notices end up in reports."""
    return storable(os.path.basename(place))


def _whole_rows(lines: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Lines, joined where a quoted cell runs over several."""
    remaining = iter(lines)
    for place, line in remaining:
        while not all(_OPEN_CELL.findall(line)):
            if not (following := next(remaining, None)):
                raise DataError(f"{place}: a quote is never closed")
            line += "\n" + following[1]
        yield place, line


def _check_columns(place: str, header: str, separators: str) -> None:
    """Refuse a header by which the names are in a column that would be ignored."""
    for separator in separators.replace(" ", ""):
        headings = _cells(header, separator, place)
        if any(map(_NAME_HEADING.fullmatch, headings[2:])) and not _NAME_HEADING.search(headings[1]):
            raise DataError(f"{place}: the pattern must be in the first column, and the name in the second")


def _cells(text: str, separator: str, place: str) -> list[str]:
    try:
        # Between lines, a stray quote would swallow rules.
        row = next(csv.reader([text], delimiter=separator, skipinitialspace=True, strict="\n" in text))
    except csv.Error as error:
        raise DataError(f"{place}: not a row of CSV: {error}") from None
    return [cell.strip() for cell in row]


def _readings(line: str, separators: str) -> dict[str, _Reading]:
    """The ways to part a line, by separator: the likely ones if there are any."""
    found = {separator: reading for separator in separators if (reading := _part(line, separator))}
    likely = {separator: reading for separator, reading in found.items() if reading.likely}
    if "\t" in likely:
        likely.pop(" ", None)
    return likely or found


def _part(line: str, separator: str) -> _Reading | None:
    """The line parted at the first `separator` that follows a whole pattern."""
    if quoted := _QUOTED.match(line):
        pattern = next(csv.reader([quoted[0]]))[0].strip()
        rest = line[quoted.end() :]
        after = re.match(r" *([\t,;])|( )", rest) if separator in _SEPARATORS else re.match(" *(.)", rest)
        fits = after and after[after.lastindex or 0] == separator
        return _Reading(pattern, rest[after.end() :], True) if after and fits else None
    faulty = None
    for cut in re.finditer(re.escape(separator), line):
        pattern = line[: cut.start()].rstrip(" ")
        rest = line[cut.end() :]
        if not _PATTERN_MARK.search(pattern) or (separator == " " and rest.lstrip(" ")[:1] in "\t,;"):
            break
        if _is_whole(pattern):
            return _Reading(pattern, rest, _is_likely(pattern, separator, rest))
        # Kept so that the error can say what is wrong with it.
        faulty = faulty or _Reading(pattern, rest, False)
    return faulty


def _is_whole(pattern: str) -> bool:
    """False for a regular expression that was cut within brackets of any kind."""
    try:
        page_matcher(pattern)
    except OptionError:
        return False
    return not _UNFINISHED.match(pattern)


def _is_likely(pattern: str, separator: str, rest: str) -> bool:
    """False where the pattern seems to have run on past another separator, into the name."""
    is_regex = pattern.startswith("re:")
    if re.search(r'  |\t|[,;] *"', pattern) or pattern[-1] in ",;":
        return False
    if separator == "\t" or pattern.endswith("*") or not re.search("[ ,;]", pattern):
        return True
    if separator == " ":
        return is_regex or rest.startswith(" ")
    if is_regex and not any(_is_whole(pattern[: cut.start()]) for cut in re.finditer("[ ,;]", pattern)):
        return True
    # People put a space after a comma within a name, and spreadsheets put none between cells.
    return not rest.startswith(" ") and not re.search("[*$][ ,;]", pattern)


def _rule(place: str, line: str, readings: dict[str, _Reading], usual: set[str]) -> _Rule:
    fitting = [separator for separator in readings if separator in usual] or list(readings)
    if len(fitting) > 1 and fitting[0] != "\t":
        patterns = " or ".join(repr(readings[separator].pattern) for separator in fitting)
        raise DataError(f"{place}: the pattern could be {patterns}; put it in double quotes")
    pattern = ""
    name = ""
    if fitting:
        pattern = readings[fitting[0]].pattern
        name = _name(readings[fitting[0]].rest, fitting[0], place)
    if not name or not _PATTERN_MARK.search(pattern):
        raise DataError(f"{place}: expected a pattern and then a name, {_EXAMPLE}; got {line!r}")
    try:
        return _Rule(_short(place), pattern, page_matcher(pattern), name)
    except OptionError as error:
        raise DataError(f"{place}: {error}") from None


def _name(rest: str, separator: str, place: str) -> str:
    """The first cell of what follows a pattern."""
    if separator == " ":
        # A spreadsheet adds empty cells to such a line.
        rest = rest.lstrip().rstrip(",; ")
        separator = "\t"
    elif separator == "\t":
        # Typed columns are lined up with any number of tabs.
        rest = rest.lstrip()
    elif re.match(rf'[^ "][^,;]*{re.escape(separator)} +[^\s,;"]', rest):
        raise DataError(
            f"{place}: `{separator} ` may be part of the name or start another column; put the name in double quotes"
        )
    name = next(iter(_cells(rest, separator, place)), "")
    if "\n" in name:
        raise DataError(f"{place}: the name runs over several lines; is a quote left open?")
    return name
