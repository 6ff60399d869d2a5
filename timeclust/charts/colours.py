"""Colours that people with any common colour blindness can tell apart (after Okabe and Ito, and Paul Tol)."""

from timeclust.reporting.findings import Findings
from timeclust.store.clusters import ABSENT

COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#6a55c8", "#f0e442", "#a3306b", "#999933", "#99ddcc", "#ffaabb"),
)
# Both show on a light page and on a dark one.
ABSENT_COLOUR = "#8090a030"
OTHER_COLOUR = "#70757d"
INK = "#1c2430"
MUTED = "#5a6472"
ACCENT = "#1f5f8b"
PALE = "#a9c1d3"
WEEKEND = "#eef0f3"


def state_colours(findings: Findings) -> dict[int, str]:
    """The largest states get a colour each, in order of id, and any others share one."""
    states = findings.states or []
    largest = sorted(state.id for state in sorted(states, key=lambda state: -state.size)[: len(COLOURS)])
    return (
        {ABSENT: ABSENT_COLOUR}
        | {state.id: OTHER_COLOUR for state in states}
        | dict(zip(largest, COLOURS, strict=False))
    )


def ink_on(colour: str) -> str:
    """Black or white, whichever has more contrast with this colour. That is always over 4.5 to 1, as WCAG asks."""
    channels = [byte / 255 for byte in bytes.fromhex(colour[1:7])]
    red, green, blue = (value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels)
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return "#000" if (luminance + 0.05) / 0.05 > 1.05 / (luminance + 0.05) else "#fff"
