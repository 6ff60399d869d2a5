"""The `parse` stage: plan what to read, read it in parallel, and merge it with what is stored."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from timeclust.errors import OptionError, flag
from timeclust.logs.formats.detect import candidates
from timeclust.logs.inputs import Input, find_inputs
from timeclust.logs.merge import expire, merge, retention_start
from timeclust.logs.notices import coverage_notices
from timeclust.logs.options import ParseOptions
from timeclust.logs.review import Review
from timeclust.logs.sources import Group, Reading, read_group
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
    inputs = find_inputs(logs)
    template = Group(
        "", [], [], options, appending, min(jobs, SCANNERS_A_FILE), block_size, os.getcwd() if scheduler else ""
    )
    plan = _plan(inputs, template, stored, scheduler)
    sources, readings = _read(plan, stored, jobs, scheduler)
    review = Review(inputs, options, stored, appending)
    parts = [events for _, events in sorted(review.accept(readings), key=lambda part: _age(part[0]))]
    sources = sorted((source for source in sources if source not in review.skipped), key=_age)

    outcome = (sources, review.unreadable, options.stored())
    if stored and not parts and outcome == (stored.sources, stored.unreadable, stored.options):
        return stored
    events = merge([stored, *parts] if stored else parts or [Tally(options).events()])
    events = events.replace(options=options.stored(), sources=_renamed(sources, plan), unreadable=review.unreadable)
    if options.retain:
        events = _retained(events, settings.seconds("retain", options.retain), readings)
    notices = coverage_notices(events)
    for notice in notices:
        log.warning("%s", notice)
    return events.replace(notices=review.notices + notices)


def _read(plan: _Plan, stored: Events | None, jobs: int, scheduler: str | None) -> tuple[list[Source], list[Reading]]:
    """Every source as it now stands, and what came of each file."""
    read_again = {group.fingerprint for group in plan.groups}
    sources = [source for source in (stored.sources if stored else []) if source.fingerprint not in read_again]
    readings = list(plan.settled)
    with progress("parse", _total_size(plan), "B") as advance:
        groups = [replace(group, advance=None if scheduler else advance) for group in plan.groups]
        for group_sources, group_readings in spread(read_group, groups, min(jobs, len(groups)) or 1, scheduler):
            sources += group_sources
            readings += group_readings
    return sources, readings


def _renamed(sources: list[Source], plan: _Plan) -> list[Source]:
    """Archives that were not read again have still been renumbered."""
    names = {id(reading.source): storable(reading.path) for reading in plan.settled}
    return [replace(source, name=names.get(id(source), source.name)) for source in sources]


def _retained(events: Events, seconds: float, readings: list[Reading]) -> Events:
    """A source goes too once it has expired and its file is gone. Were it read again, nothing of it would count."""
    start, present = retention_start(events, seconds), {each.source.fingerprint for each in readings if each.source}
    sources = [source for source in events.sources if source.last_time >= start or source.fingerprint in present]
    return expire(events, start).replace(sources=sources)


def _age(source: Source) -> tuple[int, int, str]:
    """Logs are joined oldest first, so that the order of the arguments does not matter."""
    return source.first_time, source.last_time, source.fingerprint


def _require_same_options(stored: Events, options: ParseOptions) -> None:
    for name, value in options.stored().items():
        if name != "retain" and stored.options[name] != value:
            raise OptionError(
                f"{flag(name)} is {value or 'not given'}, but the stored events were parsed with "
                f"{stored.options[name] or 'none'}; give the same, or start afresh"
            )


def _plan(inputs: list[Input], template: Group, stored: Events | None, scheduler: str | None) -> _Plan:
    """Group the files by their first line, and set aside the archives that have been read before."""
    plan, groups = _Plan(), dict[str, Group]()
    known = stored.sources if stored else []
    sealed = {seal: source for source in known for seal in source.seals}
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
