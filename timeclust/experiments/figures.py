"""The first paper's figures, from a sweep or from clusters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from timeclust.errors import DataError
from timeclust.experiments.drawing import as_bytes, label_periods, new_figure
from timeclust.experiments.scores import Score
from timeclust.report.charts import andrews_curves
from timeclust.report.one_user import find_user
from timeclust.report.palette import ACCENT, COLOURS
from timeclust.report.profiles import evenly, page_vectors
from timeclust.runtime.messages import printable, shortened
from timeclust.store.clusters import Clusters
from timeclust.store.record import Floats, Int64
from timeclust.store.summary import Summary

WITHOUT_ALPHA = ("binding", "pages")
MOST_PANELS, MOST_CURVES, MOST_PAGES = 10, 60, 10


def draw_sweep(scores: Sequence[Score], image_format: str) -> bytes:
    """Figures 3, 4 and 9: a panel per algorithm, along whichever of data, frame and k is varied first."""
    across = next((name for name in ("data", "frame") if len({getattr(score, name) for score in scores}) > 1), "k")
    if across == "data" and len({score.k for score in scores}) == len({score.data for score in scores}):
        across = "k"
    places = list(dict.fromkeys(getattr(score, across) for score in scores))
    algorithms = list(dict.fromkeys(score.algorithm for score in scores))
    varied = [name for name in ("alpha", "k") if name != across and len({getattr(score, name) for score in scores}) > 1]
    with new_figure(1 + 4 * len(algorithms), 3.6) as figure:
        for axis, algorithm in zip(figure.subplots(1, len(algorithms), squeeze=False)[0], algorithms, strict=True):
            lines: dict[str, list[Score]] = {}
            drawn = set()
            for score in (score for score in scores if score.algorithm == algorithm):
                label = ", ".join(
                    f"{name} = {getattr(score, name)}"
                    for name in varied
                    if name != "alpha" or algorithm not in WITHOUT_ALPHA
                )
                if (label, getattr(score, across)) in drawn:
                    continue
                drawn.add((label, getattr(score, across)))
                lines.setdefault(label or "found", []).append(score)
            for number, (label, line) in enumerate(lines.items()):
                _draw_line(
                    axis,
                    [places.index(getattr(score, across)) for score in line],
                    line,
                    label,
                    COLOURS[number % len(COLOURS)],
                )
            axis.set_xticks(
                range(len(places)), [shortened(str(place), 24) for place in places], rotation=0 if across == "k" else 30
            )
            axis.set(title=algorithm, xlabel=across, ylim=(0, 1.15 * axis.get_ylim()[1]))
            axis.legend(fontsize=8)
        return as_bytes(figure, image_format)


def _draw_line(axis: Any, x: list[int], line: list[Score], label: str, colour: str) -> None:
    if line[0].truth_objective is None:
        axis.plot(x, [100 * score.improvement for score in line], "o-", color=colour, label=label)
        axis.set_ylabel("improvement of the objective, %")
    else:
        axis.plot(x, [score.final_objective for score in line], "-", color=colour, label=label)
        axis.plot(x, [score.truth_objective for score in line], "o", color=colour, fillstyle="none")
        axis.set_ylabel("objective (circles: the true labels')")


def draw_andrews(clusters: Clusters, image_format: str) -> bytes:
    """Figure 5: each cluster's members in page space, before and after reassignment."""
    summary, ids = clusters.summary, np.unique(clusters.labels)[:MOST_PANELS]
    pages = _most_viewed(summary, np.ones(len(clusters.labels), bool), MOST_PAGES)
    with new_figure(1 + 2.3 * max(2, len(ids)), 4.8) as figure:
        axes = figure.subplots(2, len(ids), sharex=True, sharey=True, squeeze=False)
        for row, (phase, labels) in zip(axes, _phases(clusters), strict=True):
            for axis, id_ in zip(row, ids, strict=True):
                members = np.flatnonzero(labels == id_)
                _draw_curves(axis, page_vectors(summary, evenly(members, MOST_CURVES), pages))
                axis.set_title(f"cluster {id_} {phase}: {len(members):,} users")
        return _finish(
            figure,
            f"Andrews' curves over the {len(pages)} most viewed pages, before and after reassignment",
            image_format,
        )


def draw_andrews_over_time(clusters: Clusters, id_: int, image_format: str) -> bytes:
    """Figure 6: one cluster's members over the frames, page by page."""
    if id_ not in clusters.labels:
        raise DataError(f"there is no cluster {id_}; there are {', '.join(map(str, np.unique(clusters.labels)))}")
    summary = clusters.summary
    pages = _most_viewed(summary, clusters.labels == id_, MOST_PAGES)
    with new_figure(7.5, 0.8 + 1.15 * len(pages)) as figure:
        axes = figure.subplots(len(pages), 2, sharex=True, sharey="row", squeeze=False)
        for column, (phase, labels) in zip(axes.T, _phases(clusters), strict=True):
            members = evenly(np.flatnonzero(labels == id_), MOST_CURVES)
            tables = np.array([_mean_table(summary, np.arange(len(labels)) == user, pages) for user in members])
            for place, axis in enumerate(column):
                _draw_curves(axis, tables.reshape(-1, len(pages), len(summary.frames))[:, place])
                axis.set_title(f"{_page_label(summary, pages[place])}, {phase}")
        return _finish(
            figure, f"Cluster {id_}: Andrews' curves over the frames, before and after reassignment", image_format
        )


def draw_move(clusters: Clusters, name: str | None, image_format: str) -> bytes:
    """Figures 7 and 8: a user's views by page and frame, between the cluster they left and the one they joined."""
    summary = clusters.summary
    user = _busiest_mover(clusters) if name is None else find_user(name, summary)
    alone = np.arange(len(clusters.labels)) == user
    old, new = clusters.initial_labels[user], clusters.labels[user]
    panels = {
        f"before: cluster {old}'s mean member": (clusters.initial_labels == old) & ~alone,
        "the user" if name is None else printable(shortened(name, 36)): alone,
        f"after: cluster {new}'s mean member": (clusters.labels == new) & ~alone,
    }
    pages = np.array(
        list(dict.fromkeys(np.concatenate([_most_viewed(summary, users, 8) for users in panels.values()])))
    )
    with new_figure(12, 2 + 0.22 * len(pages)) as figure:
        axes = figure.subplots(1, 3, sharey=True)
        for axis, (title, users) in zip(axes, panels.items(), strict=True):
            image = axis.imshow(
                _mean_table(summary, users, pages), aspect="auto", cmap="Blues", vmin=0, interpolation="none"
            )
            figure.colorbar(image, location="bottom", label="views")
            axis.set_title(title)
            label_periods(axis, summary.frames, 3)
        axes[0].set_yticks(range(len(pages)), [_page_label(summary, page) for page in pages])
        return as_bytes(figure, image_format)


def _busiest_mover(clusters: Clusters) -> int:
    counts = clusters.summary.counts
    views = np.bincount(counts.user, counts.views) * (clusters.labels != clusters.initial_labels)
    if not views.any():
        raise DataError("reassignment moved no user; name one with --user")
    return int(views.argmax())


def _phases(clusters: Clusters) -> list[tuple[str, Any]]:
    return [("before", clusters.initial_labels), ("after", clusters.labels)]


def _most_viewed(summary: Summary, users: Any, most: int) -> Int64:
    counts = summary.counts
    views = np.bincount(counts.page, counts.views * users[counts.user])
    return np.argsort(-views, kind="stable")[: min(most, np.count_nonzero(views))]


def _mean_table(summary: Summary, users: Any, pages: Int64) -> Floats:
    """The mean of these users' PTV tables, at these pages."""
    counts = summary.counts.take(users[summary.counts.user])
    rows = [np.bincount(counts.frame, counts.views * (counts.page == page), len(summary.frames)) for page in pages]
    return np.array(rows) / max(1, int(users.sum()))


def _page_label(summary: Summary, page: int) -> str:
    return shortened(printable(summary.pages[page]), 36)


def _draw_curves(axis: Any, rows: Floats) -> None:
    t, values = andrews_curves(rows, 200)
    axis.plot(t, values.T, color=ACCENT, alpha=0.25, linewidth=0.7)


def _finish(figure: Any, title: str, image_format: str) -> bytes:
    figure.suptitle(title, fontsize=10)
    figure.supxlabel("t", fontsize=9)
    figure.supylabel("f(t)", fontsize=9)
    return as_bytes(figure, image_format)
