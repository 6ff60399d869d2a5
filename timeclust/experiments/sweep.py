"""The `sweep` command: scores over a grid of algorithms, k, α, frames and seeds."""

import csv
import itertools
import os
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from timeclust.clustering.methods import explained_by, method_for, require_enough, silhouette_of, solve
from timeclust.clustering.options import ClusterOptions
from timeclust.errors import DataError, OptionError
from timeclust.experiments.options import Grid
from timeclust.experiments.scores import Score, adjusted_rand_index, separator_of
from timeclust.runtime.files import PathLike, written_lines
from timeclust.runtime.messages import progress, shortened, storable
from timeclust.runtime.workers import spread
from timeclust.store.events import Events
from timeclust.store.npz import Stored, file_with, load_as, name_of
from timeclust.store.record import Int32, Record
from timeclust.store.summary import Summary
from timeclust.summary.options import SummaryOptions
from timeclust.summary.summarize import summarize

Labels = PathLike | Mapping[str, Any]


def sweep(
    inputs: Sequence[Stored | PathLike], labels: Sequence[Labels], grid: Grid, jobs: int, scheduler: str | None
) -> list[Score]:
    """Score each point of the grid on each input. `labels` are the true ones for each input, if known."""
    if labels and len(labels) != len(inputs):
        raise OptionError(f"--labels must be given once for each input; got {len(labels)} for {len(inputs)}")
    scores = []
    seeds = [options.seed for options in grid.points[0]]
    with progress("sweep", len(inputs) * len(grid.summaries) * len(grid.points) * len(seeds), "fit") as advance:
        for place, data in enumerate(_names_of(inputs)):
            for summary in _summaries(inputs[place], data, grid):
                truth = _true_labels(labels[place], summary) if labels else None
                tasks = _tasks(grid, summary, truth)
                fits = spread(partial(score_point, summary, data, truth), tasks, jobs, scheduler)
                of_point = []
                for options, fit in zip(tasks, fits, strict=True):
                    of_point.append(fit)
                    advance(1)
                    if len(of_point) == len(seeds):
                        scores += _with_agreement(of_point, options, seeds)
                        of_point = []
    return scores


def _tasks(grid: Grid, summary: Summary, truth: Int32 | None) -> list[ClusterOptions]:
    """The options of each clustering of one summary, with each point's seeds together."""
    tasks = [options for point in grid.points for options in point]
    if grid.true_k and truth is not None:
        tasks = [replace(options, k=int(truth.max()) + 1) for options in tasks]
    for k in {options.k for options in tasks} - {"auto"}:
        require_enough(int(k), len(summary.users), "user")
    return tasks


def _names_of(inputs: Sequence[Stored | PathLike]) -> list[str]:
    """A name for each input: its file's stem, or the whole name if two stems are the same."""
    names = [
        f"input {n}" if isinstance(source, Record) else storable(name_of(source)) for n, source in enumerate(inputs, 1)
    ]
    stems = [Path(name).stem or name for name in names]
    return stems if len(set(stems)) == len(set(names)) else names


def _summaries(given: Stored | PathLike, name: str, grid: Grid) -> Iterator[Summary]:
    given = given if isinstance(given, Record) else file_with((Events,), os.fspath(given))
    source: Events | Summary = load_as((Summary, Events), given)
    if isinstance(source, Summary) and grid.summaries != [SummaryOptions()]:
        raise OptionError(f"{name} is already summarized, so --frame and summarize's options need events")
    return (source if isinstance(source, Summary) else summarize(source, options) for options in grid.summaries)


def _with_agreement(fits: Sequence[tuple[Score, Int32]], point: ClusterOptions, seeds: list[int]) -> list[Score]:
    """One point's scores, each with its seed and how well its clusters agree with the other seeds'."""
    if len(fits) == 1:
        return [fits[0][0]]
    totals = [0.0] * len(fits)
    for pair in itertools.combinations(range(len(fits)), 2):
        agreement = adjusted_rand_index(*(fits[place][1] for place in pair))
        for place in pair:
            totals[place] += agreement
    if point.k == "auto":
        auto = "both" if point.alpha == "auto" else "k"
    else:
        auto = "alpha" if point.alpha == "auto" else "neither"
    return [
        score._replace(seed=seed, seed_agreement=total / (len(fits) - 1), auto=auto)
        for (score, _), seed, total in zip(fits, seeds, totals, strict=True)
    ]


def score_point(summary: Summary, data: str, truth: Int32 | None, options: ClusterOptions) -> tuple[Score, Int32]:
    """Cluster the summary under these options, and return the score and the labels."""
    method = method_for(summary, options)
    fit = solve(method, options.k).fit
    assert fit is not None
    explained = explained_by(fit.labels, method.measured)
    score = Score(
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
        sigma=summary.origin.options.get("sigma"),
    )
    return score, fit.labels


def listed_labels(given: Any) -> list[Labels]:
    """The labels of one input, or of several. A pandas Series counts as a dict."""

    def is_one(labels: object) -> bool:
        return isinstance(labels, str | os.PathLike) or hasattr(labels, "items")

    several = list(given) if isinstance(given, Iterable) and not is_one(given) else [given]
    if not all(map(is_one, several)):
        raise OptionError(f"labels must be a file or a dict by user, or a list of those; got {reprlib.repr(given)}")
    return [dict(labels.items()) if hasattr(labels, "items") else labels for labels in several]


def _true_labels(given: Labels, summary: Summary) -> Int32:
    truth, name = (_read_labels(given), given) if isinstance(given, str | os.PathLike) else (given, "`labels`")
    users = summary.users.tolist()
    if missing := [user for user in users if user not in truth]:
        raise DataError(f"{name} has no label for {len(missing):,} of the {len(users):,} users, such as {missing[0]}")
    return np.unique([str(truth[user]) for user in users], return_inverse=True)[1].astype(np.int32)


def _read_labels(path: PathLike) -> dict[str, str]:
    """Each user's label, from the first two columns of a file such as `synth` writes."""
    lines = written_lines(path)
    separator = separator_of(lines[0][1] if lines else "")
    truth = {}
    for place, line in lines:
        try:
            user, label, *_ = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except (ValueError, csv.Error):
            raise DataError(
                f"{place}: expected a user and a label, separated as in the first line; got {shortened(line)!r}"
            ) from None
        truth[user.strip()] = label.strip()
    return truth
