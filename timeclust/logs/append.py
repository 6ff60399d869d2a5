"""Adding what was read to what is stored, so that each view counts once."""

from collections import Counter
from dataclasses import replace

import numpy as np

from timeclust.logs.duplicates import NewRows, Repeats
from timeclust.logs.merge import find_repeats, merge, without_repeats
from timeclust.logs.problems import Problems
from timeclust.logs.reasons import MALFORMED_LINE, METHOD, REASONS, STATUS, VIEW, lines_by_reason
from timeclust.logs.resume import FileResult
from timeclust.logs.row_ranges import joined, size_of
from timeclust.runtime.messages import counted, storable
from timeclust.store.events import Events, Source
from timeclust.store.record import Bytes, Int64

# A log of fewer views than this, all of them repeats, may yet prove to be another server's that only starts alike.
FEWEST_SETTLED = 20


def take_in(
    stored: Events,
    sources: list[Source],
    results: list[FileResult],
    accepted: list[FileResult],
    problems: Problems,
    jobs: int,
) -> Events:
    """The stored events with the accepted results added. `sources` are all of them, as they now stand."""
    sources = sorted(sources, key=_age)
    place_of = {id(source): place for place, source in enumerate(sources)}
    accepted = sorted(accepted, key=lambda result: place_of[id(result.source)])
    parts = [stored] if stored.lines or not accepted else []
    pieces: list[NewRows] = []
    start = len(stored.views)
    for result, part in zip(accepted, (each.events for each in accepted if each.events), strict=True):
        piece = NewRows(place_of[id(result.source)], start, start + len(part.views), len(parts))
        sources[piece.log].held = joined([*sources[piece.log].held, piece.start, piece.stop])
        pieces.append(piece)
        parts.append(part)
        start = piece.stop
    replaced = _replaced(sources, results)
    events, repeats = find_repeats(merge(parts, jobs).replace(sources=sources), pieces, replaced)
    if not repeats:
        return events

    dropped = Counter(events.dropped)
    unsettled = set()
    for result, piece in zip(accepted, pieces, strict=True):
        if own := [each for each in repeats if each.piece == piece and len(each.rows)]:
            logs = sorted({each.of_log for each in own if each.of_log < len(sources)})
            mended = [sources[log] for log in logs if log in replaced and sources[log].stalled]
            dropped.subtract(_repeated_lines(result, own, parts, with_malformed=not mended))
            for source in mended:
                dropped["malformed"] -= source.malformed
                source.malformed = 0
                source.stalled = ""
            _announce(problems, result.path, own, [sources[log] for log in logs])
            n_repeats = sum(len(each.rows) for each in own)
            is_copy = not any(each.twin for each in own)
            if is_copy and n_repeats == size_of(sources[piece.log].held) < FEWEST_SETTLED and not replaced:
                unsettled.add(piece.log)
    sources = [replace(source, held=moved.held) for source, moved in zip(sources, events.sources, strict=True)]
    once = without_repeats(events.replace(sources=sources), parts, repeats)
    # In an outage, repeated errors have no view to go with.
    n_common_errors = len(events.errors) - len(once.errors)
    other_lines = (REASONS[STATUS], REASONS[METHOD])
    n_subtracted = sum(events.dropped[reason] - dropped[reason] for reason in other_lines)
    dropped[REASONS[STATUS]] -= min(dropped[REASONS[STATUS]], max(0, n_common_errors - n_subtracted))
    settled = [source for place, source in enumerate(once.sources) if place not in unsettled]
    return once.replace(sources=settled, dropped=dict(dropped))


def _age(source: Source) -> tuple[int, int, str]:
    """A key that sorts logs oldest first, so that the order of the arguments does not matter.

    Of two that start together the longer is first, so that it is the shorter that repeats.
    """
    return source.first_time, -source.last_time, source.fingerprint


def _replaced(sources: list[Source], results: list[FileResult]) -> set[int]:
    """The sources that no file carries on, though there is a file under their name."""
    names = {storable(result.path) for result in results}
    present = {id(result.source) for result in results}
    return {place for place, source in enumerate(sources) if source.name in names and id(source) not in present}


def _repeated_lines(
    result: FileResult, repeats: list[Repeats], parts: list[Events], *, with_malformed: bool
) -> dict[str, int]:
    """How many of a result's lines of each kind, other than views, were counted with the `parts` that it repeats."""
    piece = repeats[0].piece
    rows = np.concatenate([each.rows for each in repeats]) - piece.start
    lines = _lines_with(rows, result.reasons, with_malformed=with_malformed)
    if not any(each.twin for each in repeats):
        return lines
    # A proxy logs much that its back end never sees, such as the assets in its cache.
    first_original = min(each.originals.min() for each in repeats)
    first_part = np.searchsorted(np.cumsum([len(part.views) for part in parts]), first_original, side="right")
    earlier = parts[first_part : piece.part]
    return {reason: min(count, sum(part.dropped.get(reason, 0) for part in earlier)) for reason, count in lines.items()}


def _lines_with(views: Int64, reasons: Bytes, *, with_malformed: bool) -> dict[str, int]:
    """How many lines of each other kind go with these views. Each goes with the view before it, or else the first."""
    is_view = reasons == VIEW
    chosen = np.zeros(np.count_nonzero(is_view), bool)
    chosen[views] = True
    counts = lines_by_reason(reasons[chosen[np.maximum(np.cumsum(is_view, dtype=np.int32) - 1, 0)]])
    counts[MALFORMED_LINE] *= with_malformed
    return {reason: count for reason, count in zip(REASONS, counts.tolist(), strict=False) if count}


def _announce(problems: Problems, path: str, repeats: list[Repeats], originals: list[Source]) -> None:
    name = originals[0].name if len(originals) == 1 and originals[0].name != path else ""
    if name and originals[0].twins:
        # Without a count, so that a run which finds the same again has nothing new to say.
        first, second = sorted((path, name))
        minutes = round(abs(repeats[0].skews[0]) / 60)
        apart = f", by clocks that are {counted(minutes, 'minute')} apart" if minutes else ""
        problems.notice(f"{first} and {second} log the same requests{apart}; each is counted once.", path, name)
        return
    n_views = sum(len(each.rows) for each in repeats)
    where = f"of {name}" if name else "that were read before"
    problems.notice(f"{path} repeats {counted(n_views, 'view')} {where}; each is counted once.", path, name)
