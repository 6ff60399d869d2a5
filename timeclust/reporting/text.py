"""The pieces of the text report: paragraphs and tables in 80 columns, for a terminal or cron's mail."""

from collections.abc import Iterable, Iterator, Sequence

from wcwidth import wcswidth

from timeclust.reporting import headlines, sentences
from timeclust.reporting.findings import MOST_DRAWN, Cluster, PageMark, Rate, State
from timeclust.runtime.messages import printable, shortened
from timeclust.runtime.rates import multiple, percent

WIDTH = 80
MOST_USERS = 20
Lines = Iterator[str]


def wrap(text: str, indent: int = 0, lead: str = "") -> Lines:
    """A paragraph, indented, with `lead` before its first line. R² is spelled in ASCII, for cron's mail."""
    line = lead.ljust(indent)
    for word in printable(text).replace("R²", "R^2").split():
        word = _fitted(word, WIDTH - len(line) if len(line) <= max(indent, len(lead)) else WIDTH - indent)
        if wcswidth(line + word) > WIDTH:
            yield line.rstrip()
            line = " " * indent
        line += word + " "
    if line.strip():
        yield line.rstrip()


def heading(title: str) -> Lines:
    """An underlined title."""
    yield from (title, "-" * len(title))


def table(rows: Iterable[Sequence[str]], headers: Sequence[str], indent: int = 2) -> Lines:
    """A first column of text, cut to fit, then figures."""
    from tabulate import tabulate

    rows = list(rows)
    if rows:
        figures = [max(len(header) + 2, *(len(row[place]) for row in rows)) + 2 for place, header in enumerate(headers)]
        first_width = WIDTH - indent - sum(figures[1:])
        cells = [(_fitted(row[0], first_width), *row[1:]) for row in rows]
        align = ["left", *["right"] * (len(headers) - 1)]
        for line in tabulate(cells, headers, "plain", disable_numparse=True, colalign=align).splitlines():
            yield (" " * indent + line).rstrip()


def _fitted(text: str, width: int) -> str:
    text = printable(text)
    return next(short for length in range(width, 4, -1) if wcswidth(short := shortened(text, length)) <= width)


def more_groups(n_groups: int) -> Lines:
    """A note that not all groups are shown, if that is so."""
    if n_groups > MOST_DRAWN:
        yield from ("", sentences.cut(MOST_DRAWN, n_groups))


def goal_lines(goals: dict[str, Rate] | None) -> Lines:
    """A group's rate of reaching each goal."""
    for name, found in (goals or {}).items():
        yield from wrap(f"{name}, {headlines.reached(found)}", 12, "    Goal:")


def page_table(group: Cluster | State, most: int) -> Lines:
    """The pages and folders of `sentences.page_lists`."""
    marks = [mark for marks in sentences.page_lists(group, most).values() for mark in marks]
    yield from mark_table(marks, "most read, then most telling")


def mark_table(marks: list[PageMark], title: str) -> Lines:
    """How much a group reads each of these pages."""
    rows = [(mark.label, percent(mark.share), f"{multiple(mark.lift)}x") for mark in marks]
    yield from table(rows, [title, "members", "lift"], 4)


def user_lines(users: list[str] | None) -> Lines:
    """The first few members of a group, under --show-users."""
    if users:
        names = ", ".join(users[:MOST_USERS])
        if len(users) > MOST_USERS:
            names += f" and {len(users) - MOST_USERS:,} more"
        yield from wrap(names, 11, "    Users:")
