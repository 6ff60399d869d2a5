"""The `parse` stage: plan what to read, read it in parallel, and merge it with what is stored."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import timeclust
from timeclust.errors import OptionError, flag
from timeclust.logs.formats.detect import candidates
from timeclust.logs.inputs import Input, find_inputs
from timeclust.logs.intake import take_in
from timeclust.logs.logins import in_pages
from timeclust.logs.notices import coverage_notices
from timeclust.logs.options import ParseOptions
from timeclust.logs.retention import expire, retention_start
from timeclust.logs.review import Review
from timeclust.logs.sources import Group, Reading, can_resume, read_group
from timeclust.logs.stream import BLOCK_SIZE, NotText, Unreadable, is_pipe, open_log
from timeclust.logs.tally import Tally
from timeclust.runtime import settings
from timeclust.runtime.files import PathLike
from timeclust.runtime.messages import log, progress, storable
from timeclust.runtime.workers import spread
from timeclust.store.events import Events, Source

# One thread tallies a file's blocks in order, and more scanners than this would only wait for it.
SCANNERS_A_FILE = 4


@dataclass
class _Plan:
    groups: list[Group] = field(default_factory=list)
    settled: list[Reading] = field(default_factory=list)  # Files that need no reading, or cannot be read.


def parse(
    logs: Iterable[PathLike],
    options: ParseOptions,
    *,
    stored: Events | None = None,
    appending: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    block_size: int = BLOCK_SIZE,
) -> Events:
    """Read `logs`. When appending, add what is new to `stored`, and return `stored` itself if nothing is."""
    candidates(options.log_format, options.user_by)
    if stored is not None:
        _require_same_options(stored, options)
    inputs, known = find_inputs(logs), [replace(source) for source in (stored.sources if stored else [])]
    template = Group(
        "",
        [],
        [],
        options,
        _formats(options, stored),
        appending,
        min(jobs, SCANNERS_A_FILE),
        block_size,
        os.getcwd() if scheduler else "",
    )
    sources, readings = _read(_plan(inputs, template, known, scheduler), known, jobs, scheduler)
    review = Review(inputs, options, stored, appending)
    accepted = review.accept(readings)
    sources = [source for source in sources if source not in review.skipped]
    events = take_in(stored or Tally(options).events(), sources, readings, accepted, review)
    events = events.replace(options=options.stored(), unreadable=review.unreadable, made_by=timeclust.__version__)
    review.report_stalled(readings)
    if stored and _state(events) == _state(stored) and set(review.notices) <= set(stored.notices):
        return stored
    if options.retain:
        present = {reading.source.fingerprint for reading in readings if reading.source}
        events = expire(events, retention_start(events, settings.age("retain", options.retain)), present)
    notices = coverage_notices(events)
    for notice in notices:
        log.warning("%s", notice)
    return events.replace(notices=[*dict.fromkeys(review.notices), *notices], logins_in_pages=in_pages(events, options))


def _formats(options: ParseOptions, stored: Events | None) -> list[str]:
    """After a change of --log-format, lines that were written before it may still be unread."""
    earlier = [stored.options["log_format"], *(source.stalled for source in stored.sources)] if stored else []
    return list(dict.fromkeys(filter(None, [options.log_format, *earlier])))


def _state(events: Events) -> object:
    return events.lines, events.sources, events.unreadable, events.options


def _read(plan: _Plan, known: list[Source], jobs: int, scheduler: str | None) -> tuple[list[Source], list[Reading]]:
    """Every source as it now stands, and what came of each file."""
    read_again = {group.fingerprint for group in plan.groups if group.fingerprint}
    sources, readings = [source for source in known if source.fingerprint not in read_again], list(plan.settled)
    with progress("parse", _total_size(plan), "B") as advance:
        groups = [replace(group, advance=None if scheduler else advance) for group in plan.groups]
        for outcome in spread(read_group, groups, min(jobs, len(groups)) or 1, scheduler):
            sources += outcome.sources
            readings += outcome.readings
    # A group hands back copies of its sources, and an archive that was not opened can be of the same log.
    for reading in plan.settled:
        if reading.source and reading.source.fingerprint in read_again:
            reading.source = next((each for each in sources if reading.seal in each.seals), reading.source)
    return sources, readings


def _require_same_options(stored: Events, options: ParseOptions) -> None:
    for name, value in options.stored().items():
        if name not in ("retain", "log_format") and stored.options[name] != value:
            raise OptionError(
                f"{flag(name)} is {value or 'not given'}, but the stored events were parsed with "
                f"{stored.options[name] or 'none'}; give the same, or start afresh"
            )


def _plan(inputs: list[Input], template: Group, known: list[Source], scheduler: str | None) -> _Plan:
    """Group the files by their first line, and set aside the archives that have been read before."""
    plan, groups = _Plan(), dict[str, Group]()
    sealed = {seal: source for source in known if can_resume(source, template.options) for seal in source.seals}
    for path in (each.path for each in inputs):
        reading = Reading(path)
        try:
            if is_pipe(path):
                _require_readable_once(path, template.appending, scheduler)
                groups[path] = replace(template, paths=[path])
                continue
            with open_log(path, template.options.key) as stream:
                reading.seal = stream.seal()
                reading.source = sealed.get(reading.seal)
                if reading.source is None and (fingerprint := stream.identify()):
                    if fingerprint not in groups:
                        same = [source for source in known if source.fingerprint == fingerprint]
                        groups[fingerprint] = replace(template, fingerprint=fingerprint, paths=[], known=same)
                    groups[fingerprint].paths.append(path)
                    continue
            if reading.source:
                # Rotation renumbers an archive without changing it.
                reading.source.name = storable(path)
        except (NotText, Unreadable, OSError) as error:
            reading.error = error
        plan.settled.append(reading)
    plan.groups = list(groups.values())
    return plan


def _require_readable_once(path: str, appending: bool, scheduler: str | None) -> None:
    if appending or scheduler:
        needs = "appending" if appending else "--scheduler"
        raise OptionError(f"{needs} needs files that can be read again, not stdin or a pipe")
    if path == "-" and sys.stdin.isatty():
        raise OptionError("no input: name a log, or pipe one in")


def _total_size(plan: _Plan) -> int | None:
    with suppress(OSError):
        return sum(os.path.getsize(path) for group in plan.groups for path in group.paths) or None
    return None
