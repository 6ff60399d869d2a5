"""Finding a log's wrapper and layout from some of its lines."""

import re
from collections.abc import Callable

import numpy as np

from timeclust.logs.formats.known import NAMES, layout_for
from timeclust.logs.formats.layout import Layout
from timeclust.logs.formats.wrappers import Unwrapper, wrappers_of
from timeclust.logs.scanner.scan import BLANK, LONGEST_LINE, pad, scan

SAMPLE_LINES = 200
_FORWARDED_FIRST = re.compile(rb"(-|[\d.]{7,15}|[\da-fA-F:]*::[\da-fA-F:]*|(?:\w+:){7}\w+)(?:,.*?)? (\S+) - \S+ \[")


def candidates(log_format: str, user_by: str, first: str = "") -> list[Layout]:
    """The layouts to try. `first` names the one that wins a tie, having read this log before."""
    if log_format != "auto":
        return [layout_for(log_format, user_by)]
    return [layout_for(name, user_by) for name in sorted(NAMES, key=lambda name: name != first)]


def detect(lines: list[bytes], layouts: list[Layout]) -> tuple[str | None, Layout] | None:
    """The wrapper and layout that read most of the first lines or, past junk, most of all of them."""
    best = _best(lines[:SAMPLE_LINES], layouts, least=min(len(lines), SAMPLE_LINES) // 2)
    return best or _best(lines, layouts, least=0)


def as_block(lines: list[bytes], layout: Layout) -> bytearray:
    """Unwrapped lines as the scanner takes them."""
    if flatten := layout.flatten:
        lines = [_flattened(line, flatten) for line in lines]
    return pad(b"\n".join([*lines, b""]))


def _flattened(line: bytes, flatten: Callable[[bytes], bytes]) -> bytes:
    line = line.rstrip(b"\0\r\t ").rpartition(b"\0")[2].lstrip(b"\xef\xbb\xbf\t ")
    return flatten(line) if line and len(line) <= LONGEST_LINE and not line.startswith(b"#") else line


def _best(lines: list[bytes], layouts: list[Layout], least: int) -> tuple[str | None, Layout] | None:
    best, best_score = None, (least + 1, False, 0)
    for wrapper in [*wrappers_of(lines), None]:
        inner = Unwrapper(wrapper)(lines)[0] if wrapper else lines
        has_json = any(b"{" in line[:8] for line in inner)
        for layout in layouts:
            forwarded = layout.name == "forwarded-combined" and len(layouts) > 1
            if (layout.flatten and not has_json) or (forwarded and not _leads_with_forwarded(inner)):
                continue
            outcomes = scan(as_block(inner, layout), layout.program).rows["outcome"]
            # A wrapper wins a tie, since a lenient format can take its prefix for fields. Among relatives
            # that read the same lines, the one that reads them at its first try is fastest.
            at_first_try = int(np.sum(outcomes == 0)) + len(lines) * forwarded
            # A server that has logged only its own messages is quiet, not unknown.
            quiet = layout.flatten is not None and bool(np.all(outcomes == BLANK))
            score = (max(int(np.sum(outcomes >= 0)), quiet), wrapper is not None, at_first_try)
            if score > best_score or (best is None and score == best_score):
                best, best_score = (wrapper, layout), score
            if layout is layouts[0] and at_first_try >= len(lines):
                return best
    return best


def _leads_with_forwarded(lines: list[bytes]) -> bool:
    """An address before the client is a forwarded one, unless many clients share it: then it is the site."""
    pairs = [(found[1], found[2]) for line in lines if (found := _FORWARDED_FIRST.match(line))]
    leads, clients = {lead for lead, _ in pairs}, {client for _, client in pairs}
    return 2 * len(pairs) > len(lines) and not (len(leads) == 1 and leads != {b"-"} and len(clients) >= 3)
