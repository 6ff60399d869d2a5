"""What every figure shares: one style, and bytes that depend on nothing but the data."""

import io
import logging
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from timeclust.report.palette import INK, MUTED
from timeclust.runtime.cache import private_cache

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # A "$" in a page's name is a dollar sign.
    "axes.edgecolor": "#c4c9d0",
    "axes.labelcolor": MUTED,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so every script has a font.
    "svg.hashsalt": "timeclust",
}
_NO_DATES: dict[str, Any] = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Any]:
    if folder := private_cache():
        # matplotlib keeps a font list there, and a service account has no home for it.
        os.environ.setdefault("MPLCONFIGDIR", str(folder))
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    defaults: dict[Any, Any] = {name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"}
    with matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width, height), layout="constrained")


def as_bytes(figure: Any, image_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=image_format, dpi=130, metadata=_NO_DATES.get(image_format))
    return buffer.getvalue()


def label_periods(axis: Any, names: Sequence[str], most: int) -> None:
    """Name a few of the periods that sit at 0, 1, 2... along the x axis, keeping the end ones inside it."""
    room = max(2, most * 12 // (max(map(len, names)) + 2))
    step = -(-len(names) // room)
    places = list(range(0, len(names), step))
    axis.set_xticks(places, [names[place] for place in places])
    if step > 1:
        for label in axis.get_xticklabels():
            label.set_horizontalalignment("left")
        if len(names) - places[-1] < step * 0.8:
            axis.set_xticks(places[:-1], [names[place] for place in places[:-1]])
    axis.set_xlim(-0.5, len(names) - 0.5)
