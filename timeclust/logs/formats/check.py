"""Checking what a layout reads from a sample against what the lines hold."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from timeclust.logs.formats.columns import fields_of
from timeclust.logs.formats.layout import Layout
from timeclust.logs.formats.looks import is_agent, look_of
from timeclust.logs.formats.names import Name, is_about_servers
from timeclust.logs.rules.agents import judge_referrer
from timeclust.logs.rules.pages import site_name
from timeclust.logs.rules.users import public_addresses
from timeclust.logs.scanner.blocks import Block, block_of
from timeclust.logs.scanner.scan import Batch, scan
from timeclust.store.events import OTHER_METHOD

_METHOD = re.compile(rb"""(?:^|[\s"'=:|,;\[m])(?:GET|POST)[\s"'|,;\]]""")
_BROWSER = re.compile(rb"Mozilla\\?/\d")
_WHOLE_URL = re.compile(rb"https?://")
# With no query after a space.
_URL = re.compile(rb"(?:/|https?://)(?![^ ]* (?:-$|\w+=)).*", re.DOTALL)
# Most logs are of such lines, which leave nothing to look for or to check.
PLAIN_COMBINED = re.compile(
    rb'[\w.:]+ - - \[[^]]*\] "[A-Z]+ /\S* HTTP/\S+" [1-5]\d\d \S+ "(?:-|https?://[^"]*)" "[^"]*"'
)
_TELLING_LOOKS = ("browser", "robot", "url", "address", "addresses", "host", "request", "method")


class Read(NamedTuple):
    """Which parts of a request were read from a line."""

    method: bool  # With a URL.
    status: bool
    agent: bool
    referrer: bool
    site: int  # -1 for one that the site's own referrers show to be something else.
    public_address: bool
    whole_url: bool


def as_block(lines: list[bytes], layout: Layout) -> Block:
    """Unwrapped lines as the scanner takes them."""
    return layout.flatten(block_of(lines)) if layout.flatten else block_of(lines)


def parts_read(lines: list[bytes], layout: Layout) -> dict[int, Read]:
    """For each line that the layout reads, by its place."""
    batch = scan(as_block(lines, layout), layout.program)
    # A row has -1 for a header that is not logged.
    agents = [*(is_agent(layout.dialect.escapes.header(agent)) for agent in batch.agents.raw()), False]
    referrers = [*(b"//" in referrer for referrer in batch.referrers.raw()), False]
    visitors = [key.decode(errors="replace").split("\n")[:2] for key in batch.visitors.raw()]
    are_public = [bool(public_addresses(" ".join(addresses))) for addresses in visitors]
    targets = [(*key.split(b"\n"), b"")[:2] for key in batch.targets.raw()]
    are_whole = [_WHOLE_URL.match(url) is not None for url, _ in targets]
    are_urls = [bool(_URL.fullmatch(url)) for url, _ in targets]
    sites = _site_scores(batch, targets)
    columns = batch.rows[["outcome", "method", "status", "agent", "referrer", "visitor", "target"]].tolist()
    return {
        place: Read(
            method=method != OTHER_METHOD and are_urls[target],
            status=look_of(str(status)) == "status",
            agent=agents[agent],
            referrer=referrers[referrer],
            site=1 if are_whole[target] else sites[target],
            public_address=are_public[visitor],
            whole_url=are_whole[target],
        )
        for place, (outcome, method, status, agent, referrer, visitor, target) in enumerate(columns)
        if outcome >= 0
    }


def _site_scores(batch: Batch, targets: list[tuple[bytes, ...]]) -> list[int]:
    """`Read.site` for each URL and site."""
    paths = {url for url, _ in targets}
    is_own = np.array([*(key.partition(b"\n")[0] in paths for key in batch.referrer_paths.raw()), False])
    rows = batch.rows[batch.rows["outcome"] >= 0]
    referrers = batch.referrers.raw()
    own_hosts = {judge_referrer(referrers[place])[1] for place in rows["referrer"][is_own[rows["referrer_path"]]]}
    names = [site_name(site).removeprefix("www.") for _, site in targets]
    scores = [int(name in own_hosts or look_of(name) == "host") for name in names]
    return [-1 if name else 0 for name in names] if own_hosts and not any(scores) else scores


def reads_more(one: dict[int, Read], other: dict[int, Read]) -> bool:
    """Whether one reading has far more lines or, beyond the odd line, more parts of those that both have."""
    both = one.keys() & other.keys()
    gains = [sum(one[place][:-1]) - sum(other[place][:-1]) for place in both]
    n_better = sum(gain > 0 for gain in gains) - sum(gain < 0 for gain in gains)
    return len(one) > 2 * len(other) or n_better >= 2 or 20 * n_better > len(both)


def unread_part(lines: list[bytes], read: dict[int, Read]) -> str:
    """What many of the lines hold that was not read, and that the counts would be wrong without."""

    def are_many(flags: Iterable[object]) -> bool:
        """A fifth, but not one line among several, which may be damaged."""
        count = sum(map(bool, flags))
        return 5 * count > len(read) and count >= min(2, len(read))

    if are_many(_METHOD.search(lines[place]) for place, parts in read.items() if not parts.method):
        return "a method and a URL"
    if are_many(_BROWSER.search(lines[place]) for place, parts in read.items() if not parts.agent):
        return "an agent"
    behind_proxy = [_other_addresses(lines[place]) for place, parts in read.items() if not parts.public_address]
    # A server's own public address is the same in every line.
    if are_many(behind_proxy) and len(set(filter(None, behind_proxy))) > 1:
        return "a public address beside a private client"
    return ""


def traits(line: bytes) -> set[tuple[Name | int, str]]:
    """Where a line has fields that a layout should read, and their looks. A new one may mean a new format."""
    if PLAIN_COMBINED.fullmatch(line):
        return {(0, "combined")}
    looks = [(field.name or place, look_of(field.value)) for place, field in enumerate(fields_of(line))]
    return {(where, look) for where, look in looks if look in _TELLING_LOOKS}


def _other_addresses(line: bytes) -> tuple[str, ...]:
    fields = [field for field in fields_of(line) if look_of(field.value) in ("address", "addresses")]
    values = [field.value for field in fields if not is_about_servers(field.name)]
    return tuple(public_addresses(" ".join(value for value in values if value.count(":") != 1)))
