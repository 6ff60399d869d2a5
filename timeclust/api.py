"""The stages as Python functions. Options are the commands', as keywords; inputs are records or paths.

Each function imports its stage when it is called, so that importing timeclust loads neither NumPy nor Numba.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from timeclust.advice.options import AdviceOptions
from timeclust.changes.options import DigestOptions
from timeclust.errors import OptionError
from timeclust.logs.guard import refuse_to_replace_a_log
from timeclust.logs.options import ParseOptions
from timeclust.model.options import ClusterOptions
from timeclust.runtime.declaration import keywords_of
from timeclust.runtime.files import PathLike
from timeclust.runtime.tables import is_frame
from timeclust.runtime.workers import worker_count
from timeclust.summary.options import SummaryOptions
from timeclust.trajectories.options import MetaclusterOptions

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from timeclust.changes.findings import Digest
    from timeclust.store.advice import Advice
    from timeclust.store.clusters import Clusters, Metaclusters
    from timeclust.store.events import Events
    from timeclust.store.npz import Stored
    from timeclust.store.summary import Summary


@keywords_of(ParseOptions)
def parse(
    *logs: PathLike | Iterable[PathLike],
    append: bool = False,
    to: Events | PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> Events:
    """Read logs into views. With `to`, add only what those events lack; if that is nothing, return them.

    `append`, which `to` implies, leaves a half-written line or archive for the next call.
    """
    from timeclust.logs import parse as stage
    from timeclust.store.events import Events
    from timeclust.store.npz import load_as

    return stage.parse(
        _flattened(logs),
        ParseOptions(**_plain(options)),
        stored=None if to is None else load_as(Events, to),
        appending=append or to is not None,
        jobs=worker_count(jobs),
        scheduler=scheduler,
    )


@keywords_of(SummaryOptions)
def summarize(*events: Events | PathLike | Iterable[Events | PathLike], **options: Any) -> Summary:
    """Count people's views by user, page, window and frame."""
    from timeclust.summary import summarize as stage

    settings = SummaryOptions(**_plain(options))
    return stage.summarize(_combined("summarize", events), settings)


@keywords_of(ClusterOptions)
def cluster(
    summary: Stored | PathLike, *, previous: Stored | PathLike | None = None, jobs: int | None = None, **options: Any
) -> Clusters:
    """Group users by their pages and times, and find their state in each window."""
    from timeclust.model import cluster as stage
    from timeclust.store.clusters import Clusters
    from timeclust.store.npz import load_as
    from timeclust.store.summary import Summary

    settings = ClusterOptions(**_plain(options))
    earlier = None if previous is None else load_as(Clusters, previous)
    return stage.cluster(load_as(Summary, summary), settings, earlier, worker_count(jobs))


@keywords_of(MetaclusterOptions)
def metacluster(
    clusters: Stored | PathLike, *, previous: Stored | PathLike | None = None, jobs: int | None = None, **options: Any
) -> Metaclusters:
    """Group users by their paths between states."""
    from timeclust.store.clusters import Clusters, Metaclusters
    from timeclust.store.npz import load_as
    from timeclust.trajectories import metacluster as stage

    settings = MetaclusterOptions(**_plain(options))
    earlier = None if previous is None else load_as(Metaclusters, previous)
    return stage.metacluster(load_as(Clusters, clusters), settings, earlier, worker_count(jobs))


def assign(
    model: Stored | PathLike, *events: Events | PathLike | Iterable[Events | PathLike], jobs: int | None = None
) -> Clusters | Metaclusters:
    """Place new users in a model's groups. The result is of the model's kind, with its ids and names."""
    from timeclust.model import assign as in_clusters
    from timeclust.store.clusters import Clusters, Metaclusters
    from timeclust.store.npz import load_as
    from timeclust.trajectories import assign as in_metaclusters
    from timeclust.trajectories.metacluster import with_model

    known: Any = with_model(load_as((Metaclusters, Clusters), model))
    clusters = in_clusters.assign(load_as(Clusters, known), _combined("assign", events), worker_count(jobs))
    return in_metaclusters.assign(known, clusters, worker_count(jobs)) if isinstance(known, Metaclusters) else clusters


@keywords_of(AdviceOptions)
def advise(
    events: Events | PathLike, clusters: Stored | PathLike, *, jobs: int | None = None, **options: Any
) -> Advice:
    """Backtested advice. Given clusters rather than metaclusters, it finds those with the default options."""
    from contextlib import suppress

    from timeclust.advice import advise as stage
    from timeclust.errors import TooLittleData
    from timeclust.store.clusters import Clusters, Metaclusters
    from timeclust.store.events import Events
    from timeclust.store.lineage import require_one_run
    from timeclust.store.npz import load_as

    settings, views = AdviceOptions(**_plain(options)), load_as(Events, events)
    groups: Clusters | Metaclusters = load_as((Metaclusters, Clusters), clusters)
    require_one_run([views, groups], [_name(events, "the events"), _name(clusters, "the clusters")])
    if isinstance(groups, Clusters):
        with suppress(TooLittleData):
            groups = metacluster(groups, jobs=jobs)
    return stage.advise(views, groups, settings, worker_count(jobs))


def edit_distances(a: ArrayLike, *, jobs: int | None = None) -> NDArray[Any]:
    """The n x n Levenshtein matrix of an (n, length) array of non-negative integers."""
    from timeclust.trajectories import edit_distance

    return edit_distance.edit_distances(a, worker_count(jobs))


@keywords_of(DigestOptions)
def digest(results: Stored | PathLike, **options: Any) -> Digest:
    """What changed in the last whole period of a `run` folder, a summary or a later stage's result."""
    from timeclust.report.digest import digest_of
    from timeclust.store.clusters import Clusters
    from timeclust.store.folder import file_with
    from timeclust.store.npz import load_as
    from timeclust.store.summary import Summary

    settings = DigestOptions(**_plain(options))
    if isinstance(results, str | os.PathLike):
        results = file_with((Summary,), os.fspath(results))
    return digest_of(load_as((Clusters, Summary), results), settings)


def load(path: PathLike) -> Stored:
    """Open any stage's file."""
    from timeclust.store import npz

    return npz.load(path)


def save(record: Stored, path: PathLike) -> None:
    """Write any stage's result, as the commands do."""
    from timeclust.store import npz

    refuse_to_replace_a_log(os.fspath(path))
    npz.save(record, path)


def _combined(command: str, events: Iterable[Any]) -> Events:
    from timeclust.store.events import Events
    from timeclust.store.npz import load_as
    from timeclust.summary.summarize import combine

    if not (sources := _flattened(events)):
        raise OptionError(f"{command} needs some events")
    names = [_name(each, f"input {place}") for place, each in enumerate(sources, 1)]
    return combine([load_as(Events, source) for source in sources], names)


def _name(source: Stored | PathLike, otherwise: str) -> str:
    from timeclust.store.npz import name_of

    return name_of(source) if isinstance(source, str | os.PathLike) else otherwise


def _flattened(arguments: Iterable[Any]) -> list[Any]:
    def is_one(each: object) -> bool:
        return not isinstance(each, Iterable) or isinstance(each, str | os.PathLike) or is_frame(each)

    return [item for each in arguments for item in ([each] if is_one(each) else each)]


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    """NumPy's numbers as Python's, for a loop such as `for k in np.arange(2, 9)`."""
    return {
        name: value.item() if hasattr(value, "dtype") and not value.ndim else value for name, value in options.items()
    }
