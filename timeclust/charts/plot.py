"""Each picture that `plot` offers, from the file that it needs."""

from dataclasses import replace

from timeclust.charts import audience, movement, paper_figures
from timeclust.charts.sweep_figures import draw_ranges, draw_sweep
from timeclust.experiments.scores import read_scores
from timeclust.reporting.gather import gather
from timeclust.reporting.inputs import Records
from timeclust.reporting.options import ReportOptions
from timeclust.store.clusters import Clusters, Sequences
from timeclust.store.npz import Stored, load, load_as

_CHARTS = {
    "clusters": audience.draw_clusters,
    "pages": audience.draw_pages,
    "times": audience.draw_times,
    "sources": audience.draw_sources,
    "goals": audience.draw_goals,
    "funnel": audience.draw_funnel,
    "k": audience.draw_k,
    "over-time": movement.draw_over_time,
    "states": movement.draw_states,
    "flows": movement.draw_flows,
    "movement": movement.draw_movement,
    "paths": movement.draw_paths,
}


def draw(figure: str, file: str, image_format: str, options: ReportOptions, cluster_id: int) -> bytes:
    """The picture with this name, as bytes."""
    if figure == "sweep":
        return draw_sweep(read_scores(file), image_format)
    if figure == "table":
        return draw_ranges(read_scores(file), image_format)
    if figure in _CHARTS:
        return _CHARTS[figure](gather(Records.of([load(file)]), options), image_format)
    if figure == "user":
        return _draw_user(load(file), image_format, options)
    clusters = load_as(Clusters, file)
    if figure == "andrews":
        return paper_figures.draw_andrews(clusters, image_format)
    if figure == "andrews-time":
        return paper_figures.draw_andrews_over_time(clusters, cluster_id, image_format)
    return paper_figures.draw_move(clusters, options.user, image_format)


def _draw_user(record: Stored, image_format: str, options: ReportOptions) -> bytes:
    user = options.user
    if user is None:
        user = movement.broadest_user(load_as((Sequences, Clusters), record))
    findings = gather(Records.of([record]), replace(options, user=user))
    return movement.draw_user(findings, image_format, named=options.user is not None)
