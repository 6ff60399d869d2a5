"""One step of `run`: bring a folder of results up to date with its logs."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import timeclust
from timeclust.advice.advise import advise
from timeclust.errors import DataError, TooLittleData
from timeclust.logs.parse import parse
from timeclust.logs.room import PARSE, RUN, Size, require_room
from timeclust.logs.stream import is_pipe
from timeclust.model.cluster import cluster
from timeclust.people.options import PATTERN_OPTIONS
from timeclust.report import prose
from timeclust.report.gather import Records, gather, shown_options
from timeclust.report.names import names_digest, read_names
from timeclust.report.render import render
from timeclust.runtime.files import remove_drafts, replacing
from timeclust.runtime.messages import log
from timeclust.runtime.settings import as_stored
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events, Source
from timeclust.store.npz import COMMAND_OF, Damaged, Stored, load_as, save
from timeclust.store.summary import Summary
from timeclust.summary.summarize import summarize
from timeclust.trajectories.metacluster import metacluster
from timeclust.unattended.options import RunOptions
from timeclust.unattended.set_aside import SetAside

S = TypeVar("S", bound=Stored)


class Folder:
    """Results are written in pipeline order and report.json last, so a newer file shows an unfinished step."""

    def __init__(self, path: Path, options: RunOptions, *, fresh: bool, jobs: int, scheduler: str | None) -> None:
        self.path, self.options, self.fresh, self.jobs, self.scheduler = path, options, fresh, jobs, scheduler
        self.held: dict[type[Any], Any] = {}  # What a service keeps in memory between steps.
        self.skipped: list[str] = []
        self.set_aside = SetAside(path, options.parse)

    def refresh(self, logs: Sequence[str]) -> str:
        """Take in what is new, and say in a line what came of it."""
        read_names(self.options.report.names)
        remove_drafts(self.path)
        stored = self._stored(Events)
        once = self.fresh and any(map(is_pipe, logs))
        options, jobs, scheduler = self.options.parse, self.jobs, self.scheduler
        # A folder that has outgrown its memory still takes its lines in, before rotation loses them.
        cost = PARSE if stored or options.retain else RUN
        events = parse(logs, options, stored=stored, appending=not once, jobs=jobs, scheduler=scheduler, cost=cost)
        if events is stored and self._is_current():
            return f"nothing new; {self.path / 'report.html'} is up to date"
        if self.fresh:
            self._start_over(events)
        if events is not stored:
            self.set_aside.keep_up_with(events)
            self._keep(events)
        del stored
        require_room(RUN, Size(len(events.views), len(events.evidence)), options.sample, is_stored=True)
        summary = summarize(events, self.options.summarize, self._earlier_window())
        return self._report(self._analyse(events, self._keep(summary)))

    def sources(self) -> list[Source]:
        """The logs that the folder has read so far."""
        events = self._stored(Events)
        return events.sources if events else []

    def _start_over(self, events: Events) -> None:
        if self._file(Events).exists():
            if not any(source.first_time for source in events.sources):
                raise DataError(f"--fresh found no log with a request in it, so {self.path} is left as it was")
            if old := self._readable_events():
                self.set_aside.add(old, events)
        # A later run must not carry on from the old groups, even if this one is killed.
        for kind in (Advice, Metaclusters, Clusters):
            self._file(kind).unlink(missing_ok=True)
            self._resting(kind).unlink(missing_ok=True)
        self.fresh = False

    def _readable_events(self) -> Events | None:
        """Damaged events have nothing to save, but a later release's do."""
        try:
            return load_as(Events, self._file(Events))
        except Damaged:
            return None

    def _earlier_window(self) -> str | None:
        clusters = self._stored(Clusters)
        return clusters.summary.window_length if clusters and clusters.summary.options["window"] == "auto" else None

    def _analyse(self, events: Events, summary: Summary) -> Records:
        options, jobs, self.skipped = self.options, self.jobs, []
        clusters = self._stage(
            Clusters, summary, lambda: cluster(summary, options.cluster, self._stored(Clusters), jobs)
        )
        metaclusters = self._stage(
            Metaclusters,
            clusters,
            lambda: metacluster(self.held[Clusters], options.metacluster, self._stored(Metaclusters), jobs),
        )
        advice = self._stage(
            Advice, clusters, lambda: advise(events, metaclusters or self.held[Clusters], options.advise, jobs)
        )
        self._expire_resting(events)
        return Records(events, summary, clusters, metaclusters, advice)

    def _stage(self, kind: type[S], needs: Stored | None, make: Callable[[], S]) -> S | None:
        """A stage's result. If the data cannot support it, its old file goes, or rests if it holds ids."""
        try:
            if needs is not None:
                return self._keep(make())
        except TooLittleData as reason:
            self.skipped.append(f"Skipped {COMMAND_OF[kind]}: {reason}.")
        if kind is not Advice and self._file(kind).exists():
            self._file(kind).replace(self._resting(kind))
        self._file(kind).unlink(missing_ok=True)
        self.held.pop(kind, None)
        return None

    def _expire_resting(self, events: Events) -> None:
        """Under --retain, a resting file's users go when the last of their views has."""
        for kind in (Clusters, Metaclusters):
            if self.options.parse.retain and self._resting(kind).exists() and len(events.views):
                with suppress(DataError):
                    last_day = load_as(Summary, self._resting(kind)).period[-1]
                    if last_day >= str(datetime.fromtimestamp(int(events.views.time.min()), UTC).date()):
                        continue
                self._resting(kind).unlink()

    def _report(self, records: Records) -> str:
        findings = gather(records, self.options.report, [*self.skipped, *self.set_aside.notices()])
        findings.options = self._requested()
        for report_format, suffix in (("html", "html"), ("text", "txt"), ("json", "json")):
            content = render(findings, report_format)
            with replacing(self.path / f"report.{suffix}", private=self.options.report.names_users) as file:
                file.write(content)
        skipped = [line[0].lower() + line[1:-1] for line in self.skipped]
        return "; ".join([prose.title(findings), *skipped, f"see {self.path / 'report.html'}"])

    def _file(self, kind: type[Any]) -> Path:
        return self.path / f"{kind.kind}.npz"

    def _resting(self, kind: type[Any]) -> Path:
        """Where a skipped stage's last result waits, under a name that no `*.npz` takes for today's."""
        return self.path / f"{kind.kind}.npz.last"

    def _keep(self, record: S) -> S:
        save(record, self._file(type(record)))
        self._resting(type(record)).unlink(missing_ok=True)
        self.held[type(record)] = record
        return record

    def _stored(self, kind: type[S]) -> S | None:
        files = [file for file in (self._file(kind), self._resting(kind)) if file.exists()]
        if kind not in self.held and not self.fresh and files:
            try:
                self.held[kind] = load_as(kind, files[0])
            except DataError as error:
                if kind is Events:
                    remedy = "; restore it, or start over with --fresh" * isinstance(error, Damaged)
                    raise DataError(f"{error}{remedy}") from error
                log.warning("%s; making it afresh", error)
        return self.held.get(kind)

    def _requested(self) -> dict[str, dict[str, Any]]:
        """Every stage's options as the report shows them, whether or not the stage ran."""
        stages = {name: as_stored(each) for name, each in vars(self.options).items() if name != "parse"}
        return shown_options({"parse": self.options.parse.stored(), **stages}, self.options.report)

    def _is_current(self) -> bool:
        with suppress(OSError, ValueError, KeyError, TypeError, DataError):
            report = self.path / "report.json"
            last = json.loads(report.read_bytes())
            stages: list[type[Stored]] = [Clusters, Metaclusters, Advice]
            results = [self._file(kind) for kind in (Events, Summary, *(kind for kind in stages if kind.kind in last))]
            inputs = [*results, self.path / "report.html", self.path / "report.txt", self.options.summarize.categories]
            inputs.append(self.options.metacluster.costs_file)
            summarize = self.options.summarize
            hidden = any(getattr(summarize, name) for name in (*PATTERN_OPTIONS, "categories", "keep_page", "goal"))
            return (
                (last["version"], last["options"]) == (timeclust.__version__, self._requested())
                and last.get("names_digest") == names_digest(read_names(self.options.report.names))
                and all(os.stat(path).st_mtime_ns <= report.stat().st_mtime_ns for path in inputs if path)
                # The report hides these options, so only the summary can vouch for them.
                and (not hidden or load_as(Summary, self._file(Summary)).options == as_stored(summarize))
            )
        return False
