"""Paragraphs and tables in 80 columns of a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate
from wcwidth import wcswidth

from timeclust.runtime.messages import printable, shortened

WIDTH = 80
Lines = Iterator[str]


def _fitted(text: str, width: int) -> str:
    text = printable(text)
    return next(short for length in range(width, 4, -1) if wcswidth(short := shortened(text, length)) <= width)


def wrap(text: str, indent: int = 0, lead: str = "") -> Lines:
    """Cron's mail may be labelled ASCII, so the report's own words stay within it."""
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
    yield from (title, "-" * len(title))


def table(rows: Iterable[Sequence[str]], headers: Sequence[str], indent: int = 2) -> Lines:
    """A first column of text, cut to fit, then figures."""
    rows = list(rows)
    if rows:
        figures = [max(len(header) + 2, *(len(row[place]) for row in rows)) + 2 for place, header in enumerate(headers)]
        room = WIDTH - indent - sum(figures[1:])
        cells = [(_fitted(row[0], room), *row[1:]) for row in rows]
        align = ["left", *["right"] * (len(headers) - 1)]
        for line in tabulate(cells, headers, "plain", disable_numparse=True, colalign=align).splitlines():
            yield (" " * indent + line).rstrip()
