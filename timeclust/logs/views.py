"""Turning one log's batches into views and evidence, and counting every other line by its reason."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from timeclust.logs import logins
from timeclust.logs import reasons as why
from timeclust.logs.formats.layout import Dialect
from timeclust.logs.hourly import HourCounter
from timeclust.logs.merge import compact, translate
from timeclust.logs.options import ParseOptions
from timeclust.logs.reasons import BLANK_LINE, MALFORMED_LINE, REASONS, VIEW, lines_by_reason
from timeclust.logs.referrer_paths import path_digests
from timeclust.logs.rules.judges import Judges
from timeclust.logs.rules.users import UserRule, in_sample, network_codes
from timeclust.logs.scanner.scan import Batch
from timeclust.logs.view_rows import N_LATEST, NOT_SAMPLED, BatchVerdicts, EventTables, collect_rows
from timeclust.runtime.memory import Size
from timeclust.runtime.sorting import keep_in_place, renumber
from timeclust.runtime.workers import side_by_side
from timeclust.store.events import DAY, Errors, Events, Evidence, Fetches, Posts, References, Views
from timeclust.store.record import Int32, Int64, Strings, Table
from timeclust.store.string_table import Interner
from timeclust.store.strings import numbered, taken

T = TypeVar("T", bound=Table)


class _Growing(Generic[T]):
    """A table with spare rows. Nothing else may hold a part of its columns while it grows."""

    def __init__(self, kind: type[T]) -> None:
        self.kind = kind
        self.size = 0
        self.columns = kind.zeros(0).columns()

    def with_room(self, n_rows: int) -> tuple[NDArray[Any], ...]:
        if self.size + n_rows > len(self.columns[0]):
            self._resize(2 * self.size + n_rows)
        return tuple(self.columns)

    def table(self) -> T:
        self._resize(self.size)
        return self.kind(*self.columns)

    def _resize(self, n_rows: int) -> None:
        """In place: the system moves a large array's pages, and does not copy them."""
        for column in self.columns:
            # NumPy clears the new rows unless the array is read-only. Left alone, they take no memory until written.
            column.flags.writeable = False
            column.resize(n_rows, refcheck=False)
            column.flags.writeable = True


class Collector:
    def __init__(self, options: ParseOptions, judges: Judges | None = None) -> None:
        self.options = options
        self.judges = judges or Judges(options)
        self.dialect = Dialect()
        self.visitors = Interner()
        self.logins: dict[bytes, int] = {}  # The day of the last batch that had each.
        self.latest = np.empty((0, N_LATEST), np.int32)  # Where each visitor's newest rows are.
        self.tables: list[_Growing[Any]] = list(map(_Growing, (Views, Evidence, Posts, References, Fetches, Errors)))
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
        if len(self.visitors) > len(self.latest):
            self.latest = np.pad(self.latest, ((0, len(self.visitors)), (0, 0)))
        columns = [table.with_room(len(batch.rows)) for table in self.tables]
        sizes = np.array([table.size for table in self.tables])
        reasons = np.empty(len(batch.rows), np.uint8)
        n_lines = collect_rows(batch.rows, verdicts, EventTables._make([*columns, sizes]), self.latest, reasons)
        for table, size in zip(self.tables, sizes.tolist(), strict=True):
            table.size = size
        self.reasons.append(reasons[:n_lines].copy())
        self.dropped += lines_by_reason(self.reasons[-1])[:VIEW]

    def size(self) -> Size:
        return Size(self.tables[0].size, self.tables[1].size)

    def count_unfinished(self, n_lines: int) -> None:
        """Count a last line that was never finished as malformed or, with -1, take that back."""
        self.dropped[MALFORMED_LINE] += n_lines

    def count_headers(self, n_lines: int) -> None:
        self.dropped[BLANK_LINE] += n_lines
        self.reasons.append(np.full(n_lines, BLANK_LINE, np.uint8))

    def events(self, jobs: int = 1) -> Events:
        """All that was collected. This is the collector's last use."""
        views, evidence, posts, references, fetches, errors = tables = [each.table() for each in self.tables]
        users, digests = side_by_side(
            jobs,
            lambda: self._as_users(evidence, tables),
            lambda: self._as_digests(views.referrer_path, references.referrer_path, errors.referrer_path),
        )
        dropped = dict(zip(REASONS, self.dropped.tolist(), strict=True))
        if self.options.sample is None:
            del dropped[REASONS[why.OUTSIDE]]
        urls = self.judges.targets.names()
        agents = self.judges.agents.names()
        # /index.html has turned out to be the home page.
        references = keep_in_place(references, (np.diff(digests.offsets) > 0).take(references.referrer_path))
        last_days = {self.dialect.escapes.header(login): day for login, day in self.logins.items()}
        events = Events(
            options=self.options.stored(),
            sources=[],
            unreadable=[],
            dropped=dropped,
            notices=[],
            users=users,
            pages=urls,
            agents=agents,
            views=views,
            evidence=evidence,
            hosts=self.judges.referrers.names(),
            posts=posts,
            referrer_paths=digests,
            references=references,
            fetches=fetches,
            errors=errors,
            error_urls=urls,
            content_queries=self.options.content_queries,
            logins=logins.hashed(last_days, self.options),
            hourly=self.hours.hourly(urls, agents),
        )
        events = compact(events, jobs)
        if self.options.key:
            return events.replace(users=Strings.of(map(self.options.pseudonym, events.users.raw())))
        return events

    def _as_users(self, evidence: Evidence, tables: list[Any]) -> Strings:
        """Make the tables refer to users in place of visitors, and return those."""
        visitors = self.visitors.strings()
        # Memory peaks in the steps that follow.
        del self.visitors, self.latest
        users, user_of, address_signs = UserRule(self.options, self.dialect).users_of(visitors)
        evidence.signs[:] |= address_signs.take(evidence.user)
        for table in tables:
            translate(table.user, user_of)
        evidence.network[:] = network_codes(users, self.options).take(evidence.user)
        return users

    def _as_digests(self, *columns: Int32) -> Strings:
        """Make the columns refer to the digests of their referrers' paths, and return those."""
        paths = self.judges.referrer_paths.names()
        digest_of, digests = numbered(path_digests(taken(paths, renumber(len(paths), *columns))))
        for column in columns:
            translate(column, digest_of)
        return digests

    def _verdicts(self, batch: Batch) -> BatchVerdicts:
        wanted = dict[str, Int64]()
        if self.options.sample is None:
            visitors = self.visitors.add(batch.visitors)
        else:
            visitors, wanted = self._sampled(batch, self.options.sample)
        return BatchVerdicts(visitors, **self.judges.verdicts(batch, self.dialect, wanted))

    def _sampled(self, batch: Batch, fraction: float) -> tuple[Int32, dict[str, Int64]]:
        """Each visitor's id or NOT_SAMPLED, and for some columns the strings that the sample or a server error has."""
        users, user_of, _ = UserRule(self.options, self.dialect).users_of(batch.visitors)
        kept = np.flatnonzero(in_sample(users, fraction)[user_of])
        rows = batch.rows
        visitors = np.full(len(user_of), NOT_SAMPLED, np.int32)
        visitors[kept] = self.visitors.add(taken(batch.visitors, kept))
        read = np.flatnonzero(rows["outcome"] >= 0)
        rows = rows[read[(visitors[rows["visitor"][read]] >= 0) | (rows["status"][read] >= 500)]]
        columns = ("target", "referrer", "referrer_path", "login")
        return visitors, {f"{name}s": np.flatnonzero(np.bincount(rows[name] + 1)[1:]) for name in columns}
