"""What every figure shares: one style, and bytes that depend on nothing but the data."""

import io
import logging
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from wcwidth import wcswidth

from timeclust.charts.colours import ACCENT, INK, MUTED, ink_on
from timeclust.runtime.kernel_cache import private_cache
from timeclust.runtime.messages import printable, shortened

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
    "axes.formatter.useoffset": False,
    "figure.titlesize": 11,
    "pdf.fonttype": 42,  # Journals refuse Type 3 fonts.
    "svg.fonttype": "none",  # The browser draws the text, so every script has a font.
    "svg.hashsalt": "timeclust",
}
_NO_DATES: dict[str, Any] = {"svg": dict.fromkeys(("Date", "Creator", "Format", "Type")), "pdf": {"CreationDate": None}}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Any]:
    """A figure of this size in inches, in the package's style, whatever the user's own matplotlib settings."""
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
    """The figure as PNG, SVG or PDF, with no date in it."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=image_format, dpi=130, metadata=_NO_DATES.get(image_format))
    return buffer.getvalue()


def plain(text: str, longest: int = 44) -> str:
    """Text from a log or a table, fit to be a label. A wide character counts as two."""
    text = printable(text)
    return shortened(text, longest * len(text) // max(1, len(text), wcswidth(text)))


def add_legend(owner: Any, entries: Sequence[tuple[Any, str]], **placing: Any) -> None:
    """Give a figure or a panel a legend of these handles and labels."""
    # matplotlib would leave out an entry whose label starts with "_".
    legend = owner.legend([handle for handle, _ in entries], ["-"] * len(entries), **placing)
    for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
        text.set_text(label)


def swatch(colour: str, **style: Any) -> Any:
    """A legend's handle for an area of this colour."""
    from matplotlib.patches import Patch

    return Patch(facecolor=colour, **style)


def draw_bars(
    axis: Any, labels: Sequence[str], values: Sequence[float], notes: Sequence[str], colour: Any = ACCENT
) -> None:
    """Draw a bar for each label, from the top down. The notes give the values, so there is no scale."""
    axis.bar_label(axis.barh(range(len(labels)), values, 0.7, color=colour), notes, padding=3, fontsize=8)
    label_rows(axis, labels)
    axis.set(xticks=[], xlim=(0, 1.3 * (max(values) or 1)))
    axis.spines["bottom"].set_visible(False)


def label_rows(axis: Any, labels: Sequence[str]) -> None:
    """Name the rows at 0, 1, 2... from the top down."""
    axis.set_yticks(range(len(labels)), labels, color=INK)
    axis.set_ylim(len(labels) - 0.5, -0.5)
    axis.tick_params(axis="y", length=0)


def draw_shares(axis: Any, shares: Any, notes: Sequence[Sequence[str]] | None, about: str) -> None:
    """Draw a table of shares as colours on one scale, with a note in each cell."""
    from matplotlib.colors import to_hex

    top = float(shares.max()) or 1
    image = axis.imshow(100 * shares, aspect="auto", cmap="Blues", vmin=0, vmax=100 * top, interpolation="none")
    axis.figure.colorbar(image, ax=axis, label=about, aspect=30, pad=0.02)
    for y, row in enumerate(notes or []):
        for x, note in enumerate(row):
            ink = ink_on(to_hex(image.cmap(shares[y, x] / top)))
            axis.text(x, y, note, ha="center", va="center", fontsize=7.5, color=ink, in_layout=False)


def panels(figure: Any, n_rows: Sequence[int], **sharing: Any) -> Any:
    """Panels one above another, in which a row is equally high."""
    return figure.subplots(len(n_rows), squeeze=False, height_ratios=n_rows, **sharing)[:, 0]


def first_of(shown: int, whole: int) -> str:
    """An ending for a title that says how many are shown, or nothing if all are."""
    return f" ({shown:,} of {whole:,} are shown)" if whole > shown else ""


def label_periods(axis: Any, names: Sequence[str], most: int) -> None:
    """Name a few of the periods that sit at 0, 1, 2... along the x axis, keeping the end ones inside it."""
    names = [plain(name, 20) for name in names]
    n_names = max(2, most * 12 // (max(map(len, names)) + 2))
    step = math.ceil(len(names) / n_names)
    places = list(range(0, len(names), step))
    axis.set_xticks(places, [names[place] for place in places])
    if step > 1:
        for label in axis.get_xticklabels():
            label.set_horizontalalignment("left")
        if len(names) - places[-1] < step * 0.8:
            axis.set_xticks(places[:-1], [names[place] for place in places[:-1]])
    axis.set_xlim(-0.5, len(names) - 0.5)


def label_ends(axis: Any, names: Sequence[str], n_columns: int) -> None:
    """Name only the first and last period along the x axis, for a narrow panel."""
    axis.set_xticks([-0.5, n_columns - 0.5], [plain(name, 16) for name in (names[0], names[-1])], fontsize=8)
    for label, side in zip(axis.get_xticklabels(), ("left", "right"), strict=True):
        label.set_horizontalalignment(side)
