"""Turning one log's batches into views and evidence, and counting every other line by its reason."""

from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from timeclust.logs import reasons as why
from timeclust.logs.formats.layout import Dialect
from timeclust.logs.hourly import HourCounter
from timeclust.logs.logins import hashed
from timeclust.logs.merge import compact, translate
from timeclust.logs.options import ParseOptions
from timeclust.logs.reasons import BLANK_LINE, LONGEST_RUN, MALFORMED_LINE, REASONS, VIEW, lines_by_reason
from timeclust.logs.room import Size
from timeclust.logs.rules import pages
from timeclust.logs.rules.agents import DECLARED_ROBOT, AgentJudge, judge_referrer
from timeclust.logs.rules.sample import in_sample
from timeclust.logs.rules.users import UserRule
from timeclust.logs.rules.verdicts import Judged, one_by_one
from timeclust.logs.scanner.keys import OTHER_METHOD
from timeclust.logs.scanner.scan import BLANK, MOVED, TOO_LONG, Batch, Rows
from timeclust.runtime.kernels import inlined, kernel
from timeclust.runtime.machine import prefetch
from timeclust.store import events as signs
from timeclust.store.events import DAY, Events, Evidence, Posts, Views
from timeclust.store.interning import Interner
from timeclust.store.record import Bytes, Int32, Int64, Strings, Table
from timeclust.store.texts import taken

# The ids of two hosts that every tally has.
_NO_HOST, _UNKNOWN_HOST = 0, 1
# In place of a visitor's id.
_NOT_SAMPLED = -1

T = TypeVar("T", bound=Table)


class _Growing(Generic[T]):
    """A table with spare rows, which take no memory until they are written."""

    def __init__(self, kind: type[T]) -> None:
        self.kind, self.size = kind, 0
        self.columns = kind.zeros(0).columns()

    def with_room(self, n_rows: int) -> tuple[NDArray[Any], ...]:
        if self.size + n_rows > len(self.columns[0]):
            for index, column in enumerate(self.columns):
                self.columns[index] = np.empty(4 * self.size + n_rows, column.dtype)
                self.columns[index][: self.size] = column[: self.size]
        return tuple(self.columns)

    def table(self) -> T:
        return self.kind(*(column[: self.size] for column in self.columns))


class _Verdicts(NamedTuple):
    """What each of a batch's strings means."""

    visitors: Int32
    targets: Int32
    agents: Int32
    referrers: Int32


class Tally:
    def __init__(self, options: ParseOptions) -> None:
        self.options = options
        self.dialect = Dialect()
        self.visitors = Interner()
        self.logins: dict[bytes, int] = {}  # The day of the last batch that had each.
        self.targets, self.agents, self.referrers = Judged(), Judged(), Judged(signs.UNKNOWN_HOST)
        self.judge_agents = AgentJudge()
        self.latest_evidence = np.empty((0, 2), np.int32)  # The day and place of each visitor's newest row.
        self.views, self.evidence, self.posts = _Growing(Views), _Growing(Evidence), _Growing(Posts)
        self.hours = HourCounter()
        self.dropped = np.zeros(len(REASONS), np.int64)
        self.reasons = [np.zeros(0, np.uint8)]  # The record that reasons.py describes.

    def add(self, batch: Batch, dialect: Dialect) -> None:
        self.dialect = dialect
        if len(batch.logins):
            day = int(batch.rows["time"][batch.rows["outcome"] >= 0].max()) // DAY
            self.logins |= dict.fromkeys(batch.logins.raw(), day)
        verdicts = self._verdicts(batch)
        self.hours.add(batch.rows, verdicts.targets, verdicts.agents)
        if len(self.visitors) > len(self.latest_evidence):
            self.latest_evidence = np.pad(self.latest_evidence, ((0, len(self.visitors)), (0, 0)))
        n_rows = len(batch.rows)
        reasons = np.empty(len(batch.rows), np.uint8)
        self.views.size, self.evidence.size, self.posts.size, n_lines = _tally(
            batch.rows,
            verdicts,
            self.views.with_room(n_rows),
            self.views.size,
            self.evidence.with_room(n_rows),
            self.evidence.size,
            self.posts.with_room(n_rows),
            self.posts.size,
            self.latest_evidence,
            reasons,
        )
        self.reasons.append(reasons[:n_lines].copy())
        self.dropped += lines_by_reason(self.reasons[-1])[:VIEW]

    def size(self) -> Size:
        return Size(self.views.size, self.evidence.size)

    def count_unfinished(self, n_lines: int) -> None:
        """Count a last line that was never finished as malformed or, with -1, take that back."""
        self.dropped[MALFORMED_LINE] += n_lines

    def count_headers(self, n_lines: int) -> None:
        self.dropped[BLANK_LINE] += n_lines
        self.reasons.append(np.full(n_lines, BLANK_LINE, np.uint8))

    def events(self) -> Events:
        users, user_of, address_signs = UserRule(self.options, self.dialect).users_of(self.visitors.strings())
        views, evidence, posts = self.views.table(), self.evidence.table(), self.posts.table()
        evidence.signs[:] |= address_signs[evidence.user]
        for table in (views, evidence, posts):
            translate(table.user, user_of)
        dropped = dict(zip(REASONS, self.dropped.tolist(), strict=True))
        if self.options.sample is None:
            del dropped[REASONS[why.OUTSIDE]]
        names, agents, hosts = (each.strings.strings() for each in (self.targets, self.agents, self.referrers))
        events = Events(self.options.stored(), [], [], dropped, [], users, names, agents, views, evidence, hosts, posts)
        events = compact(events).replace(hourly=self.hours.hourly(names, agents))
        logins = {self.dialect.escapes.header(login): day for login, day in self.logins.items()}
        events = events.replace(logins=hashed(logins, self.options))
        return (
            events.replace(users=Strings.of(map(self.options.pseudonym, events.users.raw())))
            if self.options.key
            else events
        )

    def _verdicts(self, batch: Batch) -> _Verdicts:
        if self.options.sample is None:
            visitors, targets, referrers = self.visitors.add(batch.visitors), None, None
        else:
            visitors, targets, referrers = self._sampled(batch, self.options.sample)
        return _Verdicts(
            visitors,
            self.targets.look_up(batch.targets, lambda keys: pages.judge_targets(keys, self.dialect), targets),
            self.agents.look_up(batch.agents, lambda keys: self.judge_agents(keys, self.dialect.escapes)),
            self.referrers.look_up(batch.referrers, lambda keys: one_by_one(judge_referrer, keys), referrers),
        )

    def _sampled(self, batch: Batch, fraction: float) -> tuple[Int32, Int64, Int64]:
        """Each visitor's id or _NOT_SAMPLED, and the targets and referrers that the sample or a server error has."""
        users, user_of, _ = UserRule(self.options, self.dialect).users_of(batch.visitors)
        kept, rows = np.flatnonzero(in_sample(users, fraction)[user_of]), batch.rows
        visitors = np.full(len(user_of), _NOT_SAMPLED, np.int32)
        visitors[kept] = self.visitors.add(taken(batch.visitors, kept))
        read = np.flatnonzero(rows["outcome"] >= 0)
        rows = rows[read[(visitors[rows["visitor"][read]] >= 0) | (rows["status"][read] >= 500)]]
        targets, referrers = (np.flatnonzero(np.bincount(rows[name] + 1)[1:]) for name in ("target", "referrer"))
        return visitors, targets, referrers


@inlined
def _reason(row: Any, kind: int) -> int:
    if row["method"] == OTHER_METHOD:
        return why.METHOD
    if row["status"] != 200 and row["status"] != 304:
        return why.STATUS
    if kind == pages.PAGE:
        return why.EMBEDDED if row["embedded"] else VIEW
    if kind == pages.ROBOTS_FILE:
        return why.ROBOTS_TXT
    return why.NOT_A_PATH if kind == pages.NOT_A_PATH else why.ASSET


@inlined
def _signs_of(row: Any, kind: int, header_signs: int, reason: int) -> int:
    if reason != VIEW:
        # Browsers open spare connections that time out, and those lines have no headers at all.
        header_signs &= ~(signs.NO_AGENT | signs.NO_REFERRER)
    if kind == pages.ROBOTS_FILE:
        return header_signs | signs.ROBOTS_TXT
    if kind == pages.FAVICON or reason == why.EMBEDDED:
        return header_signs | signs.ICON
    return header_signs | signs.ASSET if kind == pages.STATIC and 200 <= row["status"] < 400 else header_signs


@inlined
def _is_probe(row: Any, target: int) -> bool:
    missing = row["status"] in (400, 403, 404, 405, 410, 444)
    return target & pages.PROBE != 0 or (target & pages.PROBE_IF_MISSING != 0 and missing)


@inlined
def _is_accepted_post(row: Any, kind: int) -> bool:
    """Whether a form was accepted. A 307 or 308 only asks for it to be sent again."""
    return row["method"] == signs.POST and kind == pages.PAGE and 200 <= row["status"] < 307


@kernel
def _tally(
    rows: Rows,
    verdicts: _Verdicts,
    views: tuple[NDArray[Any], ...],
    n_views: int,
    evidence: tuple[NDArray[Any], ...],
    n_evidence: int,
    posts: tuple[NDArray[Any], ...],
    n_posts: int,
    latest: Int32,
    reasons: Bytes,
) -> tuple[int, int, int, int]:
    view_user, view_time, view_offset, view_page, view_agent, view_method, view_query, view_referrer, view_tag = views
    day_user, day_day, day_signs, day_probes, day_agent, day_referrer = evidence
    post_user, post_time, post_page = posts
    for visitor in verdicts.visitors:
        prefetch(latest, 2 * visitor)
    n_lines = 0
    for row in rows:
        line, outcome = np.uint64(n_lines), row["outcome"]
        n_lines += int(outcome != MOVED)
        if outcome < 0:
            reasons[line] = BLANK_LINE if outcome == BLANK else why.LONG_LINE if outcome == TOO_LONG else MALFORMED_LINE
            continue
        visitor = verdicts.visitors[np.uint32(row["visitor"])]
        if visitor == _NOT_SAMPLED:
            goes_on = line > 0 and VIEW < reasons[n_lines - 2] < VIEW + LONGEST_RUN
            n_lines -= int(goes_on)
            reasons[n_lines - 1] = reasons[n_lines - 1] + 1 if goes_on else VIEW + 1
            continue
        header_signs = agent = 0
        if row["agent"] >= 0:
            header_signs, agent = verdicts.agents[row["agent"], 0], verdicts.agents[row["agent"], 1]
        if header_signs == DECLARED_ROBOT:
            reasons[line] = why.ROBOT
            continue
        host = _UNKNOWN_HOST
        if row["referrer"] >= 0:
            header_signs |= verdicts.referrers[row["referrer"], 0]
            host = verdicts.referrers[row["referrer"], 1]
        target, page = verdicts.targets[np.uint32(row["target"]), 0], verdicts.targets[np.uint32(row["target"]), 1]
        reasons[line] = reason = _reason(row, target & pages.KIND)

        day, at = np.uint64(row["time"]) // np.uint64(DAY), np.uint32(latest[visitor, 1])
        if latest[visitor, 0] != np.int32(day):
            at = np.uint32(n_evidence)
            latest[visitor, 0], latest[visitor, 1] = day, at
            day_user[at], day_day[at], day_signs[at], day_probes[at], day_agent[at] = visitor, day, 0, 0, 0
            day_referrer[at] = _NO_HOST
            n_evidence += 1
        day_signs[at] |= _signs_of(row, target & pages.KIND, header_signs, reason)
        day_probes[at] += _is_probe(row, target)
        if day_agent[at] == 0:
            day_agent[at] = agent

        if reason == why.ASSET and day_referrer[at] == _NO_HOST:
            day_referrer[at] = host
        if reason != VIEW and _is_accepted_post(row, target & pages.KIND):
            post_user[n_posts], post_time[n_posts], post_page[n_posts] = visitor, row["time"], page
            n_posts += 1
        if reason != VIEW:
            continue
        view_user[n_views], view_page[n_views] = visitor, page
        view_time[n_views], view_offset[n_views], view_agent[n_views] = row["time"], row["offset"], agent
        view_method[n_views], view_query[n_views], view_referrer[n_views] = row["method"], row["query"], host
        view_tag[n_views] = row["tag"]
        n_views += 1
    return n_views, n_evidence, n_posts, n_lines
