"""The first paper's figures of what reassignment did."""

from typing import Any

import numpy as np

from timeclust.charts.colours import ACCENT, MUTED
from timeclust.charts.data import andrews_curves
from timeclust.charts.matplotlib_kit import as_bytes, label_periods, new_figure, plain
from timeclust.errors import DataError
from timeclust.reporting.readership import evenly, page_vectors
from timeclust.reporting.sections.user import find_user
from timeclust.runtime.messages import counted
from timeclust.store.clusters import Clusters
from timeclust.store.record import Floats, Int64
from timeclust.store.summary import Summary

MOST_PANELS = 10
MOST_CURVES = 60
MOST_PAGES = 10


def draw_andrews(clusters: Clusters, image_format: str) -> bytes:
    """Figure 5: each cluster's members in page space, before and after reassignment."""
    summary = clusters.summary
    ids = np.unique(clusters.labels)[:MOST_PANELS]
    pages = _most_viewed(summary, np.ones(len(clusters.labels), bool), MOST_PAGES)
    with new_figure(1 + 2.3 * max(2, len(ids)), 4.8) as figure:
        axes = figure.subplots(2, len(ids), sharex=True, sharey=True, squeeze=False)
        for row, (phase, labels) in zip(axes, _phases(clusters), strict=True):
            row[0].set_ylabel(f"f(t), {phase}")
            for axis, id_ in zip(row, ids, strict=True):
                members = np.flatnonzero(labels == id_)
                _draw_curves(axis, page_vectors(summary, evenly(members, MOST_CURVES), pages))
                axis.set_title(f"cluster {id_}: {counted(len(members), 'user')}")
        return _finish(
            figure,
            f"Andrews' curves in page space: a curve is one user, based on {counted(len(pages), 'page')}",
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
                axis.set_title((f"{phase}\n" if not place else "") + _page_label(summary, pages[place]))
        figure.supylabel("f(t)", fontsize=9, color=MUTED)
        return _finish(
            figure, f"Cluster {id_} in page-over-time space: a curve is one user over the timeframes", image_format
        )


def draw_move(clusters: Clusters, name: str | None, image_format: str) -> bytes:
    """Figures 7 and 8: a user's views by page and frame, between the cluster they left and the one they joined."""
    summary = clusters.summary
    user = _busiest_mover(clusters) if name is None else find_user(name, summary)
    alone = np.arange(len(clusters.labels)) == user
    old = clusters.initial_labels[user]
    new = clusters.labels[user]
    panels = {
        f"after initialization: cluster {old}'s mean member": (clusters.initial_labels == old) & ~alone,
        "the user" if name is None else plain(name, 36): alone,
        f"after reassignment: cluster {new}'s mean member": (clusters.labels == new) & ~alone,
    }
    pages = np.array(
        list(dict.fromkeys(np.concatenate([_most_viewed(summary, users, 8) for users in panels.values()])))
    )
    tables = [_mean_table(summary, users, pages) for users in panels.values()]
    with new_figure(12, 2 + 0.22 * len(pages)) as figure:
        axes = figure.subplots(1, 3, sharey=True)
        from matplotlib.colors import PowerNorm

        # One user's busiest day would leave the means all but white on a linear scale.
        scale = PowerNorm(0.5, 0, np.max(tables))
        for axis, title, table in zip(axes, panels, tables, strict=True):
            image = axis.imshow(table, aspect="auto", cmap="Blues", norm=scale, interpolation="none")
            axis.set(title=title, xlabel="timeframe")
            label_periods(axis, summary.frames, 3)
        figure.colorbar(image, ax=axes, label="visits to the page", pad=0.015)
        axes[0].set_ylabel("page")
        axes[0].set_yticks(range(len(pages)), [_page_label(summary, page) for page in pages])
        return as_bytes(figure, image_format)


def _busiest_mover(clusters: Clusters) -> int:
    counts = clusters.summary.counts
    views = np.bincount(counts.user, counts.views) * (clusters.labels != clusters.initial_labels)
    if not views.any():
        raise DataError("reassignment moved no user; name one with --user")
    return int(views.argmax())


def _phases(clusters: Clusters) -> list[tuple[str, Any]]:
    return [("after initialization", clusters.initial_labels), ("after reassignment", clusters.labels)]


def _most_viewed(summary: Summary, users: Any, most: int) -> Int64:
    counts = summary.counts
    views = np.bincount(counts.page, counts.views * users[counts.user])
    return np.argsort(-views, kind="stable")[: min(most, np.count_nonzero(views))]


def _mean_table(summary: Summary, users: Any, pages: Int64) -> Floats:
    """These users' mean views, page by frame: the first paper's PTV table."""
    counts = summary.counts.take(users[summary.counts.user])
    rows = [np.bincount(counts.frame, counts.views * (counts.page == page), len(summary.frames)) for page in pages]
    return np.array(rows) / max(1, int(users.sum()))


def _page_label(summary: Summary, page: int) -> str:
    return plain(summary.shown_pages[page], 36)


def _draw_curves(axis: Any, rows: Floats) -> None:
    t, values = andrews_curves(rows, 200)
    axis.plot(t, values.T, color=ACCENT, alpha=0.25, linewidth=0.7)
    axis.set_xticks([-np.pi, 0, np.pi], ["−π", "0", "π"])


def _finish(figure: Any, title: str, image_format: str) -> bytes:
    figure.suptitle(title, fontsize=10)
    figure.supxlabel("t", fontsize=9, color=MUTED)
    return as_bytes(figure, image_format)
