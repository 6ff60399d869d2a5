"""Each picture that `plot` offers, from the file that it needs."""

from dataclasses import replace

from timeclust.experiments import audience_charts, figures, movement_charts
from timeclust.experiments.ranges import draw_ranges
from timeclust.experiments.score_files import read_scores
from timeclust.experiments.sweep_figure import draw_sweep
from timeclust.report.gather import Records, gather
from timeclust.report.options import ReportOptions
from timeclust.store.clusters import Clusters, Sequences
from timeclust.store.npz import Stored, load, load_as

_CHARTS = {
    "clusters": audience_charts.draw_clusters,
    "pages": audience_charts.draw_pages,
    "times": audience_charts.draw_times,
    "sources": audience_charts.draw_sources,
    "goals": audience_charts.draw_goals,
    "funnel": audience_charts.draw_funnel,
    "k": audience_charts.draw_k,
    "over-time": movement_charts.draw_over_time,
    "states": movement_charts.draw_states,
    "flows": movement_charts.draw_flows,
    "movement": movement_charts.draw_movement,
    "paths": movement_charts.draw_paths,
}


def draw(figure: str, file: str, image_format: str, options: ReportOptions, cluster_id: int) -> bytes:
    if figure == "sweep":
        return draw_sweep(read_scores(file), image_format)
    if figure == "table":
        return draw_ranges(read_scores(file), image_format)
    if figure in _CHARTS:
        return _CHARTS[figure](gather(Records.of([load(file)]), options), image_format)
    if figure == "user":
        return _draw_user(load(file), image_format, options)
    clusters = Records.of([load_as(Clusters, file)]).fit_to_share().clusters
    assert clusters
    if figure == "andrews":
        return figures.draw_andrews(clusters, image_format)
    if figure == "andrews-time":
        return figures.draw_andrews_over_time(clusters, cluster_id, image_format)
    return figures.draw_move(clusters, options.user, image_format)


def _draw_user(record: Stored, image_format: str, options: ReportOptions) -> bytes:
    user = options.user
    if user is None:
        user = movement_charts.broadest_user(load_as((Sequences, Clusters), record))
    findings = gather(Records.of([record]), replace(options, user=user))
    return movement_charts.draw_user(findings, image_format, named=options.user is not None)
