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
from timeclust.logs.stream import BLOCK_SIZE, NotText, Unreadable, is_pipe, is_url, open_log
from timeclust.logs.tally import Tally
from timeclust.runtime import settings
from timeclust.runtime.files import PathLike
from timeclust.runtime.messages import log, progress
from timeclust.runtime.workers import spread
from timeclust.store.events import Events, Source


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
    plan = _plan(inputs, Group("", [], [], options, appending, jobs, block_size), stored, scheduler)
    with progress("parse", _total_size(plan), "B") as advance:
        groups = [replace(group, advance=None if scheduler else advance) for group in plan.groups]
        results = list(spread(read_group, groups, min(jobs, len(groups)) or 1, scheduler))
    readings = plan.settled + [reading for _, readings in results for reading in readings]
    review = Review(inputs, options, stored, appending)
    accepted = sorted(review.accept(readings), key=lambda reading: _age(reading[0]))
    parts = [events for _, events in accepted]

    read_again = {group.fingerprint for group in plan.groups}
    sources = [source for source in (stored.sources if stored else []) if source.fingerprint not in read_again]
    sources += [source for group_sources, _ in results for source in group_sources if source not in review.skipped]
    sources.sort(key=_age)
    unchanged = stored and (sources, review.unreadable) == (stored.sources, stored.unreadable)
    if stored and unchanged and not parts and stored.options == options.stored():
        return stored

    events = merge(([stored] if stored else []) + parts or [Tally(options).events()])
    if options.retain:
        start = retention_start(events, settings.seconds("retain", options.retain))
        events = expire(events, start)
        present = {reading.source.fingerprint for reading in readings if reading.source}
        sources = [source for source in sources if source.last_time >= start or source.fingerprint in present]
    notices = coverage_notices(events)
    for notice in notices:
        log.warning("%s", notice)
    return events.replace(
        options=options.stored(), sources=sources, unreadable=review.unreadable, notices=review.notices + notices
    )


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
                    # Workers have their own working folders.
                    groups[fingerprint].paths.append(os.path.abspath(path) if scheduler and not is_url(path) else path)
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
