"""The stages as Python functions. Options are the commands', as keywords; inputs are records or paths.

Each function imports its stage when it is called, so that a command loads only its own. After a change to a signature
or a docstring here, `make docs` writes __init__.pyi again.
"""

from __future__ import annotations

import os
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, TypeGuard

import msgspec

# Numba is imported first because it loads more slowly from deep within other modules' imports.
import numba  # noqa: F401
from numpy.typing import ArrayLike, NDArray

from timeclust.advice.options import AdviceOptions
from timeclust.changes.options import DigestOptions
from timeclust.clustering.options import ClusterOptions
from timeclust.errors import OptionError, TooLittleData, either
from timeclust.logs.options import ParseOptions
from timeclust.logs.overwrite_check import holds_history, refuse_to_replace_a_log, refuse_to_replace_history
from timeclust.reporting.options import TABLE_NAMES, ReportOptions, TableName, TableOptions, kept_titles
from timeclust.reporting.render import Digest, Report
from timeclust.runtime.files import RECORD_FORMATS, PathLike, format_for
from timeclust.runtime.keywords import keywords_of
from timeclust.runtime.options import SETTINGS_FILE, Options, require_type
from timeclust.runtime.table_reader import is_frame
from timeclust.runtime.workers import worker_count
from timeclust.store import npz
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events
from timeclust.store.npz import Stored, file_with, files_to_report, load_as, name_of, require_one_run
from timeclust.store.summary import Summary
from timeclust.summary.options import SummaryOptions
from timeclust.trajectories.options import MetaclusterOptions

if TYPE_CHECKING:
    from pandas import DataFrame
else:
    # pandas is optional, and typing.get_type_hints must still find the name.
    DataFrame = Any


@keywords_of(ParseOptions)
def parse(
    *logs: PathLike | DataFrame | Iterable[PathLike | DataFrame],
    append: bool = False,
    to: Events | PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Events:
    """Read logs or tables into views. With `to`, add only what those events lack; if that is nothing, return them.

    `append`, which `to` implies, leaves a half-written line or archive for the next call.
    """
    from timeclust.logs import parse as stage

    sources = _flattened(logs)
    if wrong := [source for source in sources if not (_is_path(source) or is_frame(source))]:
        raise OptionError(f"parse reads paths and data frames; got a {type(wrong[0]).__name__}")
    return stage.parse(
        sources,
        ParseOptions(**options),
        stored=None if to is None else load_as(Events, to),
        appending=append or to is not None,
        jobs=worker_count(jobs),
        scheduler=scheduler,
    )


@keywords_of(SummaryOptions)
def summarize(*events: Events | PathLike | Iterable[Events | PathLike], **options: Any) -> Summary:
    """Count people's views by user, page, window and frame."""
    from timeclust.summary import summarize as stage

    settings = SummaryOptions(**options)
    return stage.summarize(_combined("summarize", events), settings)


@keywords_of(ClusterOptions)
def cluster(
    summary: Stored | PathLike, *, previous: Stored | PathLike | None = None, jobs: int | None = None, **options: Any
) -> Clusters:
    """Group users by their pages and times, and find their state in each window."""
    from timeclust.clustering import cluster as stage

    settings = ClusterOptions(**options)
    earlier = None if previous is None else load_as(Clusters, previous)
    return stage.cluster(load_as(Summary, summary), settings, earlier, worker_count(jobs))


@keywords_of(MetaclusterOptions)
def metacluster(
    clusters: Stored | PathLike | DataFrame | ArrayLike,
    *,
    periods: str | None = None,
    previous: Stored | PathLike | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Metaclusters:
    """Group users by their paths between states.

    In place of clusters, it takes sequences: a table or a data frame with an id and then a column for each period, or
    an array of user by period. An empty cell, None or NaN is absent. The result's `labels` are in the rows' order.
    Covariates are left out; `periods`, such as "a15..a30", names the first and last period where they are in doubt.
    """
    from timeclust.trajectories import metacluster as stage

    settings = MetaclusterOptions(**options)
    earlier = None if previous is None else load_as(Metaclusters, previous)
    return stage.metacluster(stage.load_paths(clusters, earlier, periods), settings, earlier, worker_count(jobs))


@keywords_of()
def assign(
    model: Stored | PathLike,
    *events: Events | PathLike | DataFrame | ArrayLike | Iterable[Events | PathLike],
    pseudonymize: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Clusters | Metaclusters:
    """Place new users in a model's groups. The result is of the model's kind, with its ids and names.

    Logs and tables of views are parsed as the model's were, with the key file `pseudonymize` if that had one.
    Metaclusters of sequences take one table, data frame or array of new sequences.
    """
    from timeclust.unattended.assign import Assigner

    assigner = Assigner.of(model, pseudonymize, worker_count(jobs), scheduler)
    return assigner.together(events if assigner.is_of_sequences else _flattened(events))


@keywords_of(AdviceOptions)
def advise(
    events: Events | PathLike, clusters: Stored | PathLike, *, jobs: int | None = None, **options: Any
) -> Advice:
    """Backtested advice. Given clusters rather than metaclusters, it finds those with the default options."""
    from timeclust.advice import advise as stage

    settings = AdviceOptions(**options)
    views = load_as(Events, events)
    groups: Clusters | Metaclusters = load_as((Metaclusters, Clusters), clusters)
    require_one_run([views, groups], [_name(events, "the events"), _name(clusters, "the clusters")])
    if isinstance(groups, Clusters):
        with suppress(TooLittleData):
            groups = metacluster(groups, jobs=jobs)
    return stage.advise(views, groups, settings, worker_count(jobs))


@keywords_of(ClusterOptions, SummaryOptions, without=("states", "window_k", "window_algorithm", "cumulative", "goal"))
def sweep(
    *inputs: Stored | PathLike | Iterable[Stored | PathLike],
    algorithm: str | Iterable[str] = "mixture",
    k: int | Literal["auto"] | Iterable[int | Literal["auto"]] | None = None,
    alpha: float | Literal["auto"] | Iterable[float | Literal["auto"]] = "auto",
    frame: str | Iterable[str] = "daypart",
    seed: int | Iterable[int] = 0,
    labels: PathLike | Mapping[str, Any] | Iterable[PathLike | Mapping[str, Any]] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Score a grid on some events or summaries. The rows are the command's, and pandas.DataFrame takes them.

    `algorithm`, `k`, `alpha`, `frame` and `seed` each take one value or several. `labels` are the true ones, for each
    input: a file, or a dict or Series by user. `k` is by default auto, or as many as the labels name.
    """
    from timeclust.experiments import sweep as stage
    from timeclust.experiments.options import Grid
    from timeclust.experiments.scores import as_table

    grid = Grid.of(options | {"algorithm": algorithm, "k": k, "alpha": alpha, "frame": frame, "seed": seed})
    if not (sources := _flattened(inputs)):
        raise OptionError("sweep needs some events or a summary")
    header, *rows = as_table(stage.sweep(sources, stage.listed_labels(labels), grid, worker_count(jobs), scheduler))
    return [dict(zip(header, row, strict=True)) for row in rows]


@keywords_of()
def edit_distances(
    a: ArrayLike, *, substitution: ArrayLike | None = None, indel: float = 1.0, jobs: int | None = None
) -> NDArray[Any]:
    """The n x n Levenshtein matrix of an (n, length) array of non-negative integers.

    With costs it is optimal matching, in floats: swapping states i and j costs `substitution[i, j]`, and inserting or
    deleting one costs `indel`.
    """
    from timeclust.trajectories import distance

    return distance.edit_distances(a, substitution, indel, worker_count(jobs))


@keywords_of(ReportOptions)
def report(*results: Stored | PathLike | Iterable[Stored | PathLike], **options: Any) -> Report:
    """Say what was found in any stage's result and, if you have it, the advice; or in a `run` folder.

    The report prints as text and shows itself in a notebook. It also has `json()`, `html()` and `save(path)`.
    """
    from timeclust.reporting.gather import gather
    from timeclust.reporting.inputs import Records

    if not (given := _flattened(results)):
        raise OptionError("report needs a result, a file or a folder")
    settings = ReportOptions(**_settings_in(given, ReportOptions) | options)
    sources = [
        part for source in given for part in (files_to_report(os.fspath(source)) if _is_path(source) else [source])
    ]
    records: list[Stored] = [load_as(tuple(npz.COMMAND_OF), source) for source in sources]
    require_one_run(records, [_name(source, f"input {place}") for place, source in enumerate(sources, 1)])
    return Report(gather(Records.of(records), settings), settings.names_users)


@keywords_of(DigestOptions)
def digest(results: Stored | PathLike, **options: Any) -> Digest:
    """What changed in the last whole period, or between two spans of days, in a `run` folder or a stage's result."""
    from timeclust.reporting.digest_text import digest_of

    settings = DigestOptions(**_settings_in([results], DigestOptions) | options)
    if _is_path(results):
        results = file_with((Summary,), os.fspath(results))
    return Digest(**msgspec.structs.asdict(digest_of(load_as((Clusters, Summary), results), settings)))


@keywords_of(TableOptions)
def table(results: Stored | PathLike, name: TableName, **options: Any) -> DataFrame:
    """One of `export`'s tables as a pandas DataFrame, from any result, file or `run` folder that holds it."""
    from timeclust.export.results import Results
    from timeclust.export.writers import frame_of, pandas_module

    if not (isinstance(name, str) and name in TABLE_NAMES):
        raise OptionError(f"the second argument names a table: {either(TABLE_NAMES)}; got {reprlib.repr(name)}")
    pandas_module()
    settings = TableOptions(**_settings_in([results], TableOptions) | options)
    return frame_of(Results(results, settings.titles).table(name))


@keywords_of(TableOptions)
def query(results: Stored | PathLike, sql: str, **options: Any) -> DataFrame:
    """The result of one SQL query, run by DuckDB with each of `export`'s tables as a view."""
    from timeclust.export.query import answer_to
    from timeclust.export.results import Results

    require_type("sql", sql, str)
    settings = TableOptions(**_settings_in([results], TableOptions) | options)
    with answer_to(sql, Results(results, settings.titles)) as answer:
        return answer.frame()


@keywords_of()
def load(path: PathLike) -> Stored:
    """Open any stage's file."""
    require_type("path", path, PathLike)
    return npz.load(path)


@keywords_of()
def save(record: Stored | Report | Digest, path: PathLike) -> None:
    """Write any stage's result as an .npz file, or a report or digest as its name's suffix says."""
    require_type("path", path, PathLike)
    if isinstance(record, Report | Digest):
        record.save(path)
        return
    if not isinstance(record, Stored):
        raise OptionError(f"save writes a stage's result, a report or a digest; got a {type(record).__name__}")
    refuse_to_replace_a_log(os.fspath(path))
    format_for(path, RECORD_FORMATS)
    if holds_history(os.fspath(path)) and not _extends_file(record, path):
        refuse_to_replace_history(os.fspath(path))
    npz.save(record, path)


def _extends_file(record: Stored, path: PathLike) -> bool:
    """Whether the record is events that have been appended to, and count all the lines of those in the file."""
    return isinstance(record, Events) and record.appended and record.lines >= load_as(Events, path).lines


def _settings_in(sources: Iterable[Any], kind: type[Options]) -> dict[str, Any]:
    """What the settings files of any `run` folders among `sources` say of these options."""
    from timeclust.unattended.settings import read_settings

    paths = list(filter(_is_path, sources))
    files = [os.path.join(path, SETTINGS_FILE) for path in paths]
    settings = [kept_titles(paths), *(read_settings(file) for file in files if os.path.lexists(file))]
    return {name: value for found in settings for name, value in found.items() if name in kind.declared()}


def _is_path(source: object) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike)


def _combined(command: str, events: Iterable[Any]) -> Events:
    from timeclust.summary.combine import combine

    if not (sources := _flattened(events)):
        raise OptionError(f"{command} needs some events")
    names = [_name(source, f"input {place}") for place, source in enumerate(sources, 1)]
    return combine([load_as(Events, source) for source in sources], names)


def _name(source: Stored | PathLike, otherwise: str) -> str:
    return name_of(source) if _is_path(source) else otherwise


def _flattened(arguments: Iterable[Any]) -> list[Any]:
    """The arguments as one list, where any of them may itself be a list."""

    def is_one(source: object) -> bool:
        return not isinstance(source, Iterable) or _is_path(source) or is_frame(source)

    return [item for source in arguments for item in ([source] if is_one(source) else source)]
