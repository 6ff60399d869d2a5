"""Finding a log's wrappers and layout from some of its lines."""

import functools
import itertools
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from timeclust.logs.formats.by_look import layout_by_look
from timeclust.logs.formats.check import PLAIN_COMBINED, as_block, parts_read, reads_more, unread_part
from timeclust.logs.formats.layout import Layout
from timeclust.logs.formats.registry import FORMATS, layout_for, with_site_in_url
from timeclust.logs.formats.roles import Unclear
from timeclust.logs.formats.wrappers import Layers, mentions_request, possible_layers, unwrap_lines
from timeclust.logs.scanner.scan import BLANK, scan

SAMPLE_LINES = 200
_LOOKED_AT = 50
_MOST_ALIKE = 12
_WRAPPER_START = 16  # The bytes, digits aside, by which lines in different wrappers differ.
_ANY_JSON = ("json", "nginx-json", "envoy-json")
_MAY_HAVE_URL = re.compile(rb"(?<!\w)/")


class Found(NamedTuple):
    layers: Layers
    layout: Layout


@dataclass
class Detector:
    """Finds the layouts of one log. Where it finds none, `problem` may say why."""

    formats: Sequence[str] = ("auto",)  # --log-format, and then any that earlier runs had.
    user_by: str = "address"
    given: Mapping[str, str] = field(default_factory=dict)  # The fields of some roles, from --columns.
    first_lines: Sequence[bytes] = ()  # The log's own, since a few later ones may not show their fields' roles.
    problem: str = ""
    is_misread: bool = False  # Whether the last lines matched a layout that fails the check.

    @property
    def is_auto(self) -> bool:
        return "auto" in self.formats

    @property
    def goes_by_look(self) -> bool:
        return self.is_auto or any(map(_is_any_json, self.formats))

    def named_layouts(self, first: str = "") -> list[Layout]:
        """`first` names the one that wins a tie, having read this log before."""
        usual = sorted(FORMATS, key=lambda name: name != first)
        names = [name for each in self.formats for name in (usual if each == "auto" else [each])]
        return [layout_for(name, self.user_by) for name in names if not _is_any_json(name)]

    def detect(self, lines: list[bytes], named: list[Layout] | None = None) -> Found | None:
        """The `named` layout that reads most lines, unless more is read from them by the look of their fields."""
        self.is_misread = False
        named = self.named_layouts() if named is None else named
        found = _best(lines[:SAMPLE_LINES], named, least=min(len(lines), SAMPLE_LINES) // 2)
        sample = _sample(lines)
        found = found or _best(lines[:SAMPLE_LINES] + sample, named, least=0)
        inner = unwrap_lines(found.layers, sample) if found else sample
        if found and found.layout.program.is_combined and not self.given and all(map(PLAIN_COMBINED.fullmatch, inner)):
            return found
        read = parts_read(inner, found.layout) if found else {}
        if self.goes_by_look and not (found and found.layout.reads_all):
            for layers in [found.layers] if found and read else _likely_layers(sample):
                with suppress(Unclear):
                    layout = self._by_look(layers, sample)
                    own_inner = unwrap_lines(layers, sample)
                    own = parts_read(own_inner, layout)
                    is_by_look = found is not None and bool(found.layout.roles)
                    if reads_more(own, read) or (len(own) > len(read) if is_by_look else own and self.given):
                        found = Found(layers, layout)
                        inner = own_inner
                        read = own
        if found is None:
            return None
        # A format that the operator gives is taken at their word.
        part = unread_part(inner, read) if self.formats[0] == "auto" else ""
        self.is_misread = bool(part)
        if part:
            self.problem = f"its lines hold {part}, which no field of a known format reads"
            return None
        self.first_lines = self.first_lines or sample
        # Varnish and CDNs log every URL whole. In other logs, the odd whole URL is a search for an open proxy.
        has_whole_urls = 2 * sum(parts.whole_url for parts in read.values()) > len(read)
        return Found(found.layers, with_site_in_url(found.layout)) if has_whole_urls else found

    def _by_look(self, layers: Layers, sample: list[bytes]) -> Layout:
        lines = unwrap_lines(layers, [*_varied(self.first_lines), *sample])
        try:
            return layout_by_look(lines, self.user_by, self.given, only_json=not self.is_auto)
        except Unclear as problem:
            self.problem = self.problem or str(problem)
            raise


def is_access_log(lines: list[bytes]) -> bool:
    return Detector().detect(lines) is not None


def _is_any_json(log_format: str) -> bool:
    return log_format.strip().lower().replace("_", "-") in _ANY_JSON


def _sample(lines: list[bytes]) -> list[bytes]:
    """Lines that may be requests: some from all over, since the first may be alike, and the last, which may be new."""
    if len(lines) > 2 * _LOOKED_AT:
        requests = _varied(filter(_MAY_HAVE_URL.search, _some_of(lines, 2 * SAMPLE_LINES)))
        requests = requests or list(itertools.islice(filter(_MAY_HAVE_URL.search, lines), SAMPLE_LINES))
        lines = _some_of(requests, _LOOKED_AT) + _varied(lines[-_LOOKED_AT // 2 :])
    else:
        lines = _varied(lines)
    # A crash can leave NULs before a line, and joining files a byte-order mark.
    return [line.rstrip(b"\0").rpartition(b"\0")[2].removeprefix(b"\xef\xbb\xbf") for line in lines]


def _some_of(lines: list[bytes], most: int) -> list[bytes]:
    """In their order. Even steps could fall in time with a monitor, and meet nothing else."""
    return [lines[place] for place in _some_places(len(lines), most)]


@functools.lru_cache(maxsize=1024)
def _some_places(n_lines: int, most: int) -> list[int]:
    return sorted(random.Random(0).sample(range(n_lines), min(most, n_lines)))


def _varied(lines: Iterable[bytes], length: int | None = None) -> list[bytes]:
    """Only a few of any that differ in nothing but their digits, so that health checks do not outvote visitors.

    With a `length`, only that much of each line's start is compared.
    """
    n_alike = Counter[bytes]()
    kept = []
    for line in lines:
        outline = line.translate(None, b"0123456789abcdef")[:length]
        n_alike[outline] += 1
        if n_alike[outline] <= _MOST_ALIKE:
            kept.append(line)
    return kept


def _likely_layers(lines: list[bytes]) -> list[Layers]:
    """Those with most taken off first, since a prefix can pass for fields."""
    requests = list(filter(_MAY_HAVE_URL.search, lines))
    # Quoted fields look like OpenLiteSpeed's quotes, and the first of several bars like the end of a service's name.
    unlikely = {"litespeed", "service"} if any(line.count(b" | ") > 2 for line in requests) else {"litespeed"}
    likely = filter(unlikely.isdisjoint, possible_layers(requests))
    return sorted(likely, key=len, reverse=True) if requests else []


def _best(lines: list[bytes], layouts: list[Layout], least: int) -> Found | None:
    best = None
    best_score = (least + 1, 0, 0)
    # Much else looks like a prefix, so layers within layers are sought only around requests.
    requests = _varied(filter(mentions_request, lines), _WRAPPER_START)
    for layers in possible_layers(requests) if requests else possible_layers(lines, depth=1):
        inner = unwrap_lines(layers, lines)
        taken_off = np.array([max(0, len(line) - len(text)) for line, text in zip(lines, inner, strict=True)], int)
        has_sign = functools.cache(functools.partial(_has_sign, inner))
        for layout in layouts:
            if layout.sign and not has_sign(layout.sign):
                continue
            is_suited = layout.suits is not None and layout.suits(inner)
            if layout.suits and not is_suited and len(layouts) > 1:
                continue
            outcomes = scan(as_block(inner, layout), layout.program).rows["outcome"]
            # More unwrapping wins a tie, since a lenient format can take a prefix for fields. Among relatives
            # that read the same lines, the one that reads them at its first try is fastest.
            at_first_try = len(lines) + 1 if is_suited else int(np.sum(outcomes == 0))
            # A server that has logged only its own messages is quiet, not unknown.
            quiet = layout.flatten is not None and bool(np.all(outcomes == BLANK))
            n_read = int(np.sum(outcomes >= 0))
            score = (max(n_read, quiet), int(taken_off[outcomes >= 0].sum()), at_first_try)
            if score > best_score or (best is None and score == best_score):
                best = Found(layers, layout)
                best_score = score
            if layout is layouts[0] and at_first_try >= len(lines):
                break
    return best


def _has_sign(lines: list[bytes], sign: Callable[[bytes], object]) -> bool:
    return any(map(sign, lines))
