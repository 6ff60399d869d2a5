"""Several events files as the input of one summary."""

import itertools
from collections.abc import Sequence

from timeclust.errors import DataError, flag
from timeclust.logs.merge import merge_once
from timeclust.logs.problems import coverage_notices
from timeclust.runtime.messages import counted, log
from timeclust.store.events import Events, Source


def combine(parts: Sequence[Events], names: Sequence[str]) -> Events:
    """Several events files as one, provided that they mean the same by a user and share no log."""
    for (left, left_name), (right, right_name) in itertools.combinations(zip(parts, names, strict=True), 2):
        for option in ("user_by", "keep_query", "pseudonymize", "sample"):
            if left.options[option] != right.options[option]:
                raise DataError(f"{left_name} and {right_name} were parsed with different {flag(option)}")
        by_fingerprint = {source.fingerprint: source for source in left.sources if source.fingerprint}
        for source in right.sources:
            if source.fingerprint in by_fingerprint and _overlap(source, by_fingerprint[source.fingerprint]):
                raise DataError(f"{left_name} and {right_name} hold the same lines, from {source.name}; give only one")
    if len(parts) == 1:
        return parts[0]
    events, n_repeats = merge_once(
        sorted(parts, key=lambda part: [(source.first_time, source.fingerprint) for source in part.sources])
    )
    outdated = {notice for part in parts for notice in coverage_notices(part)}
    notices = [notice for notice in events.notices if notice not in outdated] + coverage_notices(events)
    if n_repeats:
        notices.append(f"The events files have {counted(n_repeats, 'view')} in common; each is counted once.")
        log.warning("%s", notices[-1])
    return events.replace(notices=notices)


def _overlap(left: Source, right: Source) -> bool:
    """Whether two logs with one first line agree as far as both were read."""
    if left.offset == right.offset:
        return left.offset > 0 and left.end_mark == right.end_mark
    return min(left.offset, right.offset) > 0 and all(a == b for a, b in zip(left.marks, right.marks, strict=False))
