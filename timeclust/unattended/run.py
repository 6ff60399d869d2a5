"""One step of `run`: bring a folder of results up to date with its logs."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import timeclust
from timeclust.advice.advise import Validated, advise_from_views
from timeclust.advice.views import UserViews, user_views
from timeclust.clustering.cluster import cluster
from timeclust.errors import DataError, TooLittleData
from timeclust.export.writers import write_table
from timeclust.logs.parse import parse
from timeclust.logs.stream import is_pipe
from timeclust.people.options import PATTERN_OPTIONS
from timeclust.reporting import sentences
from timeclust.reporting.findings import Findings
from timeclust.reporting.gather import gather, with_advice
from timeclust.reporting.inputs import Records
from timeclust.reporting.names import names_digest, read_names
from timeclust.reporting.options import KEPT_TITLES
from timeclust.reporting.render import render
from timeclust.reporting.sections.options import shown_options
from timeclust.reporting.title_file import read_titles
from timeclust.reporting.titles import Titles, titles_of
from timeclust.runtime.files import PathLike, remove_drafts, replacing
from timeclust.runtime.memory import PARSE, RUN, Size, require_room, return_free_memory
from timeclust.runtime.messages import log
from timeclust.runtime.option_values import as_stored
from timeclust.runtime.workers import side_by_side
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import LAST_TIME, Events, Source
from timeclust.store.npz import COMMAND_OF, Damaged, Stored, load_as, save
from timeclust.store.summary import Summary
from timeclust.summary.summarize import summarize_with_views
from timeclust.trajectories.metacluster import metacluster
from timeclust.unattended.options import RunOptions
from timeclust.unattended.set_aside import SetAside

S = TypeVar("S", bound=Stored)
T = TypeVar("T")


class Folder:
    """A folder of results.

    Files are written one at a time, in pipeline order and with report.json last, so a file that is newer than
    report.json shows an unfinished step. Each is written while the next stage runs.
    """

    def __init__(
        self, path: Path, options: RunOptions, *, fresh: bool, follow: bool, jobs: int, scheduler: str | None
    ) -> None:
        self.path = path
        self.options = options
        self.jobs = jobs
        self.scheduler = scheduler
        self.fresh = fresh
        self.follow = follow
        # The records in the folder's files, so that --follow need not load them again.
        self.loaded: dict[type[Any], Any] = {}
        self.skipped: list[str] = []
        # Whether only the reports are out of date, so that the groups are not fitted again.
        self._keeps_results = False
        self.set_aside = SetAside(path, options.parse)
        self._titles_digest: str | None = None
        self._tester = ThreadPoolExecutor(1)
        self._writer = ThreadPoolExecutor(1)
        self._writes = list[Future[None]]()

    def refresh(self, logs: Sequence[str]) -> str:
        """Add the logs' new lines, run the stages, and return a line that says what came of it."""
        # A fault in these files should show before any work is done.
        read_names(self.options.report.names)
        self._titles_digest = _digest_of_titles(self.options.report.titles)
        remove_drafts(self.path)
        try:
            if (events := self._updated_events(logs)) is None:
                return f"nothing new; {self.path / 'report.html'} is up to date"
            summary, counted = summarize_with_views(events, self.options.summarize, self._earlier_window(), self.jobs)
            self._save(summary)
            views = user_views(events, summary, counted)
            first_time = events.views.time.min(initial=LAST_TIME)
            # The later stages need the memory.
            del events, counted
            if not self.follow:
                del self.loaded[Events]
                return_free_memory()
            titles = titles_of(summary, self.options.report.titles)
            findings = self._analyse(summary, views, titles)
        finally:
            self._finish_writing()
        self._expire_last_files(int(first_time))
        self._keep_titles(titles)
        return self._report(findings)

    def _updated_events(self, logs: Sequence[str]) -> Events | None:
        """The stored events with the logs' new lines, or None if there are none and the results are current."""
        stored = self._stored(Events)
        once = self.fresh and any(map(is_pipe, logs))
        options = self.options.parse
        jobs = self.jobs
        scheduler = self.scheduler
        # A folder that has outgrown its memory still takes its lines in, before rotation loses them.
        cost = PARSE if stored or options.retain else RUN
        events = parse(logs, options, stored=stored, appending=not once, jobs=jobs, scheduler=scheduler, cost=cost)
        last = self._last_report() if events is stored else None
        if last and self._is_current(last):
            return None
        self._keeps_results = last is not None
        if self.fresh:
            self._start_over(events)
        if events is not stored:
            # Also what came from a pipe is the start of a history.
            events = events.replace(appended=True)
            self.set_aside.keep_up_with(events)
            self.loaded.pop(Events, None)
            self._save(events)
        del stored
        require_room(RUN, Size(len(events.views), len(events.evidence)), options.sample, is_stored=True)
        return events

    def sources(self) -> list[Source]:
        """The logs that the folder has read so far."""
        events = self._stored(Events)
        return events.sources if events else []

    def _start_over(self, events: Events) -> None:
        """Set aside the old views that `events` lack, and remove the old groups."""
        if self._file(Events).exists():
            if not any(source.first_time for source in events.sources):
                raise DataError(f"--fresh found no log with a request in it, so {self.path} is left as it was")
            if old := self._readable_events():
                self.set_aside.add(old, events)
        # A later run must not carry on from the old groups, even if this one is killed.
        for kind in (Advice, Metaclusters, Clusters):
            self._file(kind).unlink(missing_ok=True)
            self._last_file(kind).unlink(missing_ok=True)
        self.fresh = False

    def _readable_events(self) -> Events | None:
        """None if the file is damaged. One from a later release raises an error, so that it is not overwritten."""
        try:
            return load_as(Events, self._file(Events))
        except Damaged:
            return None

    def _earlier_window(self) -> str | None:
        """The length that `--window auto` chose in the last run, if it did."""
        clusters = self._stored(Clusters)
        return clusters.summary.window_length if clusters and clusters.summary.options["window"] == "auto" else None

    def _analyse(self, summary: Summary, views: UserViews, titles: Titles) -> Findings:
        """Run the stages after `summarize`, and gather their findings."""
        options = self.options
        jobs = self.jobs
        self.skipped = []
        # On real sites the method `metacluster` only ties with popularity, so it is not worth its time here.
        validated = functools.partial(Validated.of, views, summary, options.cluster, None, jobs)
        # The backtest fits groups of its own, so it can use the cores that the next two stages leave idle.
        backtest = self._tester.submit(validated) if jobs > 1 and not self._keeps_results else None
        clusters = self._stage(
            Clusters, summary, lambda source: cluster(source, options.cluster, self._stored(Clusters), jobs)
        )
        metaclusters = self._stage(
            Metaclusters,
            clusters,
            lambda source: metacluster(source, options.metacluster, self._stored(Metaclusters), jobs),
        )

        def advise(groups: Clusters | Metaclusters) -> Advice:
            return advise_from_views(
                views, groups, backtest.result() if backtest else validated(), options.advise, jobs
            )

        return_free_memory()
        advice, findings = side_by_side(
            jobs,
            lambda: self._stage(Advice, metaclusters or clusters, advise),
            lambda: gather(Records(None, summary, clusters, metaclusters, None), options.report, titles),
        )
        if advice:
            findings = with_advice(findings, advice, titles)
        return findings

    def _stage(self, kind: type[S], source: T | None, make: Callable[[T], S]) -> S | None:
        """Make and keep a stage's result, or skip the stage if it has no source or too little data.

        A skipped stage's old file is removed or, if it holds groups whose ids should last, kept as its `_last_file`.
        """
        if self._keeps_results and self._file(kind).exists() and (stored := self._stored(kind)):
            return stored
        try:
            if source is not None:
                return self._save(make(source))
        except TooLittleData as reason:
            self.skipped.append(f"Skipped {COMMAND_OF[kind]}: {reason}.")
        self._finish_writing()
        if kind is not Advice and self._file(kind).exists():
            self._file(kind).replace(self._last_file(kind))
        self._file(kind).unlink(missing_ok=True)
        self.loaded.pop(kind, None)
        return None

    def _expire_last_files(self, first_time: int) -> None:
        """Under --retain, remove a skipped stage's last file if it ends before the first view that is still stored."""
        for kind in (Clusters, Metaclusters):
            if self.options.parse.retain and self._last_file(kind).exists() and first_time < LAST_TIME:
                with suppress(DataError):
                    last_day = load_as(Summary, self._last_file(kind)).period[-1]
                    if last_day >= str(datetime.fromtimestamp(first_time, UTC).date()):
                        continue
                self._last_file(kind).unlink()

    def _keep_titles(self, titles: Titles) -> None:
        """Write the titles where `export`, `report` and the others find them when they are given the folder."""
        if not titles:
            (self.path / KEPT_TITLES).unlink(missing_ok=True)
            return
        with replacing(self.path / KEPT_TITLES, private=False) as file:
            write_table([("page", "title"), *titles.items()], "csv", file)

    def _report(self, findings: Findings) -> str:
        """Write the three reports, and return a line that says what they hold."""
        findings.notices += [*self.skipped, *self.set_aside.notices()]
        findings.options = self._requested()
        findings.titles_digest = self._titles_digest
        for report_format, suffix in (("html", "html"), ("text", "txt"), ("json", "json")):
            content = render(findings, report_format)
            with replacing(self.path / f"report.{suffix}", private=self.options.report.names_users) as file:
                file.write(content)
        skipped = [line[0].lower() + line[1:-1] for line in self.skipped]
        return "; ".join([sentences.title(findings), *skipped, f"see {self.path / 'report.html'}"])

    def _file(self, kind: type[Any]) -> Path:
        return self.path / f"{kind.kind}.npz"

    def _last_file(self, kind: type[Any]) -> Path:
        """Where a skipped stage's last result waits, under a name that no `*.npz` takes for today's."""
        return self.path / f"{kind.kind}.npz.last"

    def _save(self, record: S) -> S:
        """Start to write a record's file, once the one before it is whole."""

        def write() -> None:
            save(record, self._file(type(record)))
            self._last_file(type(record)).unlink(missing_ok=True)
            self.loaded[type(record)] = record

        self._finish_writing()
        self._writes.append(self._writer.submit(write))
        return record

    def _finish_writing(self) -> None:
        # The write stays listed while it is waited for, so that an interrupt cannot leave its draft behind.
        wait(self._writes)
        while self._writes:
            self._writes.pop().result()

    def _stored(self, kind: type[S]) -> S | None:
        """The folder's record of this kind, or None if it has none that can be used."""
        files = [file for file in (self._file(kind), self._last_file(kind)) if file.exists()]
        if kind not in self.loaded and not self.fresh and files:
            try:
                self.loaded[kind] = load_as(kind, files[0])
            except DataError as error:
                if kind is Events:
                    remedy = "; restore it, or start over with --fresh" if isinstance(error, Damaged) else ""
                    raise DataError(f"{error}{remedy}") from error
                log.warning("%s; making it afresh", error)
        return self.loaded.get(kind)

    def _requested(self) -> dict[str, dict[str, Any]]:
        """Every stage's options as the report shows them, whether or not the stage ran."""
        stages = {name: as_stored(options) for name, options in vars(self.options).items() if name != "parse"}
        return shown_options({"parse": self.options.parse.stored(), **stages}, self.options.report)

    def _last_report(self) -> dict[str, Any] | None:
        """The JSON report, if the stages' files are from today's inputs, this version and these options."""
        with suppress(OSError, ValueError, KeyError, TypeError, DataError):
            report = self.path / "report.json"
            last = json.loads(report.read_bytes())
            stages: list[type[Stored]] = [Clusters, Metaclusters, Advice]
            results = [self._file(kind) for kind in (Events, Summary, *(kind for kind in stages if kind.kind in last))]
            inputs = [*results, self.options.summarize.categories, self.options.metacluster.costs_file]
            summarize = self.options.summarize
            hidden = any(getattr(summarize, name) for name in (*PATTERN_OPTIONS, "categories", "keep_page", "goal"))
            if (
                last["version"] == timeclust.__version__
                and last["options"] | {"report": None} == self._requested() | {"report": None}
                and all(os.stat(path).st_mtime_ns <= report.stat().st_mtime_ns for path in inputs if path)
                # The report hides these options, so only the summary can vouch for them.
                and (not hidden or load_as(Summary, self._file(Summary)).options == as_stored(summarize))
            ):
                return last
        return None

    def _is_current(self, last: dict[str, Any]) -> bool:
        """Whether the reports are also as today's options, names and titles would make them."""
        with suppress(OSError):
            written_at = (self.path / "report.json").stat().st_mtime_ns
            return (
                last["options"] == self._requested()
                and last.get("names_digest") == names_digest(read_names(self.options.report.names))
                and last.get("titles_digest") == self._titles_digest
                and (not last.get("titles") or (self.path / KEPT_TITLES).exists())
                and all((self.path / name).stat().st_mtime_ns <= written_at for name in ("report.html", "report.txt"))
            )
        return False


def _digest_of_titles(path: PathLike | None) -> str | None:
    """A short hash of what a --titles file says, which changes also where its time does not."""
    return hashlib.sha256(repr(read_titles(path)).encode()).hexdigest()[:16] if path else None
