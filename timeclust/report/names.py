"""Names for clusters, states and metaclusters: made from what they read and when, or given by the operator."""

import hashlib
import itertools
import posixpath
import re

import numpy as np

from timeclust.errors import DataError
from timeclust.report.findings import PageMark
from timeclust.runtime.files import PathLike, written_lines
from timeclust.store.clusters import ABSENT
from timeclust.store.record import Floats

LONGEST_NAME = 60
# A time is a group's own when it has this much more of their views than of everyone's.
LEAST_EXCESS = 0.15
# A page marks a group clearly when its share of members is this much above its share of everyone.
CLEAR_EXCESS = 0.1
_PLURALS = {"night": "nights", "morning": "mornings", "afternoon": "afternoons", "evening": "evenings"}
_PLURALS |= {"weekday": "weekdays", "weekend": "weekends"}
_GIVEN = re.compile(
    r'"?(?:(cluster|state|metacluster)["\s,;]*)?(\d{1,8})"?[\s,;:=.]+"?(.*?[^\s,;"])[\s,;"]*', re.IGNORECASE
)

GivenNames = dict[tuple[str, int], str]


def read_names(path: PathLike | None) -> GivenNames:
    names = {}
    for place, line in written_lines(path) if path else []:
        if not (found := _GIVEN.fullmatch(line)):
            raise DataError(
                f"{place}: expected an id and a name, such as `2 Apollo fans` or `state 1 News`; got {line!r}"
            )
        names[(found[1] or "cluster").lower(), int(found[2])] = found[3]
    return names


def names_digest(given: GivenNames) -> str | None:
    return hashlib.sha256(repr(sorted(given.items())).encode()).hexdigest()[:16] if given else None


def shortened(text: str, longest: int = LONGEST_NAME) -> str:
    return text if len(text) <= longest else f"{text[: longest // 2 - 2]}...{text[-(longest - longest // 2 - 1) :]}"


def topic(marks: list[PageMark]) -> str:
    """The folder that the most telling pages share, or else the most telling page."""
    if not marks:
        return "no particular pages"
    leading = [mark.page for mark in marks[:3] if _excess(mark) >= _excess(marks[0]) / 2]
    for pages in (leading, leading[:2]):
        folder = posixpath.commonpath(["/" + page.rpartition("/")[0] + "/" for page in pages])
        if len(pages) > 1 and folder != "/":
            return shortened(folder if pages[0].startswith("/") else folder[1:])
    return {"/": "the home page", "/*": "rare pages"}.get(leading[0], shortened(leading[0]))


def cluster_name(marks: list[PageMark], when: str) -> str:
    """Pages lead the name only where they mark the cluster clearly."""
    if not marks:
        return f"all pages, {when}" if when else topic(marks)
    pages = topic(marks)
    elsewhere = [mark for mark in marks if _section(mark.page) != _section(marks[0].page)]
    if elsewhere and elsewhere[0].share >= 0.5 and _excess(elsewhere[0]) >= _excess(marks[0]) / 2:
        pages = " and ".join(
            topic([m for m in marks if _section(m.page) == _section(first.page)]) for first in (marks[0], elsewhere[0])
        )
    if not when:
        return pages
    return f"{pages}, {when}" if _excess(marks[0]) >= CLEAR_EXCESS else f"{when}, leaning to {pages}"


def _section(page: str) -> list[str]:
    return page.split("/")[:2]


def _excess(mark: PageMark) -> float:
    return mark.share * (1 - 1 / mark.lift)


def distinct_topics(marks: list[list[PageMark]]) -> list[str]:
    """Groups that would share a topic are told apart by their most telling page."""
    topics = [topic(each) for each in marks]
    return [topic(each[:1]) if topics.count(name) > 1 else name for name, each in zip(topics, marks, strict=True)]


def usual_time(shares: Floats, overall: Floats, frames: list[str]) -> str:
    """When a group comes more than others do, or nothing."""
    excess = shares - overall
    if np.maximum(excess, 0).sum() < LEAST_EXCESS:
        return ""
    own = (excess >= excess.max() / 2) | ((excess > 0) & (shares >= 0.4))
    runs = [
        [frame for frame, _ in run]
        for is_own, run in itertools.groupby(zip(frames, own, strict=True), lambda pair: pair[1])
        if is_own
    ]
    if own.sum() <= 2:
        return " and ".join(_PLURALS.get(frame, frame) for run in runs for frame in run)
    spans = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    return " and ".join(spans) if len(spans) <= 2 else f"often {frames[int(excess.argmax())]}"


def path_name(
    representative: list[int], shares: dict[int, float], state_names: dict[int, str], windows: list[str]
) -> str:
    """The representative's main states in order, if members are mostly in them, and when it runs."""
    active = [window for window, state in enumerate(representative) if state != ABSENT]
    states = [representative[window] for window in active]
    main = [state for state in states if 5 * states.count(state) >= len(states)] or states
    steps = [state for state, _ in itertools.groupby(main)]
    typical = sum(shares[state] for state in set(main)) >= 0.6
    if not typical:
        commonest = max(shares, key=lambda state: shares[state])
        name = "various pages" if len(active) <= 2 else f"various pages, most often {state_names[commonest]}"
    elif len(steps) <= 2:
        name = " then ".join(state_names[state] for state in steps)
    else:
        name = "between " + " and ".join(state_names[state] for state in list(dict.fromkeys(steps))[:3])
    first, last, third = active[0], active[-1], len(windows) / 3
    if len(active) <= 2 and not typical:
        return f"{name}, around {' and '.join(windows[window] for window in active)}"
    if first < third and last >= len(windows) - third - 1:
        return name
    return f"{name}, {windows[first]}" + (f" to {windows[last]}" if last > first else "")
