"""Names for clusters, states and metaclusters: made from what they read and when, or given by the operator."""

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


def shortened(text: str, longest: int = LONGEST_NAME) -> str:
    return text if len(text) <= longest else f"{text[: longest // 2 - 2]}...{text[-(longest - longest // 2 - 1) :]}"


def topic(marks: list[PageMark]) -> str:
    """The folder that the most telling pages share, or else the most telling page."""
    if not marks:
        return "no particular pages"
    excess = [mark.share * (1 - 1 / mark.lift) for mark in marks]
    leading = [mark.page for mark, own in zip(marks[:3], excess, strict=False) if own >= excess[0] / 2]
    for pages in (leading, leading[:2]):
        folder = posixpath.commonpath(["/" + page.rpartition("/")[0] + "/" for page in pages])
        if len(pages) > 1 and folder != "/":
            return shortened(folder if pages[0].startswith("/") else folder[1:])
    return {"/": "the home page", "/*": "rare pages"}.get(leading[0], shortened(leading[0]))


def cluster_name(marks: list[PageMark], when: str) -> str:
    """Pages lead the name only where they mark the cluster clearly."""
    if not when:
        return topic(marks)
    if not marks:
        return f"all pages, {when}"
    clear = max(mark.share * (1 - 1 / mark.lift) for mark in marks) >= CLEAR_EXCESS
    return f"{topic(marks)}, {when}" if clear else f"{when}, leaning to {topic(marks)}"


def distinct_topics(marks: list[list[PageMark]]) -> list[str]:
    """Groups that would share a topic are told apart by their most telling page."""
    topics = [topic(each) for each in marks]
    return [topic(each[:1]) if topics.count(name) > 1 else name for name, each in zip(topics, marks, strict=True)]


def usual_time(shares: Floats, overall: Floats, frames: list[str]) -> str:
    """When a group comes more than others do, or nothing."""
    excess = shares - overall
    if np.maximum(excess, 0).sum() < LEAST_EXCESS:
        return ""
    own = excess >= excess.max() / 2
    runs = [
        [frame for frame, _ in run]
        for is_own, run in itertools.groupby(zip(frames, own, strict=True), lambda pair: pair[1])
        if is_own
    ]
    if own.sum() <= 2:
        return " and ".join(_PLURALS.get(frame, frame) for run in runs for frame in run)
    spans = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    return " and ".join(spans) if len(spans) <= 2 else f"often {frames[int(excess.argmax())]}"


def path_name(representative: list[int], state_names: dict[int, str], windows: list[str]) -> str:
    """A trajectory's main states in order, and when it runs if that is not throughout."""
    active = [window for window, state in enumerate(representative) if state != ABSENT]
    states = [representative[window] for window in active]
    main = [state for state in states if 5 * states.count(state) >= len(states)] or states
    steps = [state for state, _ in itertools.groupby(main)]
    if len(steps) <= 2:
        name = " then ".join(state_names[state] for state in steps)
    else:
        name = "between " + " and ".join(state_names[state] for state in list(dict.fromkeys(steps))[:3])
    first, last, third = active[0], active[-1], len(windows) / 3
    if first < third and last >= len(windows) - third - 1:
        return name
    return f"{name}, {windows[first]}" + (f" to {windows[last]}" if last > first else "")
