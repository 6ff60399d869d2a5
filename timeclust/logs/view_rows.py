"""The kernel that turns a batch's rows into views and evidence, and gives every other line its reason."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs import reasons as why
from timeclust.logs.reasons import BLANK_LINE, LONGEST_RUN, MALFORMED_LINE, VIEW
from timeclust.logs.rules import pages
from timeclust.logs.rules.agents import DECLARED_ROBOT
from timeclust.logs.scanner.marks import BY_PERSON, IN_ADVANCE, PART, PART_IN_ADVANCE, UNMARKED
from timeclust.logs.scanner.scan import BLANK, MOVED, TOO_LONG, Rows
from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import prefetch
from timeclust.store import events as signs
from timeclust.store.events import DAY, GET, OTHER_METHOD, POST, VISIT_GAP
from timeclust.store.record import Bytes, Int32, Int64

# The ids of two hosts and a path that every collector has.
_NO_HOST = 0
_UNKNOWN_HOST = 1
_NO_PATH = 0
# In place of a visitor's id.
NOT_SAMPLED = -1
# The columns of `latest`, which has a row for each visitor: their newest day, that day's row, and their last reference.
_DAY, _EVIDENCE_ROW, _REFERENCE_ROW, N_LATEST = range(4)
# The places in `EventTables.sizes`.
_VIEWS, _EVIDENCE, _POSTS, _REFERENCES, _FETCHES, _ERRORS = range(6)
# An older row is unlikely to be repeated, and slow to fetch from memory.
_RECENT_ROWS = 4096

Columns = tuple[NDArray[Any], ...]


class BatchVerdicts(NamedTuple):
    """What each of a batch's strings means: a visitor's id, or else a kind and the id of a name."""

    visitors: Int32
    targets: Int32
    agents: Int32
    referrers: Int32
    referrer_paths: Int32
    logins: Int32


class EventTables(NamedTuple):
    """The columns of the events' tables, each with room for a row from every line, and how many rows each has."""

    views: Columns
    evidence: Columns
    posts: Columns
    references: Columns
    fetches: Columns
    errors: Columns
    sizes: Int64


class _Ids(NamedTuple):
    """A line's strings, by the ids that the collector has for them."""

    user: int
    url: int
    agent: int
    host: int
    path: int


@inlined
def _new_row(tables: EventTables, table: int) -> np.uint64:
    tables.sizes[table] += 1
    return np.uint64(tables.sizes[table] - 1)


@inlined
def _reason(row: Any, kind: int) -> int:
    if row["method"] == OTHER_METHOD:
        return why.METHOD
    if row["status"] != 200 and row["status"] != 304:
        return why.STATUS
    if kind == pages.PAGE:
        return VIEW if row["asker"] in (UNMARKED, BY_PERSON) else why.EMBEDDED
    if kind == pages.ROBOTS_FILE:
        return why.ROBOTS_TXT
    return why.NOT_A_PATH if kind == pages.NOT_A_PATH else why.ASSET


@inlined
def _signs_of(row: Any, kind: int, header_signs: int, reason: int) -> int:
    if reason != VIEW:
        # Browsers open spare connections that time out, and those lines have no headers at all.
        header_signs &= ~(signs.NO_AGENT | signs.NO_REFERRER)
    elif row["asker"] == BY_PERSON:
        header_signs |= signs.MARKED_VIEW
    if kind == pages.ROBOTS_FILE:
        return header_signs | signs.ROBOTS_TXT
    if kind == pages.FAVICON or reason == why.EMBEDDED:
        return header_signs | signs.ICON
    if _is_asset(kind) and 200 <= row["status"] < 400:
        return header_signs | (signs.ASSET if kind == pages.STATIC else signs.SCRIPT)
    return header_signs


@inlined
def _is_asset(kind: int) -> bool:
    return kind in (pages.STATIC, pages.SCRIPT)


@inlined
def _is_probe(row: Any, target: int) -> bool:
    missing = row["status"] in (400, 403, 404, 405, 410, 444)
    return target & pages.PROBE != 0 or (target & pages.PROBE_IF_MISSING != 0 and missing)


@inlined
def _add_view(tables: EventTables, row: Any, ids: _Ids) -> None:
    user, time, offset, page, agent, method, query, referrer, tag, referrer_path = tables.views
    at = _new_row(tables, _VIEWS)
    user[at] = ids.user
    time[at] = row["time"]
    offset[at] = row["offset"]
    page[at] = ids.url
    agent[at] = ids.agent
    method[at] = row["method"]
    query[at] = row["query"]
    referrer[at] = ids.host
    tag[at] = row["tag"]
    referrer_path[at] = ids.path


@inlined
def _add_evidence(
    tables: EventTables, row: Any, ids: _Ids, latest: Int32, new_signs: int, target: int, login_code: int, reason: int
) -> None:
    user, day, day_signs, probes, agent, asset_referrer, requests, n_bytes, _, login = tables.evidence
    today = np.int32(np.uint64(row["time"]) // np.uint64(DAY))
    at = np.uint64(latest[_EVIDENCE_ROW])
    if latest[_DAY] != today:
        at = _new_row(tables, _EVIDENCE)
        latest[_DAY] = day[at] = today
        latest[_EVIDENCE_ROW] = at
        user[at] = ids.user
        asset_referrer[at] = _NO_HOST
        day_signs[at] = probes[at] = agent[at] = requests[at] = n_bytes[at] = login[at] = 0
    day_signs[at] |= new_signs
    requests[at] += 1
    n_bytes[at] += row["size"]
    if _is_probe(row, target):
        probes[at] += 1
    if login_code:
        # Of several, any one will do, as long as the order of the lines does not choose it.
        login[at] = max(login[at], login_code)
    if agent[at] == 0:
        agent[at] = ids.agent
    if reason == why.ASSET and asset_referrer[at] == _NO_HOST:
        asset_referrer[at] = ids.host


@inlined
def _add_post(tables: EventTables, row: Any, ids: _Ids) -> None:
    user, time, page, status = tables.posts
    at = _new_row(tables, _POSTS)
    user[at] = ids.user
    time[at] = row["time"]
    page[at] = ids.url
    status[at] = row["status"]


@inlined
def _add_reference(tables: EventTables, row: Any, ids: _Ids, latest: Int32, is_asset: bool) -> None:
    user, time, offset, agent, referrer, referrer_path, by_asset = tables.references
    # A page's assets come one after another, so this leaves few repeats for `merge` to find.
    at = np.uint64(latest[_REFERENCE_ROW])
    is_own_row = 0 < tables.sizes[_REFERENCES] - latest[_REFERENCE_ROW] <= _RECENT_ROWS and user[at] == ids.user
    if is_own_row and referrer_path[at] == ids.path and referrer[at] == ids.host and by_asset[at] == is_asset:
        half_hour = np.uint64(row["time"]) // np.uint64(VISIT_GAP)
        if time[at] <= row["time"] and np.uint64(time[at]) // np.uint64(VISIT_GAP) == half_hour:
            return
    at = _new_row(tables, _REFERENCES)
    latest[_REFERENCE_ROW] = at
    user[at] = ids.user
    time[at] = row["time"]
    offset[at] = row["offset"]
    agent[at] = ids.agent
    referrer[at] = ids.host
    referrer_path[at] = ids.path
    by_asset[at] = is_asset


@inlined
def _add_fetch(tables: EventTables, row: Any, ids: _Ids) -> None:
    user, time, page, referrer, tag, framed = tables.fetches
    at = _new_row(tables, _FETCHES)
    user[at] = ids.user
    time[at] = row["time"]
    page[at] = ids.url
    referrer[at] = ids.host
    tag[at] = row["tag"]
    framed[at] = row["asker"] in (PART, PART_IN_ADVANCE)


@inlined
def _add_error(tables: EventTables, row: Any, ids: _Ids, is_asset: bool) -> None:
    user, time, url, status, method, of_asset, referrer, referrer_path = tables.errors
    at = _new_row(tables, _ERRORS)
    user[at] = ids.user
    time[at] = row["time"]
    url[at] = ids.url
    status[at] = row["status"]
    method[at] = row["method"]
    of_asset[at] = is_asset
    referrer[at] = ids.host
    referrer_path[at] = ids.path


@inlined
def _add_other(tables: EventTables, row: Any, ids: _Ids, latest: Int32, kind: int, reason: int) -> None:
    """Keep what a request that is not a view shows."""
    is_asset = _is_asset(kind) or row["asker"] == PART
    in_advance = row["asker"] in (IN_ADVANCE, PART_IN_ADVANCE)
    # What a prerendered page asks for does not show that the page was ever opened.
    is_unseen = row["asker"] == PART_IN_ADVANCE or (in_advance and kind != pages.PAGE)
    if ids.path != _NO_PATH and not is_unseen:
        _add_reference(tables, row, ids, latest, is_asset)
    if row["status"] >= 400:
        if row["status"] < 600 and (kind == pages.PAGE or is_asset) and not in_advance:
            _add_error(tables, row, ids, is_asset)
    # A 307 or 308 only asks for a form to be sent again.
    elif kind == pages.PAGE and row["method"] == POST and 200 <= row["status"] < 307:
        _add_post(tables, row, ids)
    elif reason == why.EMBEDDED and row["method"] == GET:
        _add_fetch(tables, row, ids)


@kernel
def collect_rows(rows: Rows, verdicts: BatchVerdicts, tables: EventTables, latest: Int32, reasons: Bytes) -> int:
    """Add to `tables`, fill `reasons` as reasons.py describes, and return its length."""
    for visitor in verdicts.visitors:
        prefetch(latest, N_LATEST * visitor)
    n_lines = 0
    for row in rows:
        line = np.uint64(n_lines)
        outcome = row["outcome"]
        n_lines += int(outcome != MOVED)
        if outcome < 0:
            reasons[line] = BLANK_LINE if outcome == BLANK else why.LONG_LINE if outcome == TOO_LONG else MALFORMED_LINE
            continue
        visitor = verdicts.visitors[np.uint32(row["visitor"])]
        if visitor == NOT_SAMPLED:
            goes_on = line > 0 and VIEW < reasons[n_lines - 2] < VIEW + LONGEST_RUN
            n_lines -= int(goes_on)
            reasons[n_lines - 1] = reasons[n_lines - 1] + 1 if goes_on else VIEW + 1
            continue
        header_signs = agent = 0
        if row["agent"] >= 0:
            header_signs = verdicts.agents[row["agent"], 0]
            agent = verdicts.agents[row["agent"], 1]
        if header_signs == DECLARED_ROBOT:
            reasons[line] = why.ROBOT
            continue
        host = _UNKNOWN_HOST
        path = _NO_PATH
        if row["referrer"] >= 0:
            header_signs |= verdicts.referrers[row["referrer"], 0]
            host = verdicts.referrers[row["referrer"], 1]
        if row["referrer_path"] >= 0 and verdicts.referrer_paths[row["referrer_path"], 0] & pages.KIND == pages.PAGE:
            path = verdicts.referrer_paths[row["referrer_path"], 1]
        target = verdicts.targets[np.uint32(row["target"]), 0]
        url = verdicts.targets[np.uint32(row["target"]), 1]
        kind = target & pages.KIND
        login = verdicts.logins[row["login"], 0] if row["login"] >= 0 else 0
        ids = _Ids(visitor, url, agent, host, path)
        own_latest = latest[np.uint32(visitor)]
        reasons[line] = reason = _reason(row, kind)
        _add_evidence(tables, row, ids, own_latest, _signs_of(row, kind, header_signs, reason), target, login, reason)
        if reason == VIEW:
            _add_view(tables, row, ids)
        else:
            _add_other(tables, row, ids, own_latest, kind, reason)
    return n_lines
