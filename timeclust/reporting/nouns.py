"""The words that differ between a report on a log and a report on a table of sequences."""

from typing import NamedTuple


class Nouns(NamedTuple):
    """A sentence or template takes its words from `findings.nouns`, and need not know which report it is in."""

    member: str  # What groups are made of.
    window: str
    returner: str  # A member who is in two windows.
    steps: str  # What a flow's share is of.
    was_present: str
    all_move: str
    stay: str  # To be in the same state next time.
    source: str
    movements: dict[str, str]  # What each kind of movement means.


_WINDOWS = {"1h": "hour", "1d": "day", "1w": "week", "1mo": "month"}
_OF_LOGS = Nouns(
    member="user",
    window="window",
    returner="returning user",
    steps="returns",
    was_present="came",
    all_move="the audience moves",
    stay="Return to it",
    source="logs held",
    movements={
        "stable": "came early and late in the log, mostly in one state",
        "switching": "came early and late, in different states",
        "arriving": "came late, but not in the first third",
        "leaving": "came early, but not in the last third",
        "passing": "came in one window, or only in the middle third",
    },
)
OF_SEQUENCES = Nouns(
    member="sequence",
    window="period",
    returner="sequence",
    steps="steps",
    was_present="has a state",
    all_move="sequences move",
    stay="Stay in it",
    source="table",
    movements={
        "stable": "present early and late, mostly in one state",
        "switching": "present early and late, in different states",
        "arriving": "present late, but not in the first third",
        "leaving": "present early, but not in the last third",
        "passing": "present in one period at most, or only mid-way",
    },
)


def of_logs(window_length: str) -> Nouns:
    """The words for a log whose windows have this length, such as 1d."""
    return _OF_LOGS._replace(window=_WINDOWS.get(window_length, "window"))
