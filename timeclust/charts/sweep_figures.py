"""The first paper's Figures 3, 4 and 9, which draw a sweep's scores; and its Table IV, of their ranges over k."""

import re
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from timeclust.charts.colours import COLOURS, INK, MUTED
from timeclust.charts.matplotlib_kit import add_legend, as_bytes, new_figure, plain, swatch
from timeclust.experiments.scores import TITLES, Point, Score, by_point

Points = dict[Point, list[Score]]
_SYMBOLS = {"data": "dataset", "frame": "timeframe", "k": "k", "alpha": "α"}
_MARKERS = "osD^v"


class _Across(NamedTuple):
    """What runs along the x axis."""

    name: str
    title: str
    ticks: dict[Any, str]


def draw_sweep(scores: Sequence[Score], image_format: str) -> bytes:
    """Draw objectives if the truth is known, and else improvements. Several seeds add their spread and agreement."""
    points = by_point(scores)
    across = _across(points)
    lines = {
        algorithm: _lines({point: runs for point, runs in points.items() if point.algorithm == algorithm}, across.name)
        for algorithm in dict.fromkeys(point.algorithm for point in points)
    }
    labels = list(dict.fromkeys(label for panel in lines.values() for label in panel if label))
    styles = {"": {"color": INK, "marker": "o"}} | {
        label: {"color": COLOURS[n % len(COLOURS)], "marker": _MARKERS[n // len(COLOURS) % len(_MARKERS)]}
        for n, label in enumerate(labels)
    }
    has_truth = all(score.truth_objective is not None for score in scores)
    measures = ["final_objective" if has_truth else "improvement"]
    height = 3.8
    if all(score.seed_agreement is not None for score in scores):
        measures.append("seed_agreement")
        height += 1.6
    with new_figure(max(6, 1 + 3.6 * len(lines)), height + 0.06 * len(labels)) as figure:
        axes = figure.subplots(
            len(measures), len(lines), sharex=True, squeeze=False, height_ratios=[2, 1][: len(measures)]
        )
        for row, measure in zip(axes, measures, strict=True):
            for axis, (algorithm, panel) in zip(row, lines.items(), strict=True):
                for label, line in panel.items():
                    _draw_line(axis, line, across, measure, styles[label])
                axis.set_ylabel(_measure_title(measure, algorithm))
            _set_scales(row, list(lines), measure)
        for column, algorithm in zip(axes.T, lines, strict=True):
            column[0].set_title(plain(TITLES.get(algorithm, algorithm)))
            tilt = {"rotation": 30, "ha": "right"} if sum(map(len, across.ticks.values())) > 30 else {}
            column[-1].set_xticks(range(len(across.ticks)), list(across.ticks.values()), **tilt)
            column[-1].set(xlabel=across.title, xlim=(-0.3, len(across.ticks) - 0.7))
        entries = [(axes[0, 0].plot([], markersize=4, **styles[label])[0], label) for label in labels]
        if has_truth:
            entries.append((_draw_truth(axes[0, 0], [], [], INK), "ground truth"))
        if (n_seeds := max(map(len, points.values()))) > 1:
            entries.append((swatch(INK, alpha=0.18), f"range of {n_seeds} seeds, about their mean"))
        if entries:
            n_columns = int(figure.get_figwidth() / (0.6 + 0.065 * max(len(label) for _, label in entries)))
            add_legend(figure, entries, loc="outside lower center", ncols=max(1, n_columns))
        return as_bytes(figure, image_format)


def _across(points: Points) -> _Across:
    """The x axis: the first of data, frame, k and α to vary. Datasets go by σ or k, if that tells them apart."""
    values = {name: list(dict.fromkeys(getattr(point, name) for point in points)) for name in _SYMBOLS}
    values["alpha"] = [alpha for alpha in values["alpha"] if alpha is not None]
    name = next((name for name in ("data", "frame", "k") if len(values[name]) > 1), "k")
    if name == "data":
        sigmas = {point.data: runs[0].sigma for point, runs in points.items() if runs[0].sigma is not None}
        if len(set(sigmas.values())) == len(values["data"]):
            return _Across(
                name,
                "standard deviation σ",
                {data: f"{sigmas[data]:g}" for data in sorted(sigmas, key=sigmas.__getitem__)},
            )
        if not len({(point.data, point.k) for point in points}) == len(values["data"]) == len(values["k"]):
            return _Across(name, "dataset", {data: plain(data, 24) for data in values["data"]})
    if name == "frame":
        if all(frame.startswith("parts:") for frame in values[name]):
            return _Across(name, "number of timeframes", {frame: plain(frame[6:]) for frame in values[name]})
        return _Across(name, "timeframe", {frame: plain(frame) for frame in values[name]})
    if len(values["k"]) == 1 < len(values["alpha"]) and all(point.alpha is not None for point in points):
        return _Across("alpha", "value of α", _in_order(values["alpha"]))
    return _Across("k", "number of clusters k", _in_order(values["k"]))


def _in_order(values: list[Any]) -> dict[Any, str]:
    return {value: _written(value) for value in sorted(values, key=lambda value: np.inf if value == "auto" else value)}


def _written(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else plain(str(value), 24)


def _lines(points: Points, across: str) -> dict[str, Points]:
    """Group one algorithm's points into lines, each labelled with just the settings that tell it from the others."""
    telling = [name for name in _SYMBOLS if name != across]
    for name in reversed(telling.copy()):
        others = [other for other in (across, *telling) if other != name]
        if len({tuple(getattr(point, other) for other in others) for point in points}) == len(points):
            telling.remove(name)
    lines: dict[str, Points] = {}
    for point, scores in points.items():
        label = ", ".join(f"{_SYMBOLS[name]} = {_written(getattr(point, name))}" for name in telling)
        lines.setdefault(label, {})[point] = scores
    return lines


def _draw_line(axis: Any, line: Points, across: _Across, measure: str, style: dict[str, str]) -> None:
    places = {list(across.ticks).index(getattr(point, across.name)): scores for point, scores in line.items()}
    x = sorted(places)
    unit = 100 if measure == "improvement" else 1
    values = [[unit * getattr(score, measure) for score in places[place]] for place in x]
    if max(map(len, values)) > 1:
        lows = list(map(min, values))
        highs = list(map(max, values))
        axis.fill_between(x, lows, highs, color=style["color"], alpha=0.18, linewidth=0)
        axis.vlines(x, lows, highs, color=style["color"], linewidth=0.8)
    axis.plot(x, list(map(np.mean, values)), markersize=4, **style)
    if measure == "final_objective":
        _draw_truth(
            axis, x, [np.mean([score.truth_objective or 0 for score in places[place]]) for place in x], style["color"]
        )


def _draw_truth(axis: Any, x: list[int], objectives: list[Any], colour: str) -> Any:
    return axis.plot(x, objectives, "o", color=colour, fillstyle="none", markersize=9)[0]


def _measure_title(measure: str, algorithm: str) -> str:
    symbol = "Ept" if algorithm == "binding" else "E" if algorithm in TITLES else ""
    if measure == "seed_agreement":
        return "agreement of seeds\n(adjusted Rand index)"
    return (
        f"improvement of {symbol or 'the objective'} (%)"
        if measure == "improvement"
        else f"objective function {symbol}"
    )


def _set_scales(axes: Sequence[Any], algorithms: list[str], measure: str) -> None:
    """Panels share a scale wherever they measure the same thing, which the tuning algorithms' objectives do."""
    kinds = ["" if measure != "final_objective" or "tune" in algorithm else algorithm for algorithm in algorithms]
    for axis, kind in zip(axes, kinds, strict=True):
        extents = [other.dataLim.intervaly for other, its in zip(axes, kinds, strict=True) if its == kind]
        low = min(0, np.min(extents))
        high = 1 if measure == "seed_agreement" else max(0, np.max(extents)) or 1
        axis.set_ylim(low - 0.03 * (high - low), high + 0.06 * (high - low))


class Ranges(NamedTuple):
    """Table IV, as text in cells."""

    title: str
    header: list[str]
    blocks: dict[str, list[list[str]]]  # Each algorithm's rows.
    notes: list[str]


def ranges_of(scores: Sequence[Score]) -> Ranges:
    """For each algorithm and α, the range of improvements over k, by dataset."""
    points = by_point(scores)
    columns = list(dict.fromkeys((point.data, point.frame) for point in points))
    n_seeds = max(map(len, points.values()))
    n_cells = 4 if n_seeds > 1 else 1
    header = ["Value of α"]
    for data, frame in columns:
        name = plain(data, 24)
        if len({frame for _, frame in columns}) > 1:
            name += f", {plain(frame)}"
        header += [name, "Lowest, by seed", "Highest, by seed", "Agreement"][:n_cells]
    blocks: dict[str, list[list[str]]] = {}
    for algorithm, alpha in dict.fromkeys((point.algorithm, point.alpha) for point in points):
        row = ["" if alpha is None else alpha if isinstance(alpha, str) else f"{alpha:.3g}"]
        for data, frame in columns:
            own = [runs for point, runs in points.items() if point == Point(algorithm, data, frame, point.k, alpha)]
            row += _cells([score for runs in own for score in runs])[:n_cells]
        blocks.setdefault(_heading(algorithm), []).append(row)
    ks = ", ".join(map(str, dict.fromkeys(point.k for point in points)))
    notes = [
        f"A range runs from the lowest improvement over k to the highest, each as the mean of {n_seeds} seeds.",
        "By seed is how far that end moves. Agreement is the mean adjusted Rand index between seeds.",
    ]
    return Ranges(f"Improvements of the objective function for k = {ks}", header, blocks, notes if n_seeds > 1 else [])


def _heading(algorithm: str) -> str:
    return (
        f"{TITLES[algorithm]} ({'Ept' if algorithm == 'binding' else 'E'})" if algorithm in TITLES else plain(algorithm)
    )


def _cells(scores: Sequence[Score]) -> list[str]:
    if not scores:
        return [""] * 4
    seeds = [
        [score.improvement for score in scores if score.seed == seed]
        for seed in dict.fromkeys(score.seed for score in scores)
    ]
    lows = list(map(min, seeds))
    highs = list(map(max, seeds))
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
    """Table IV as plain text or Markdown."""
    title, header, blocks, notes = ranges_of(scores)
    rows = [["Algorithm", *header]]
    rows += [["" if place else heading, *row] for heading, block in blocks.items() for place, row in enumerate(block)]
    if text_format == "md":
        rows = [[re.sub(r"[\\|*_`<\[&$]", r"\\\g<0>", cell) for cell in row] for row in rows]
    table = tabulate(rows, "firstrow", "github" if text_format == "md" else "simple", disable_numparse=True)
    return ("\n\n".join(filter(None, [title, table, "\n".join(notes)])) + "\n").encode()


def draw_ranges(scores: Sequence[Score], image_format: str) -> bytes:
    """Table IV as a picture."""
    title, header, blocks, notes = ranges_of(scores)
    n_lines = sum(len(block) + 2 for block in blocks.values())
    column = 0.3 + 0.075 * max(14, *map(len, header))
    with new_figure(max(6.5, column * len(header)), 0.6 + 0.25 * (n_lines + len(notes))) as figure:
        axis = figure.subplots()
        y = 0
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
