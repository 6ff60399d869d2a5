"""Finding a log's wrappers and layout from some of its lines."""

import itertools
import re

import numpy as np

from timeclust.logs.formats.known import NAMES, layout_for, with_site_in_url
from timeclust.logs.formats.layout import Layout
from timeclust.logs.formats.wrappers import Layers, mentions_request, possible_layers, unwrap_lines
from timeclust.logs.scanner.blocks import Block, block_of
from timeclust.logs.scanner.scan import BLANK, scan

SAMPLE_LINES = 200
_FORWARDED_FIRST = re.compile(rb"(-|[\d.]{7,15}|[\da-fA-F:]*::[\da-fA-F:]*|(?:\w+:){7}\w+)(?:,.*?)? (\S+) - \S+ \[")
_ABSOLUTE = re.compile(rb"(?:GET|POST) https?://")


def candidates(log_format: str, user_by: str, first: str = "") -> list[Layout]:
    """The layouts to try. `first` names the one that wins a tie, having read this log before."""
    if log_format != "auto":
        return [layout_for(log_format, user_by)]
    return [layout_for(name, user_by) for name in sorted(NAMES, key=lambda name: name != first)]


def detect(lines: list[bytes], layouts: list[Layout]) -> tuple[Layers, Layout] | None:
    """The wrappers and layout that read most of the first lines or, past junk, most of all of them."""
    best = _best(lines[:SAMPLE_LINES], layouts, least=min(len(lines), SAMPLE_LINES) // 2)
    if not (best := best or _best(lines, layouts, least=0)):
        return None
    # Varnish logs every URL whole. In other logs, the odd whole URL is a search for an open proxy.
    requests = _requests(lines)
    whole_urls = 2 * sum(map(bool, map(_ABSOLUTE.search, requests))) > len(requests)
    return (best[0], with_site_in_url(best[1])) if whole_urls else best


def as_block(lines: list[bytes], layout: Layout) -> Block:
    """Unwrapped lines as the scanner takes them."""
    return layout.flatten(block_of(lines)) if layout.flatten else block_of(lines)


def _requests(lines: list[bytes]) -> list[bytes]:
    return list(itertools.islice(filter(mentions_request, lines), SAMPLE_LINES))


def _best(lines: list[bytes], layouts: list[Layout], least: int) -> tuple[Layers, Layout] | None:
    best, best_score = None, (least + 1, 0, 0)
    # Much else looks like a prefix, so layers within layers are sought only around requests.
    requests = _requests(lines)
    for layers in possible_layers(requests) if requests else possible_layers(lines, depth=1):
        inner = unwrap_lines(layers, lines)
        taken_off = np.array([max(0, len(line) - len(text)) for line, text in zip(lines, inner, strict=True)], int)
        signs = {sign: any(map(sign, inner)) for sign in {layout.sign for layout in layouts} if sign}
        for layout in layouts:
            forwarded = layout.name == "forwarded-combined" and len(layouts) > 1
            if (layout.sign and not signs[layout.sign]) or (forwarded and not _leads_with_forwarded(inner)):
                continue
            outcomes = scan(as_block(inner, layout), layout.program).rows["outcome"]
            # More unwrapping wins a tie, since a lenient format can take a prefix for fields. Among relatives
            # that read the same lines, the one that reads them at its first try is fastest.
            at_first_try = int(np.sum(outcomes == 0)) + len(lines) * forwarded
            # A server that has logged only its own messages is quiet, not unknown.
            quiet = layout.flatten is not None and bool(np.all(outcomes == BLANK))
            n_read = int(np.sum(outcomes >= 0))
            score = (max(n_read, quiet), int(taken_off[outcomes >= 0].sum()), at_first_try)
            if score > best_score or (best is None and score == best_score):
                best, best_score = (layers, layout), score
            if layout is layouts[0] and at_first_try >= len(lines):
                break
    return best


def _leads_with_forwarded(lines: list[bytes]) -> bool:
    """Whether lines start with a forwarded address. One that many clients share is the site's instead."""
    pairs = [(found[1], found[2]) for line in lines if (found := _FORWARDED_FIRST.match(line))]
    leads, clients = {lead for lead, _ in pairs}, {client for _, client in pairs}
    return 2 * len(pairs) > len(lines) and not (len(leads) == 1 and leads != {b"-"} and len(clients) >= 3)
