"""The findings: all that a report says, as plain data. The JSON report is this object, less `CHART_FIELDS`."""

from collections.abc import Sequence
from typing import Any, TypeVar

from msgspec import Struct

from timeclust.changes.findings import Change, Figures, Problem
from timeclust.changes.states import StateEvent
from timeclust.reporting.nouns import OF_SEQUENCES, Nouns, of_logs
from timeclust.store.advice import Backtest, CacheTest
from timeclust.store.clusters import Aspects, Gain
from timeclust.store.problems import Robot
from timeclust.store.summary import Embedded, Habit, Hint, Step, Timeline

SCHEMA_VERSION = 1
# The text and HTML reports show this many groups of a kind. JSON and exports hold them all.
MOST_DRAWN = 30
# Below this, a prefetch wastes more than four fetches for each one that it saves.
LEAST_PREFETCH_CHANCE = 0.2
# Bounded samples that only pictures need.
CHART_FIELDS = ("page_vectors", "member_paths")

# Some fields of a finding, by name.
Found = dict[str, Any]
Group = TypeVar("Group", bound="Cluster | Metacluster")


class Finding(Struct, omit_defaults=True, kw_only=True):
    """A field that is None is one that the files cannot supply, and is left out of the JSON."""


class ParseCounts(Finding):
    """What came of the logs' lines."""

    lines: int
    malformed: int
    views: int


class Sample(Finding):
    """Under --sample: the share of users that was kept, and the whole audience as estimated from it."""

    fraction: float
    users: int
    views: int


class Rate(Finding):
    """How many of some users or visits reached a goal, with a 95% interval."""

    count: int
    out_of: int
    rate: float
    interval: list[float]


class Visiting(Finding):
    """How some users' visits went. Shares are of their visits, largest first."""

    visits: int | None = None
    depth: float | None = None  # Views a visit.
    sources: dict[str, float] | None = None  # None where no referrer is logged...
    devices: dict[str, float] | None = None  # ...or no agent.
    referrers: dict[str, float] | None = None  # The first few other sites, of those that sent enough users.
    entries: dict[str, float] | None = None  # The first few.
    exits: dict[str, float] | None = None
    goals: dict[str, Rate] | None = None  # Over users.


class Difference(Finding):
    """A rate of reaching a goal that differs from all the others' by more than chance."""

    of: str  # cluster, metacluster, source or device.
    subject: str  # An id or a value.
    own: Rate
    others: Rate


class GoalFindings(Finding):
    """Who reached one goal."""

    users: int
    rate: float
    interval: list[float]
    visits: int
    differences: list[Difference]  # The clearest first.
    by_source: dict[str, Rate] | None = None  # Over visits.
    by_device: dict[str, Rate] | None = None
    # The clusters and metaclusters that the goal's own pages formed, by kind. They are in no difference.
    own_groups: dict[str, list[int]] | None = None


class Audience(Visiting, kw_only=True):
    """All the users who count."""

    users: int
    views: int
    pages: int
    period: list[str]
    window: str
    windows: list[str]
    frames: list[str]
    frame_shares: list[float]
    top_pages: dict[str, int]  # By their number of users.
    left_out: int  # The users whom robot rules and options removed.
    habit: Habit | None = None
    timeline: Timeline | None = None
    by_window: list[int] | None = None  # Users.


class SequenceTable(Finding):
    """In place of an audience, where the states came ready-made."""

    users: int
    windows: list[str]
    by_window: list[int]  # The users who have a state.


class PageMark(Finding):
    """How much a group reads one page, or any page of one folder."""

    page: str
    share: float  # Of the group's members, who read it.
    lift: float  # That share over the same among all users.
    is_folder: bool = False

    @property
    def label(self) -> str:
        return f"{self.page} (folder)" if self.is_folder else self.page


class Cluster(Visiting, kw_only=True):
    """A cluster's card."""

    id: int
    name: str
    size: int
    share: float
    pages: list[PageMark]  # Those that set it apart...
    top_pages: list[PageMark]  # ...those that most members read...
    named_pages: list[PageMark]  # ...and the pages and folders that its name gives.
    leftovers: float  # The share of members who read pages that are not counted under a name of their own.
    view_share: float
    stability: float
    recurs: bool
    when: str
    frames: dict[str, float]  # The mean member's share of views in each.
    by_window: list[int] | None = None  # The members who came in each...
    share_by_window: list[float] | None = None  # ...and their share of all who did.
    users: list[str] | None = None


class Together(Finding):
    """The clusters, or the metaclusters, that do not recur."""

    ids: list[int]
    size: int
    share: float
    top_pages: list[PageMark] | None = None  # Of clusters that have enough members between them.


class State(Finding, kw_only=True):
    """Its size counts a user once for each window that they spent in it."""

    id: int
    letter: str = ""  # What the reports show in place of the id, which clusters use too. A table's states need none.
    name: str
    size: int
    share: float
    pages: list[PageMark] | None = None
    top_pages: list[PageMark] | None = None
    named_pages: list[PageMark] | None = None
    by_window: list[int]


class Outlier(Finding):
    """A member whose path is far from the representative's."""

    distance: int
    edits: list[str]
    user: str | None = None


class Metacluster(Finding):
    """A metacluster's card."""

    id: int
    name: str
    size: int
    share: float
    representative: list[int]
    theme: str
    breadth: float
    active_windows: float
    states: dict[int, float]  # The share of members' active windows in each.
    movement: dict[str, int]
    outlier_count: int
    outliers: list[Outlier]  # The farthest few.
    stability: float
    recurs: bool
    named_pages: list[PageMark] | None = None  # The pages and folders that its name gives.
    goals: dict[str, Rate] | None = None  # Over users.
    representative_user: str | None = None
    users: list[str] | None = None


class Objective(Finding):
    """What the clustering minimised, before and after its last phase."""

    algorithm: str
    alpha: float
    initial: float
    final: float
    improvement: float
    moved: int


class TrustFindings(Finding):
    """How far the clusters can be trusted."""

    verdict: str  # none, weak, moderate or strong.
    stability: float
    steady: int  # The number of clusters that recur.
    observed: Aspects
    shuffled: Aspects
    held_out: Aspects | None = None
    gain: Gain | None = None


class Flow(Finding):
    """The moves from one state to another, or to itself."""

    source: int
    target: int
    users: int
    share: float  # Of the flows from that source.


class Trend(Finding):
    """One of the digest's trends, in the units of the charts."""

    cluster: int | None  # None for the whole audience.
    since: str  # The first window of the later days.
    users: list[float]  # In the mean window of the earlier days, and of the later.
    share: list[float]  # Of all users then.


class Compared(Finding):
    """What the digest compared, as in its own JSON."""

    note: str
    period: list[str] | None = None
    baseline: list[str] | None = None
    outcome: str | None = None
    trends: list[Change] | None = None
    trends_outcome: str | None = None
    figures: Figures | None = None


class Metaclustering(Finding):
    """How the metaclusters were made, and how well they fit."""

    users: int
    left_out: int
    explained: float
    silhouette: float
    landmarks: int
    k_scores: dict[int, float]
    algorithm: str
    verdict: str  # none, weak, moderate or strong.
    stability: float


class Suggestion(Finding):
    """The pages to offer for a group, a page or a frame, with their scores."""

    subject: str
    pages: dict[str, float]


class Trouble(Finding):
    """A page that may need restructuring."""

    page: str
    reason: str
    count: int
    out_of: int
    share: float
    usual: float


class AdviceFindings(Finding):
    """The first few of each kind of advice, and how it did in the backtests."""

    clusters: list[Suggestion]
    metaclusters: list[Suggestion]
    prefetch: list[Suggestion]  # The first few of...
    prefetch_pages: int  # ...the pages whose next page is likely enough.
    cache: list[Suggestion]
    restructure: list[Trouble]
    backtest: Backtest | None = None
    cache_backtest: CacheTest | None = None
    prefetch_hit_rate: float | None = None


class ProblemFindings(Finding):
    """The errors that people met."""

    users: int
    requests: int
    errors: int  # All of the log's 4xx and 5xx, robots' too.
    count: int  # Of distinct problems...
    rows: list[Problem]  # ...and the first few, with the most users first.
    since: str | None = None  # The first day on which they were stored, if earlier ones lack them.


class RobotFindings(Finding):
    """What robots cost."""

    requests: int
    bytes: int | None
    share: float | None  # Of all lines. None where options limit the time, which the count of lines ignores.
    by_kind: dict[str, int]  # Requests, the most first.
    count: int  # Of robots and rules...
    rows: list[Robot]  # ...and the first few.


class PageFigures(Finding):
    """One page's row for everyone in `export pages`."""

    page: str
    users: int
    views: int
    entries: int | None
    exits: int | None


class PeriodFigures(Finding):
    """One window's row for everyone in `export periods`."""

    window: str
    users: int
    new_users: int
    visits: int | None
    views: int


class GoalPath(Finding):
    """A goal's steps, and the users who reached each after those before it."""

    goal: str
    patterns: list[str]
    users: list[int | None]  # None where that is not known, as for a form in a table of views.
    stopped_by_errors: list[int]  # Of those who got no further, the users who tried the next step and met an error.


class Retention(Finding):
    """Whether users come back."""

    returned: int  # The users who came in more than one window.
    # By the number of windows after their first: the users who came then, of those who could have in a whole window.
    later: dict[int, Rate]


class ClusterPaths(Finding):
    """Where one cluster's members went."""

    returned: int  # Those who came in more than one window.
    states: dict[int, float]  # The share of members' windows in each state, the largest first.
    metaclusters: dict[int, int]  # The members in each, the most first.


class User(Finding):
    """The one user, or sequence, that --user names."""

    name: str
    views: int | None = None
    pages: dict[str, int] | None = None
    frames: dict[str, int] | None = None
    dropped: str | None = None  # The step of the funnel that removed them.
    cluster: int | None = None
    initial_cluster: int | None = None
    probability: float | None = None
    trajectory: list[int] | None = None
    movement: str | None = None
    metacluster: int | None = None
    edits: list[str] | None = None


class Findings(Finding):
    """Every section's findings. The fields are the JSON report's keys, in order."""

    schema_version: int
    version: str
    notices: list[str]
    options: dict[str, dict[str, Any]]
    hints: list[Hint]
    names_digest: str | None = None  # Of what --names gave, so that `run` can tell when that changes.
    sources: list[str] | None = None
    funnel: list[Step] | None = None
    embedded: list[Embedded] | None = None
    parse: ParseCounts | None = None
    sample: Sample | None = None
    audience: Audience | None = None
    sequences: SequenceTable | None = None
    clusters: list[Cluster] | None = None
    other_clusters: Together | None = None
    cluster_order: list[int] | None = None  # Ids, with related clusters together.
    page_shares: dict[str, list[float]] | None = None  # For some telling pages, each cluster's share of members.
    goals: dict[str, GoalFindings] | None = None
    changes: list[Change] | None = None  # The weekly digest's, and then the log's earlier gaps.
    digest: Compared | None = None
    trends: list[Trend] | None = None  # Largest first. None if a large one could have been missed.
    objective: Objective | None = None
    explained: Aspects | None = None
    silhouette: float | None = None
    k_scores: dict[int, float] | None = None
    trust: TrustFindings | None = None
    states: list[State] | None = None
    flows: list[Flow] | None = None
    state_events: list[StateEvent] | None = None
    movement: dict[str, int] | None = None
    metaclusters: list[Metacluster] | None = None
    other_metaclusters: Together | None = None
    metaclustering: Metaclustering | None = None
    advice: AdviceFindings | None = None
    user: User | None = None
    problems: ProblemFindings | None = None
    robots: RobotFindings | None = None
    pages: list[PageFigures] | None = None  # The first few, with the most users first.
    periods: list[PeriodFigures] | None = None
    steps: list[GoalPath] | None = None  # Of the goals that have several.
    retention: Retention | None = None
    cluster_paths: dict[int, ClusterPaths] | None = None
    titles: dict[str, str] | None = None  # Of the pages that the report names, from --titles.
    titles_digest: str | None = None  # Of that whole file, so that `run` can tell when it changes.
    page_vectors: dict[int, list[list[float]]] | None = None  # For each cluster, some members' rows.
    member_paths: dict[int, list[list[int]]] | None = None  # For each metacluster, some members' paths.

    @property
    def windows(self) -> list[str]:
        return source.windows if (source := self.audience or self.sequences) else []

    @property
    def nouns(self) -> Nouns:
        if self.sequences:
            return OF_SEQUENCES
        return of_logs(self.audience.window if self.audience else "")

    @property
    def is_full(self) -> bool:
        """Whether every figure is shown at once. Without users, there is little else to show."""
        return bool(self.options["report"]["full"]) or not (self.audience and self.audience.users)

    def title_of(self, page: str) -> str:
        """A page's title, or nothing."""
        return (self.titles or {}).get(page, "")

    def state(self, id_: int) -> State:
        """The state with this id."""
        return next(state for state in self.states or [] if state.id == id_)

    def ordered_clusters(self) -> list[Cluster]:
        """All the clusters, with related ones together."""
        by_id = {cluster.id: cluster for cluster in self.clusters or []}
        return [by_id[id_] for id_ in self.cluster_order or []]

    def drawn_clusters(self) -> list[Cluster]:
        """Those that the text and HTML reports show one by one."""
        return recurring(self.ordered_clusters())[:MOST_DRAWN]

    def drawn_metaclusters(self) -> list[Metacluster]:
        """Those that the text and HTML reports show one by one."""
        return recurring(self.metaclusters)[:MOST_DRAWN]

    @property
    def groups(self) -> Sequence[Cluster | Metacluster]:
        """The groups that the report opens with: the clusters of a log, or the metaclusters of sequences."""
        return (self.metaclusters if self.sequences else self.clusters) or []


def recurring(groups: Sequence[Group] | None) -> list[Group]:
    """The groups that may be named as findings."""
    return [group for group in groups or [] if group.recurs]
