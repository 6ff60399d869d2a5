"""Adding what was read to what is stored, so that each view counts once."""

from collections import Counter
from dataclasses import replace

import numpy as np

from timeclust.logs.copies import Piece, find_repeats
from timeclust.logs.held import joined, size_of
from timeclust.logs.merge import merge, without_repeats
from timeclust.logs.reasons import MALFORMED_LINE, REASONS, VIEW, lines_by_reason
from timeclust.logs.review import Review
from timeclust.logs.sources import Reading
from timeclust.runtime.messages import counted, storable
from timeclust.store.events import Events, Source
from timeclust.store.record import Bytes, Int64

# A log of fewer views than this, all of them repeats, may yet prove to be another server's that only starts alike.
FEWEST_SETTLED = 20


def take_in(
    stored: Events, sources: list[Source], readings: list[Reading], accepted: list[Reading], review: Review
) -> Events:
    """The stored events with the accepted readings added. `sources` are all of them, as they now stand."""
    sources = sorted(sources, key=_age)
    place_of = {id(source): place for place, source in enumerate(sources)}
    accepted = sorted(accepted, key=lambda reading: place_of[id(reading.source)])
    parts, pieces, start = [reading.events for reading in accepted if reading.events], [], len(stored.views)
    for reading, part in zip(accepted, parts, strict=True):
        pieces.append(piece := Piece(place_of[id(reading.source)], start, start + len(part.views)))
        sources[piece.log].held, start = joined([*sources[piece.log].held, piece.start, piece.stop]), piece.stop
    events = merge([stored, *parts] if stored.lines or not parts else parts).replace(sources=sources)
    replaced = _replaced(sources, readings)
    events, repeats = find_repeats(events, [piece for piece in pieces if piece.start < piece.stop], replaced)
    if not repeats:
        return events

    dropped, unsettled = Counter(events.dropped), set()
    for reading, piece in zip(accepted, pieces, strict=True):
        if own := [each for each in repeats if each.piece == piece]:
            rows = np.concatenate([each.rows for each in own]) - piece.start
            originals = [sources[each.of_log] for each in own if each.of_log < len(sources)]
            mended = [sources[each.of_log] for each in own if each.of_log in replaced and sources[each.of_log].stalled]
            dropped.subtract(_lines_with(rows, reading.reasons, with_malformed=not mended))
            for source in mended:
                dropped["malformed"] -= source.malformed
                source.malformed, source.stalled = 0, ""
            _announce(review, reading.path, len(rows), originals)
            if len(rows) == size_of(sources[piece.log].held) < FEWEST_SETTLED and not replaced:
                unsettled.add(piece.log)
    settled = [replace(source, held=moved.held) for source, moved in zip(sources, events.sources, strict=True)]
    events = events.replace(
        sources=[source for place, source in enumerate(settled) if place not in unsettled], dropped=dict(dropped)
    )
    return without_repeats(events, [stored, *parts], np.sort(np.concatenate([each.rows for each in repeats])))


def _age(source: Source) -> tuple[int, int, str]:
    """A key that sorts logs oldest first, so that the order of the arguments does not matter.

    Of two that start together the longer is first, so that it is the shorter that repeats.
    """
    return source.first_time, -source.last_time, source.fingerprint


def _replaced(sources: list[Source], readings: list[Reading]) -> set[int]:
    """The sources that no file carries on, though there is a file under their name."""
    names, present = {storable(reading.path) for reading in readings}, {id(reading.source) for reading in readings}
    return {place for place, source in enumerate(sources) if source.name in names and id(source) not in present}


def _lines_with(views: Int64, reasons: Bytes, *, with_malformed: bool) -> dict[str, int]:
    """How many lines of each other kind go with these views. Each goes with the view before it, or else the first."""
    is_view = reasons == VIEW
    chosen = np.zeros(np.count_nonzero(is_view), bool)
    chosen[views] = True
    counts = lines_by_reason(reasons[chosen[np.maximum(np.cumsum(is_view, dtype=np.int32) - 1, 0)]])
    counts[MALFORMED_LINE] *= with_malformed
    return {reason: count for reason, count in zip(REASONS, counts.tolist(), strict=False) if count}


def _announce(review: Review, path: str, n_views: int, originals: list[Source]) -> None:
    name = originals[0].name if len(originals) == 1 and originals[0].name != path else ""
    where = f"of {name}" if name else "that were read before"
    review.notice(f"{path} repeats {counted(n_views, 'view')} {where}; each is counted once.", path, name)
