"""The categories file: a pattern and a name on each line, typed by hand or saved by a spreadsheet.

A file has one separator: a tab, a comma, a semicolon or spaces. Patterns and names may hold the others, so the file is
read with each in turn.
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
# A pattern that was cut short, as `re:a{1` is from `re:a{1,3}`, or that runs on into its name.
_WRONGLY_CUT = re.compile(r"^re:.*\{\d*$|[*$] |  |\t|[,;]$")
# A pattern, and what follows its spaces up to any further column. A spreadsheet adds empty cells to such a line.
_TYPED_LINE = re.compile(r'("[^"]*"|\S+)\s+([^\t,;][^\t]*?)(?:\t.*|[,; ]*)')


class _Line(NamedTuple):
    place: str  # The file and the line's number.
    text: str


class _CategoryRule(NamedTuple):
    place: str
    pattern: str
    matches: Matcher
    name: str


@dataclass(frozen=True)
class Categories:
    """The rules of a categories file, in its order."""

    rules: list[_CategoryRule]
    notices: list[str]

    @classmethod
    def of_pairs(cls, pairs: list[tuple[str, str]]) -> "Categories":
        """From each rule's pattern and name, as a summary stores them."""
        return cls([_CategoryRule("", pattern, page_matcher(pattern), name) for pattern, name in pairs], [])

    def as_pairs(self) -> list[tuple[str, str]]:
        """Each rule's pattern and name."""
        return [(rule.pattern, rule.name) for rule in self.rules]

    def name(self, pages: list[str], *, any_query: bool = False) -> tuple[list[str], list[str]]:
        """The name beside the first pattern that matches each page, and notices of lines that did nothing.

        With `any_query`, a page that no pattern matches is tried again without its query.
        """

        def first_for(page: str) -> _CategoryRule | None:
            first = next((rule for rule in self.rules if rule.matches(page)), None)
            if first is None and any_query and "?" in page:
                return first_for(page.partition("?")[0])
            return first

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
    """The rules of a file. Any lines above the first pattern are headings."""
    lines = [_Line(*line) for line in written_lines(path)]
    separators = _SEPARATORS
    if lines and (declared := _DECLARATION.fullmatch(lines[0].text)):
        # A tab has been stripped from the end of the line.
        separators = declared[1] or "\t"
        lines = lines[1:]
    first = next((index for index, line in enumerate(lines) if _PATTERN_MARK.search(line.text)), None)
    if first is None:
        raise DataError(f"{path} holds no categories; expected lines {_EXAMPLE}")
    header = lines[first - 1] if first else _Line("", "")
    _check_columns(header, separators)
    notices = []
    # A rule that lacks its slash looks like a heading too.
    if not _PATTERN_HEADING.search(header.text):
        notices = [f"{_short(line.place)} holds no pattern, so it was taken for a heading." for line in lines[:first]]
    is_csv = os.fspath(path).lower().endswith(".csv") or any(separator in header.text for separator in ",;")
    return Categories(_best(_read_with_each(separators, lines[first:]), lines[first].place, is_csv=is_csv), notices)


def _read_with_each(separators: str, lines: list[_Line]) -> dict[str, list[_CategoryRule]]:
    """The rules by each separator that fits every line. If none does, the one that got furthest says why."""
    fitting = {}
    failures = []
    for separator in [separator for separator in separators if separator in lines[0].text] or separators[-1]:
        rules = []
        try:
            for line, cells in _rows(lines, separator):
                rules.append(_rule(line, cells, separator))
            fitting[separator] = rules
        except DataError as error:
            failures.append((len(rules), error))
    if not fitting:
        raise max(failures, key=lambda failure: failure[0])[1]
    return fitting


def _best(fitting: dict[str, list[_CategoryRule]], place: str, *, is_csv: bool) -> list[_CategoryRule]:
    """The rules by a tab, or else by the separator that leaves the fewest others within patterns."""
    if "\t" in fitting:
        return fitting["\t"]
    if is_csv and len(fitting) > 1:
        fitting.pop(" ", None)
    n_odd = {separator: sum(_holds_separator(rule.pattern) for rule in rules) for separator, rules in fitting.items()}
    best = [rules for separator, rules in fitting.items() if n_odd[separator] == min(n_odd.values())]
    if len(best) > 1:
        patterns = " or ".join(repr(rules[0].pattern) for rules in best)
        raise DataError(f"{place}: the pattern could be {patterns}; put it in double quotes")
    return best[0]


def _holds_separator(pattern: str) -> bool:
    """Commas and semicolons are usual in a regular expression, so there only a space counts."""
    return bool(re.search(" " if pattern.startswith("re:") else "[ ,;]", pattern))


def _rows(lines: list[_Line], separator: str) -> Iterator[tuple[_Line, list[str]]]:
    """Each row's first line, and its cells. A quoted cell may run over several lines."""
    if separator == " ":
        for line in lines:
            typed = _TYPED_LINE.fullmatch(line.text)
            yield line, [next(csv.reader([cell], delimiter="\t"))[0] for cell in typed.groups()] if typed else []
        return
    # Were it not strict, a stray quote would swallow rules.
    reader = csv.reader((line.text + "\n" for line in lines), delimiter=separator, skipinitialspace=True, strict=True)
    while reader.line_num < len(lines):
        line = lines[reader.line_num]
        try:
            cells = [cell.strip() for cell in next(reader)]
        except csv.Error as error:
            raise DataError(f"{line.place}: not a row of CSV: {error}; is a quote left open?") from None
        # Typed columns are lined up with any number of tabs.
        yield line, list(filter(None, cells)) if separator == "\t" else cells


def _rule(line: _Line, cells: list[str], separator: str) -> _CategoryRule:
    pattern, name = [*cells, "", ""][:2]
    if not name or not _PATTERN_MARK.search(pattern) or _is_wrongly_cut(pattern, line.text, separator):
        raise DataError(
            f"{line.place}: expected a pattern and then a name, {_EXAMPLE}; got {line.text!r}. Use one separator "
            "throughout the file, and put a pattern that holds one in double quotes"
        )
    if "\n" in name:
        raise DataError(f"{line.place}: the name runs over several lines; is a quote left open?")
    if separator in ",;" and any(cells[2:3]) and f"{separator}{name}{separator} " in line.text:
        raise DataError(
            f"{line.place}: `{separator} ` may be part of the name or start another column; "
            "put the name in double quotes"
        )
    try:
        return _CategoryRule(_short(line.place), pattern, page_matcher(pattern), name)
    except OptionError as error:
        raise DataError(f"{line.place}: {error}") from None


def _is_wrongly_cut(pattern: str, text: str, separator: str) -> bool:
    """Whether a line's pattern looks like the work of a separator that the line does not use."""
    if text.startswith('"'):
        return not re.match(r'"(?:[^"]|"")*"\s' if separator == " " else "", text)
    # Such as `/a,Things to buy`, unless the pattern plainly ends there.
    if separator == " " and _holds_separator(pattern):
        return not (pattern.endswith("*") or text.removeprefix(pattern).startswith(("  ", "\t")))
    return bool(_WRONGLY_CUT.search(pattern))


def _check_columns(header: _Line, separators: str) -> None:
    """Refuse a header by which the names are in a column that would be ignored."""
    for separator in separators.replace(" ", ""):
        headings = [cell.strip(' "') for cell in header.text.split(separator)]
        if any(map(_NAME_HEADING.fullmatch, headings[2:])) and not _NAME_HEADING.search(headings[1]):
            raise DataError(f"{header.place}: the pattern must be in the first column, and the name in the second")


def _short(place: str) -> str:
    """A place without its folders, since notices end up in reports."""
    return storable(os.path.basename(place))
