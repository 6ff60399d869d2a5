"""The `parse` stage: plan what to read, read it in parallel, and merge it with what is stored."""

import functools
import os
import sys
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import timeclust
from timeclust.errors import OptionError, flag
from timeclust.logs.append import take_in
from timeclust.logs.evidence import request_span
from timeclust.logs.formats.detect import Detector
from timeclust.logs.inputs import Input, find_inputs
from timeclust.logs.logins import in_pages
from timeclust.logs.memory_estimate import forecast, unread_bytes, upper_bounds
from timeclust.logs.options import TABLE_OPTIONS, ParseOptions
from timeclust.logs.overwrite_check import is_log
from timeclust.logs.problems import Problems, coverage_notices
from timeclust.logs.resume import TABLES, FileResult, Group, can_resume, read_group
from timeclust.logs.retention import EXPIRED, expire, retention_start, with_older
from timeclust.logs.rules.judges import Judges
from timeclust.logs.stream import BLOCK_SIZE, NotText, Unreadable, is_pipe, open_log
from timeclust.logs.tables.columns import holds_views
from timeclust.logs.views import Collector
from timeclust.runtime import option_values
from timeclust.runtime.files import PathLike
from timeclust.runtime.memory import PARSE, Cost, Size, fits, memory_allowed, require_room
from timeclust.runtime.messages import log, progress, storable
from timeclust.runtime.workers import spread
from timeclust.store.events import Events, Source

# One thread tallies a file's blocks in order, and more scanners than this would only wait for it.
SCANNERS_A_FILE = 4
# With this many logs for each thread, none is left idle for long at the end.
_LOGS_A_THREAD = 4
# Logs of fewer bytes than this are mostly work for Python, at which threads only hinder each other.
_SMALL_LOG = 1 << 18


@dataclass
class _Plan:
    groups: list[Group] = field(default_factory=list)
    settled: list[FileResult] = field(default_factory=list)  # Files that need no reading, or cannot be read.


def parse(
    logs: Iterable[PathLike | Any],
    options: ParseOptions,
    *,
    stored: Events | None = None,
    appending: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    block_size: int = BLOCK_SIZE,
    cost: Cost = PARSE,
) -> Events:
    """Read files and data frames. When appending, add what is new to `stored`, or return it as it is if nothing is.

    Logs are refused at once if the whole command, at this `cost`, would not fit in memory.
    """
    Detector([options.log_format], options.user_by).named_layouts()  # A bad format is refused before any work.
    if stored is not None:
        _require_same_options(stored, options)
        options = options.with_content_queries(stored.content_queries)
    inputs = find_inputs(logs)
    known = [replace(source) for source in (stored.sources if stored else [])]
    template = Group(
        fingerprint="",
        paths=[],
        known=[],
        options=options,
        judges=Judges(options),
        formats=_formats(options, stored),
        appending=appending,
        block_size=block_size,
        folder=os.getcwd() if scheduler else "",
        cost=cost,
        frames={each.path: each.frame for each in inputs if each.frame is not None},
    )
    plan = _plan(inputs, template, known, scheduler)
    _require_room(plan, stored, cost, options.sample)
    sources, results = _read(plan, known, jobs, scheduler)
    problems = Problems(inputs, options, stored, appending)
    accepted = problems.accept(results)
    sources = [source for source in sources if source not in problems.skipped]
    events = take_in(stored or Collector(options).events(), sources, results, accepted, problems, jobs)
    events = events.replace(options=options.stored(), unreadable=problems.unreadable, made_by=timeclust.__version__)
    problems.report_stalled(results)
    if stored and _state(events) == _state(stored) and set(problems.notices) <= set(stored.notices):
        return stored
    events = events.replace(appended=appending)
    present = {result.source.fingerprint for result in results if result.source}
    if stored and _keeps_more(options, stored):
        start, _ = request_span(stored)
        whole = _read_again(inputs, template, events.replace(notices=problems.notices), jobs, scheduler)
        events = with_older(expire(events, start, present), whole, start)
    if options.retain:
        events = expire(events, retention_start(events, option_values.age("retain", options.retain)), present)
    notices = coverage_notices(events)
    for notice in notices:
        log.warning("%s", notice)
    return events.replace(
        notices=[*dict.fromkeys(problems.notices), *notices], logins_in_pages=in_pages(events, options)
    )


def _keeps_more(options: ParseOptions, stored: Events) -> bool:
    """Whether --retain has dropped views, and is now longer or off."""
    before = stored.options["retain"]
    if not (before and stored.dropped.get(EXPIRED)):
        return False
    return not options.retain or option_values.age("retain", options.retain) > option_values.age("retain", before)


def _read_again(inputs: list[Input], template: Group, events: Events, jobs: int, scheduler: str | None) -> Events:
    """All that the logs hold, read from their start. `events` have just been brought up to date with them."""
    plan = _plan(inputs, template, [], scheduler)
    _require_room(plan, events, template.cost, template.options.sample)
    sources, results = _read(plan, [], jobs, scheduler)
    problems = Problems(inputs, template.options, events, template.appending)
    accepted = problems.accept(results)
    sources = [source for source in sources if source not in problems.skipped]
    return take_in(Collector(template.options).events(), sources, results, accepted, problems, jobs)


def _formats(options: ParseOptions, stored: Events | None) -> list[str]:
    """The formats to try: --log-format and any earlier one, since lines from before the change may be unread."""
    earlier = [stored.options["log_format"], *(source.stalled for source in stored.sources)] if stored else []
    return list(dict.fromkeys(filter(None, [options.log_format, *earlier])))


def _state(events: Events) -> object:
    return events.lines, events.sources, events.unreadable, events.options


def _read(plan: _Plan, known: list[Source], jobs: int, scheduler: str | None) -> tuple[list[Source], list[FileResult]]:
    """Every source as it now stands, and what came of each file."""
    read_again = {group.fingerprint for group in plan.groups if group.fingerprint}
    sources = [source for source in known if source.fingerprint not in read_again]
    results = list(plan.settled)
    sizes = [_size(group) for group in plan.groups]
    total = sum(sizes)
    if all(sizes) and total < _SMALL_LOG * len(sizes):
        jobs = 1
    with progress("parse", total if all(sizes) else None, "B") as advance:
        groups = [
            replace(group, jobs=_scanners(size, total, jobs), advance=None if scheduler else advance)
            for group, size in zip(plan.groups, sizes, strict=True)
        ]
        for outcome in spread(read_group, groups, min(jobs, len(groups)) or 1, scheduler):
            sources += outcome.sources
            results += outcome.results
    # A group hands back copies of its sources, and an archive that was not opened can be of the same log.
    for result in plan.settled:
        if result.source and result.source.fingerprint in read_again:
            result.source = next((each for each in sources if result.seal in each.seals), result.source)
    return sources, results


def _require_room(plan: _Plan, stored: Events | None, cost: Cost, sample: float | None) -> None:
    files = unread_bytes(plan.groups)
    old = Size(len(stored.views), len(stored.evidence)) if stored else Size(0, 0)

    def with_old(new: Size) -> Size:
        return Size(old.views + new.views, old.user_days + new.user_days)

    if files and not any(fits(cost, with_old(most), memory_allowed()) for most in upper_bounds(files)):
        require_room(cost, with_old(forecast(files)), sample, is_stored=bool(stored))


def _require_same_options(stored: Events, options: ParseOptions) -> None:
    has_tables = any(source.fingerprint == TABLES for source in stored.sources)
    free = ("retain", "log_format", *(() if has_tables else TABLE_OPTIONS))
    for name, value in options.stored().items():
        if name not in free and stored.options[name] != value:
            raise OptionError(
                f"{flag(name)} is {value or 'not given'}, but the stored events were parsed with "
                f"{stored.options[name] or 'none'}; give the same, or start afresh with `run --fresh`"
            )


def _plan(inputs: list[Input], template: Group, known: list[Source], scheduler: str | None) -> _Plan:
    """Group the files by their first line, and set aside the archives and tables that have been read before."""
    plan = _Plan()
    options = template.options
    pipes = dict[str, Group]()
    sealed = {seal: source for source in known if can_resume(source, options) for seal in source.seals}
    paths = defaultdict[str, list[str]](list)
    alike = defaultdict[str, list[Source]](list)
    for source in known:
        alike[source.fingerprint].append(source)
    has_log = functools.cache(lambda: any(is_log(each.path) for each in inputs))
    for each in inputs:
        result = FileResult(each.path)
        try:
            if each.frame is not None:
                paths[TABLES].append(each.path)
                continue
            if is_pipe(each.path):
                _require_readable_once(each.path, template.appending, scheduler)
                pipes[each.path] = replace(template, paths=[each.path])
                continue
            with open_log(each.path, options.key) as stream:
                is_table = holds_views(each.path, stream.start(), options)
                if is_table and not each.named and has_log():
                    # It may well have been exported from them.
                    raise NotText(f"{each.path} is a table among logs, which is read only if it is named")
                result.seal = stream.seal(is_table)
                result.source = sealed.get(result.seal)
                if result.source is None and (fingerprint := TABLES if is_table else stream.identify()):
                    paths[fingerprint].append(each.path)
                    continue
            if result.source:
                # Rotation renumbers an archive without changing it.
                result.source.name = storable(each.path)
        except (NotText, Unreadable, OSError) as error:
            result.error = error
        plan.settled.append(result)
    files = [replace(template, fingerprint=key, paths=own, known=alike[key]) for key, own in paths.items()]
    plan.groups = [*pipes.values(), *files]
    return plan


def _require_readable_once(path: str, appending: bool, scheduler: str | None) -> None:
    if appending or scheduler:
        needs = "appending" if appending else "--scheduler"
        raise OptionError(f"{needs} needs files that can be read again, not stdin or a pipe")
    if path == "-" and sys.stdin.isatty():
        raise OptionError("no input: name a log, or pipe one in")


def _size(group: Group) -> int:
    """In bytes, or 0 if that is not known, as for a pipe."""
    with suppress(OSError):
        return sum(map(os.path.getsize, group.paths))
    return 0


def _scanners(size: int, total: int, jobs: int) -> int:
    """The threads for a group of this size. One of many small logs is best left to a single thread, and its cache."""
    is_one_of_many = 0 < size * jobs * _LOGS_A_THREAD < total
    return 1 if is_one_of_many else min(jobs, SCANNERS_A_FILE)
