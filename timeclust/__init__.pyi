# Generated from api.py and the declared options by `make docs`.

from collections.abc import Iterable
from collections.abc import Mapping
from datetime import date
from numpy.typing import ArrayLike
from numpy.typing import NDArray
from pandas import DataFrame
from timeclust.errors import DataError
from timeclust.errors import OptionError
from timeclust.errors import TimeclustError
from timeclust.reporting.options import TableName
from timeclust.reporting.render import Digest
from timeclust.reporting.render import Report
from timeclust.runtime.files import PathLike
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters
from timeclust.store.clusters import Metaclusters
from timeclust.store.events import Events
from timeclust.store.npz import Stored
from timeclust.store.summary import Summary
from typing import Any
from typing import Literal

__version__: str
__all__ = [
    'Advice',
    'Clusters',
    'DataError',
    'Digest',
    'Events',
    'Metaclusters',
    'OptionError',
    'Report',
    'Summary',
    'TimeclustError',
    'advise',
    'assign',
    'cluster',
    'digest',
    'edit_distances',
    'load',
    'metacluster',
    'parse',
    'query',
    'report',
    'save',
    'summarize',
    'sweep',
    'table',
]

def advise(
    events: Events | PathLike,
    clusters: Stored | PathLike,
    *,
    jobs: int | None = None,
    top: int = 5,
    cache_pages: int = 20,
) -> Advice:
    """Backtested advice. Given clusters rather than metaclusters, it finds those with the default options.

    Keyword Args:
        top: Pages to recommend to each user, and to prefetch after each page.
        cache_pages: The cache's budget, in pages.
        jobs: Threads to use. By default, all CPUs.
    """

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

    Keyword Args:
        scheduler: Run on the Dask cluster at this address.
        jobs: Threads to use. By default, all CPUs.
    """

def cluster(
    summary: Stored | PathLike,
    *,
    previous: Stored | PathLike | None = None,
    jobs: int | None = None,
    k: int | Literal['auto'] = 'auto',
    algorithm: Literal['mixture', 'balanced', 'pages', 'page-tune-time', 'time-tune-page', 'binding'] = 'mixture',
    alpha: float | Literal['auto'] = 'auto',
    scale: Literal['counts', 'profile'] | None = None,
    init: Literal['k-means++', 'random'] = 'k-means++',
    restarts: int | None = None,
    seed: int = 0,
    states: Literal['pooled', 'per-window'] = 'pooled',
    window_k: int | Literal['auto'] = 'auto',
    window_algorithm: Literal['mixture', 'balanced', 'pages', 'page-tune-time', 'time-tune-page', 'binding'] = 'mixture',
    cumulative: bool = False,
) -> Clusters:
    """Group users by their pages and times, and find their state in each window.

    Keyword Args:
        k: The number of clusters.
        algorithm: What to optimise.
        alpha: The weight of pages against time, from 0 to 1.
        scale: Raw counts, or profiles: visits for a mixture, else unit rows of square roots. By
            default, counts for the first paper's algorithms, else profile.
        init: How to choose the first centres. The first paper's are random.
        restarts: Keep the best of this many starts or, for a mixture, ways to split a group. By
            default, 5, or 20 for the first paper's algorithms on up to 5,000 users.
        seed: The same input and seed give the same bytes.
        states: Cluster all windows together, or each afresh.
        window_k: The number of states.
        window_algorithm: What to optimise within windows.
        cumulative: A user's row in a window holds all their views so far.
        jobs: Threads to use. By default, all CPUs.
    """

def digest(
    results: Stored | PathLike,
    *,
    period: str = '1w',
    baseline: str | None = None,
    names: str | PathLike | None = None,
    titles: str | PathLike | None = None,
) -> Digest:
    """What changed in the last whole period, or between two spans of days, in a `run` folder or a stage's result.

    Keyword Args:
        period: The last whole 1d, 1w, 2w or 1mo, or days such as 2025-03-10..2025-03-23.
        baseline: The days to compare the period with. By default, the days before it.
        names: Your own names for groups: an id and a name on each line.
        titles: Pages' titles: a table of URL or path, and title.
    """

def edit_distances(
    a: ArrayLike,
    *,
    substitution: ArrayLike | None = None,
    indel: float = 1.0,
    jobs: int | None = None,
) -> NDArray[Any]:
    """The n x n Levenshtein matrix of an (n, length) array of non-negative integers.

    With costs it is optimal matching, in floats: swapping states i and j costs `substitution[i, j]`, and inserting or
    deleting one costs `indel`.

    Keyword Args:
        jobs: Threads to use. By default, all CPUs.
    """

def load(
    path: PathLike,
) -> Stored:
    """Open any stage's file."""

def metacluster(
    clusters: Stored | PathLike | DataFrame | ArrayLike,
    *,
    periods: str | None = None,
    previous: Stored | PathLike | None = None,
    jobs: int | None = None,
    k: int | Literal['auto'] = 'auto',
    min_windows: int = 2,
    distance: Literal['nearest', 'filled', 'edit', 'relative'] = 'nearest',
    costs: str | PathLike | None = None,
    indel: float = 1.0,
    meta_algorithm: Literal['k-means', 'k-medoids'] | None = None,
    seed: int = 0,
) -> Metaclusters:
    """Group users by their paths between states.

    In place of clusters, it takes sequences: a table or a data frame with an id and then a column for each period, or
    an array of user by period. An empty cell, None or NaN is absent. The result's `labels` are in the rows' order.
    Covariates are left out; `periods`, such as "a15..a30", names the first and last period where they are in doubt.

    Keyword Args:
        k: The number of metaclusters.
        min_windows: Leave out users active in fewer windows.
        distance: Absences take the nearest state, or the last; count, as in the paper; or count
            relative to activity.
        costs: What swapping two states costs: unit, similarity, transitions, or as a table in FILE
            says. By default, similarity for a log under nearest, else unit.
        indel: What inserting or deleting a state costs.
        meta_algorithm: Group vectors of distances, as in the paper, or group around real paths. By
            default, k-means; for sequences, k-medoids.
        seed: The same input and seed give the same bytes.
        jobs: Threads to use. By default, all CPUs.
    """

def parse(
    *logs: PathLike | DataFrame | Iterable[PathLike | DataFrame],
    append: bool = False,
    to: Events | PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    log_format: str = 'auto',
    log_tz: str = 'UTC',
    user_by: str = 'address',
    keep_query: str | Iterable[str] = (),
    trusted_proxy: str | Iterable[str] = (),
    retain: str | None = None,
    pseudonymize: str | PathLike | None = None,
    columns: str | Iterable[str] | Mapping[str, str] = (),
    date_order: Literal['day-first', 'month-first'] | None = None,
    sample: float | None = None,
) -> Events:
    """Read logs or tables into views. With `to`, add only what those events lack; if that is nothing, return them.

    `append`, which `to` implies, leaves a half-written line or archive for the next call.

    Keyword Args:
        log_format: A format's name, or an Apache LogFormat or nginx log_format string.
        log_tz: The zone of times that are logged without one.
        user_by: address, address+agent, auth, or a field of the format, such as a cookie.
        keep_query: A query parameter that is part of the page. By default, p, id, title and their like,
            on scripts and the home page.
        trusted_proxy: A proxy whose forwarded list is believed.
        retain: Drop views this much older than the newest, such as 90d.
        pseudonymize: Store a keyed hash in place of each user.
        columns: A table's columns or a JSON log's keys, such as
            user=visitor_id,time=timestamp,page=url.
        date_order: How a table's dates such as 01/02/2025 read.
        sample: Keep only this share of users, the same ones every time.
        scheduler: Run on the Dask cluster at this address.
        jobs: Threads to use. By default, all CPUs.
    """

def query(
    results: Stored | PathLike,
    sql: str,
    *,
    titles: str | PathLike | None = None,
) -> DataFrame:
    """The result of one SQL query, run by DuckDB with each of `export`'s tables as a view.

    Keyword Args:
        titles: Pages' titles: a table of URL or path, and title.
    """

def report(
    *results: Stored | PathLike | Iterable[Stored | PathLike],
    show_users: bool = False,
    names: str | PathLike | None = None,
    titles: str | PathLike | None = None,
    user: str | None = None,
    full: bool = False,
) -> Report:
    """Say what was found in any stage's result and, if you have it, the advice; or in a `run` folder.

    The report prints as text and shows itself in a notebook. It also has `json()`, `html()` and `save(path)`.

    Keyword Args:
        show_users: Name users. Without it, the report holds no address or login.
        names: Your own names for groups: an id and a name on each line.
        titles: Pages' titles: a table of URL or path, and title.
        user: Show this user's pages, times and path.
        full: Give every figure: the long text, or HTML with nothing folded.
    """

def save(
    record: Stored | Report | Digest,
    path: PathLike,
) -> None:
    """Write any stage's result as an .npz file, or a report or digest as its name's suffix says."""

def summarize(
    *events: Events | PathLike | Iterable[Events | PathLike],
    frame: str = 'daypart',
    window: str = 'auto',
    tz: str | None = None,
    since: str | None | date = None,
    until: str | None | date = None,
    min_views: int = 1,
    min_page_users: int | None = None,
    top_pages: int | None = None,
    top_users: int | None = None,
    categories: str | PathLike | None = None,
    keep_robots: bool = False,
    keep_page: str | Iterable[str] = (),
    site: str | Iterable[str] = (),
    merge_sites: bool = False,
    include_page: str | Iterable[str] = (),
    exclude_page: str | Iterable[str] = (),
    include_agent: str | Iterable[str] = (),
    exclude_agent: str | Iterable[str] = (),
    include_user: str | Iterable[str] = (),
    exclude_user: str | Iterable[str] = (),
    goal: str | Iterable[str] | Mapping[str, str] = (),
) -> Summary:
    """Count people's views by user, page, window and frame.

    Keyword Args:
        frame: The time axis of a profile: daypart, hour, weekday, weekpart, a length such as 1d, or
            parts:N.
        window: The periods that are clustered on their own: a length such as 1w, auto or none.
        tz: The wall clock that frames and windows follow. By default, as logged.
        since: Count views from this date or time.
        until: Count views before this date or time.
        min_views: Drop users with fewer views.
        min_page_users: Fold pages with fewer users into their folder. By default, 1% of users, from 3
            to 50.
        top_pages: Keep only the most viewed pages.
        top_users: Then keep only the most active users.
        categories: Count categories in place of pages: a pattern and a name on each line.
        keep_robots: Skip the behavioural robot rules.
        keep_page: A page, though it looks embedded.
        site: Keep only this site.
        merge_sites: Treat all sites as one.
        include_page: Keep only pages that match.
        exclude_page: Drop pages that match.
        include_agent: Keep only agents that match.
        exclude_agent: Drop agents that match.
        include_user: Keep only users that match.
        exclude_user: Drop users that match.
        goal: A page to reach, as in booked=/thanks*, or a form to send, as in 'signup=POST /register'.
            Steps may lead up to it, as in 'buy=/basket > POST /pay'.
    """

def sweep(
    *inputs: Stored | PathLike | Iterable[Stored | PathLike],
    algorithm: str | Iterable[str] = 'mixture',
    k: int | Literal['auto'] | Iterable[int | Literal['auto']] | None = None,
    alpha: float | Literal['auto'] | Iterable[float | Literal['auto']] = 'auto',
    frame: str | Iterable[str] = 'daypart',
    seed: int | Iterable[int] = 0,
    labels: PathLike | Mapping[str, Any] | Iterable[PathLike | Mapping[str, Any]] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    scale: Literal['counts', 'profile'] | None = None,
    init: Literal['k-means++', 'random'] = 'k-means++',
    restarts: int | None = None,
    window: str = 'auto',
    tz: str | None = None,
    since: str | None | date = None,
    until: str | None | date = None,
    min_views: int = 1,
    min_page_users: int | None = None,
    top_pages: int | None = None,
    top_users: int | None = None,
    categories: str | PathLike | None = None,
    keep_robots: bool = False,
    keep_page: str | Iterable[str] = (),
    site: str | Iterable[str] = (),
    merge_sites: bool = False,
    include_page: str | Iterable[str] = (),
    exclude_page: str | Iterable[str] = (),
    include_agent: str | Iterable[str] = (),
    exclude_agent: str | Iterable[str] = (),
    include_user: str | Iterable[str] = (),
    exclude_user: str | Iterable[str] = (),
) -> list[dict[str, Any]]:
    """Score a grid on some events or summaries. The rows are the command's, and pandas.DataFrame takes them.

    `algorithm`, `k`, `alpha`, `frame` and `seed` each take one value or several. `labels` are the true ones, for each
    input: a file, or a dict or Series by user. `k` is by default auto, or as many as the labels name.

    Keyword Args:
        scale: Raw counts, or profiles: visits for a mixture, else unit rows of square roots. By
            default, counts for the first paper's algorithms, else profile.
        init: How to choose the first centres. The first paper's are random.
        restarts: Keep the best of this many starts or, for a mixture, ways to split a group. By
            default, 5, or 20 for the first paper's algorithms on up to 5,000 users.
        window: The periods that are clustered on their own: a length such as 1w, auto or none.
        tz: The wall clock that frames and windows follow. By default, as logged.
        since: Count views from this date or time.
        until: Count views before this date or time.
        min_views: Drop users with fewer views.
        min_page_users: Fold pages with fewer users into their folder. By default, 1% of users, from 3
            to 50.
        top_pages: Keep only the most viewed pages.
        top_users: Then keep only the most active users.
        categories: Count categories in place of pages: a pattern and a name on each line.
        keep_robots: Skip the behavioural robot rules.
        keep_page: A page, though it looks embedded.
        site: Keep only this site.
        merge_sites: Treat all sites as one.
        include_page: Keep only pages that match.
        exclude_page: Drop pages that match.
        include_agent: Keep only agents that match.
        exclude_agent: Drop agents that match.
        include_user: Keep only users that match.
        exclude_user: Drop users that match.
        scheduler: Run on the Dask cluster at this address.
        jobs: Threads to use. By default, all CPUs.
    """

def table(
    results: Stored | PathLike,
    name: TableName,
    *,
    titles: str | PathLike | None = None,
) -> DataFrame:
    """One of `export`'s tables as a pandas DataFrame, from any result, file or `run` folder that holds it.

    Keyword Args:
        titles: Pages' titles: a table of URL or path, and title.
    """
