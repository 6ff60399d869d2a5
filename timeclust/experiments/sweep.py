"""Scores over a grid of algorithms, k, α and frames."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from timeclust.errors import DataError, OptionError
from timeclust.experiments.options import Grid
from timeclust.experiments.scores import Score, adjusted_rand_index
from timeclust.model.options import ClusterOptions
from timeclust.model.study import explained_by, method_for, require_enough, silhouette_of, solve
from timeclust.runtime.files import written_lines
from timeclust.runtime.messages import progress
from timeclust.runtime.workers import spread
from timeclust.store.events import Events
from timeclust.store.npz import load_as, name_of
from timeclust.store.record import Int32
from timeclust.store.summary import Summary
from timeclust.summary.options import SummaryOptions
from timeclust.summary.summarize import summarize


def sweep(
    files: Sequence[str], labels: Sequence[str], grid: Grid, jobs: int, scheduler: str | None, *, true_k: bool
) -> list[Score]:
    """With `true_k`, each input that has labels is clustered into as many groups as they name."""
    if labels and len(labels) != len(files):
        raise OptionError(f"--labels must be given once for each input; got {len(labels)} for {len(files)}")
    scores = []
    with progress("sweep", len(files) * len(grid.summaries) * len(grid.points), "fit") as advance:
        for place, file in enumerate(files):
            source: Events | Summary = load_as((Summary, Events), file)
            if isinstance(source, Summary) and grid.summaries != [SummaryOptions()]:
                raise OptionError(
                    f"{name_of(file)} is already summarized, so --frame and summarize's options need events"
                )
            for options in grid.summaries:
                summary = source if isinstance(source, Summary) else summarize(source, options)
                truth = _true_labels(labels[place], summary) if labels else None
                task = functools.partial(score_point, summary, Path(name_of(file)).stem, truth)
                points = grid.points
                if true_k and truth is not None:
                    points = [replace(point, k=int(truth.max()) + 1) for point in points]
                for k in {point.k for point in points} - {"auto"}:
                    require_enough(int(k), len(summary.users), "user")
                for score in spread(task, points, jobs, scheduler):
                    scores.append(score)
                    advance(1)
    return scores


def score_point(summary: Summary, data: str, truth: Int32 | None, options: ClusterOptions) -> Score:
    method = method_for(summary, options)
    fit = solve(method, options.k).fit
    assert fit is not None
    explained = explained_by(fit.labels, method.measured)
    return Score(
        algorithm=options.algorithm,
        k=int(fit.labels.max()) + 1,
        alpha=method.alpha if options.alpha == "auto" else options.alpha,
        frame=summary.options["frame"],
        improvement=1 - fit.final / fit.initial if fit.initial else 0.0,
        r2_pages=explained.pages,
        r2_time=explained.time,
        silhouette=silhouette_of(fit.labels, method),
        largest_share=float(np.bincount(fit.labels).max() / len(fit.labels)),
        initial_objective=fit.initial,
        final_objective=fit.final,
        data=data,
        ari=None if truth is None else adjusted_rand_index(truth, fit.labels),
        truth_objective=None if truth is None else method.objective(truth),
    )


def _true_labels(path: str, summary: Summary) -> Int32:
    """From the first two columns of a file such as `synth` writes."""
    truth = {}
    for place, line in written_lines(path):
        cells = line.split(next((separator for separator in "\t,;" if separator in line), None))
        if len(cells) < 2:
            raise DataError(f"{place}: expected a user and a label; got {line!r}")
        truth[cells[0].strip(' "')] = cells[1].strip(' "')
    users = summary.users.tolist()
    if missing := [user for user in users if user not in truth]:
        raise DataError(f"{path} has no label for {len(missing):,} of the {len(users):,} users, such as {missing[0]}")
    return np.unique([truth[user] for user in users], return_inverse=True)[1].astype(np.int32)
