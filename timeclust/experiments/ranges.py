"""The first paper's Table IV: for each algorithm and α, the range of improvements over k, by dataset."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from tabulate import tabulate

from timeclust.experiments.drawing import as_bytes, new_figure, plain
from timeclust.experiments.scores import TITLES, Point, Score, by_point
from timeclust.report.palette import INK, MUTED


class Ranges(NamedTuple):
    title: str
    header: list[str]
    blocks: dict[str, list[list[str]]]  # Each algorithm's rows.
    notes: list[str]


def ranges_of(scores: Sequence[Score]) -> Ranges:
    points = by_point(scores)
    columns = list(dict.fromkeys((point.data, point.frame) for point in points))
    n_seeds = max(map(len, points.values()))
    header = ["Value of α"]
    for data, frame in columns:
        name = plain(data, 24) + f", {plain(frame)}" * (len({frame for _, frame in columns}) > 1)
        header += [name, "Lowest, by seed", "Highest, by seed", "Agreement"][: 4 if n_seeds > 1 else 1]
    blocks: dict[str, list[list[str]]] = {}
    for algorithm, alpha in dict.fromkeys((point.algorithm, point.alpha) for point in points):
        row = ["" if alpha is None else alpha if isinstance(alpha, str) else f"{alpha:.3g}"]
        for data, frame in columns:
            own = [each for point, each in points.items() if point == Point(algorithm, data, frame, point.k, alpha)]
            row += _cells([score for each in own for score in each])[: 4 if n_seeds > 1 else 1]
        blocks.setdefault(_heading(algorithm), []).append(row)
    ks = ", ".join(map(str, dict.fromkeys(point.k for point in points)))
    notes = [
        f"A range runs from the lowest improvement over k to the highest, each as the mean of {n_seeds} seeds.",
        "By seed is how far that end moves. Agreement is the mean adjusted Rand index between seeds.",
    ]
    return Ranges(f"Improvements of the objective function for k = {ks}", header, blocks, notes * (n_seeds > 1))


def _heading(algorithm: str) -> str:
    return (
        f"{TITLES[algorithm]} ({'Ept' if algorithm == 'binding' else 'E'})" if algorithm in TITLES else plain(algorithm)
    )


def _cells(scores: Sequence[Score]) -> list[str]:
    if not scores:
        return [""] * 4
    seeds = [
        [each.improvement for each in scores if each.seed == seed]
        for seed in dict.fromkeys(each.seed for each in scores)
    ]
    lows, highs = list(map(min, seeds)), list(map(max, seeds))
    agreements = [score.seed_agreement for score in scores if score.seed_agreement is not None]
    return [
        _span(fmean(lows), fmean(highs)),
        *(_span(min(ends), max(ends)) for ends in (lows, highs)),
        f"{fmean(agreements):.2f}" if agreements else "",
    ]


def _span(*ends: float) -> str:
    """A range such as "1.5% – 4%". As in the paper, a small improvement keeps its tenths."""
    return " – ".join(dict.fromkeys(f"{round(100 * end, 1 if abs(end) < 0.02 else 0) + 0:g}%" for end in ends))


def ranges_as_text(scores: Sequence[Score], text_format: str) -> bytes:
    title, header, blocks, notes = ranges_of(scores)
    rows = [["Algorithm", *header]]
    rows += [["" if place else heading, *row] for heading, block in blocks.items() for place, row in enumerate(block)]
    if text_format == "md":
        rows = [[re.sub(r"[\\|*_`<\[&$]", r"\\\g<0>", cell) for cell in row] for row in rows]
    table = tabulate(rows, "firstrow", "github" if text_format == "md" else "simple", disable_numparse=True)
    return ("\n\n".join(filter(None, [title, table, "\n".join(notes)])) + "\n").encode()


def draw_ranges(scores: Sequence[Score], image_format: str) -> bytes:
    title, header, blocks, notes = ranges_of(scores)
    n_lines = sum(len(block) + 2 for block in blocks.values())
    column = 0.3 + 0.075 * max(14, *map(len, header))
    with new_figure(max(6.5, column * len(header)), 0.6 + 0.25 * (n_lines + len(notes))) as figure:
        axis, y = figure.subplots(), 0
        axis.set(xlim=(-0.5, len(header) - 0.5), ylim=(n_lines + len(notes), -0.6))
        axis.set_axis_off()
        for heading, block in blocks.items():
            axis.text((len(header) - 1) / 2, y, heading, ha="center", va="center", weight="bold")
            for rule, width in ((-0.5, 1), (0.5, 0.4), (1.5, 0.4)):
                axis.axhline(y + rule, color=INK, linewidth=width)
            for place, row in enumerate([[header[0] if block[0][0] else "", *header[1:]], *block], 1):
                for x, cell in enumerate(row):
                    axis.text(x, y + place, cell, ha="center", va="center")
            y += len(block) + 2
        axis.axhline(y - 0.5, color=INK, linewidth=1)
        for place, note in enumerate(notes):
            axis.text(-0.5, y + 0.2 + 0.8 * place, note, va="center", fontsize=8, color=MUTED)
        figure.suptitle(title, wrap=True)
        return as_bytes(figure, image_format)
