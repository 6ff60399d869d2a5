"""The table of what the digest watches among the audience: goals, groups, sections, pages and sources.

To watch something more, write a function that lists its members, and add a row to `FAMILIES`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.changes.daily_users import DailyUsers
from timeclust.changes.wording import SOURCES, with_title
from timeclust.store.record import Int32
from timeclust.summary.page_names import Naming


class Members(NamedTuple):
    """Who belongs to a family's subjects: `user_day[i]` belongs to the one called `names[subject[i]]`.

    Pairs may repeat. A user-day of -1 is ignored, and so is a subject whose name is empty.
    """

    names: Sequence[str]
    user_day: NDArray[np.integer]
    subject: NDArray[np.integer]
    ids: Sequence[int] | None = None  # One for each name, where the subjects are groups.


class Family(NamedTuple):
    """Subjects of one sort, such as all pages, which are tested together and told alike."""

    name: str
    kind: str  # What the JSON calls its changes.
    lead: str  # How its sentences begin, with {} for the subject.
    risk: float  # The chance of a false alarm in one comparison, which its subjects share.
    members: Callable[[DailyUsers], Members | None]  # None where the files cannot say.
    implied: tuple[str, ...] = ()  # The causes that a subject's own name gives already.
    words: Mapping[str, str] = {}  # How sentences say a subject's name, where that differs from the JSON.


class Subject(NamedTuple):
    """One thing whose users are counted day by day, such as one page."""

    family: Family
    name: str
    user_days: Int32  # Sorted and distinct.
    id: int | None = None
    words: str = ""  # How sentences say it, if not by its name.

    @property
    def title(self) -> str:
        """How a sentence about it begins."""
        return self.family.lead.format(self.words or self.name)


def subjects_of(daily: DailyUsers, families: Sequence[Family]) -> Iterator[Subject]:
    """Every subject that has a name and a user, in the order of the families."""
    from scipy.sparse import csr_array

    for family in families:
        members = family.members(daily)
        if members is None or not len(members.names):
            continue
        is_compared = members.user_day >= 0
        pairs = (members.subject[is_compared], members.user_day[is_compared])
        # Building a sparse matrix sorts the pairs by subject and merges repeats, in linear time.
        matrix = csr_array((np.ones(len(pairs[0]), bool), pairs), shape=(len(members.names), len(daily)))
        for row, name in enumerate(members.names):
            user_days = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
            if name and len(user_days):
                words = with_title(name, daily.hours.titles) if family.kind == "page" else family.words.get(name, "")
                yield Subject(family, name, user_days, members.ids[row] if members.ids else None, words)


def _goals(daily: DailyUsers) -> Members:
    reached = daily.summary.reached
    return Members(daily.summary.goals, daily.of_visit[reached.visit], reached.goal)


def _clusters(daily: DailyUsers) -> Members | None:
    if not daily.clusters:
        return None
    names = {id_: daily.clusters.groups.names[id_] for id_ in daily.clusters.recurring}
    return _groups(daily, "cluster", names, daily.clusters.labels[daily.first_visit.user])


def _states(daily: DailyUsers) -> Members | None:
    if not (daily.clusters and len(daily.clusters.states)):
        return None
    return _groups(daily, "state", daily.clusters.state_groups.names, daily.states())


def _groups(daily: DailyUsers, kind: str, names: dict[int, str], labels: NDArray[np.integer]) -> Members:
    ids = sorted(names)
    user_days = np.flatnonzero(np.isin(labels, ids))
    shown = [daily.given_names.get((kind, id_), names[id_]) for id_ in ids]
    return Members(shown, user_days, np.searchsorted(ids, labels[user_days]), ids)


def _sections(daily: DailyUsers) -> Members | None:
    """A section is a top folder that holds more than one page."""
    if not len(daily.summary.viewed):
        return None
    folders = Naming.of(map(_top_folder, daily.summary.shown_pages.tolist()))
    sizes = np.bincount(folders.ids).tolist()
    sections = folders.renamed(name if size > 1 else "" for name, size in zip(folders.names, sizes, strict=True))
    return Members(sections.names.tolist(), daily.of_view, sections.ids[daily.summary.viewed])


def _top_folder(page: str) -> str:
    parts = page.split("/", 2)
    return f"{parts[0]}/{parts[1]}/" if len(parts) > 2 else ""


def _pages(daily: DailyUsers) -> Members | None:
    if not len(daily.summary.viewed):
        return None
    return Members(daily.page_names, daily.of_view, daily.summary.viewed)


def _sources(daily: DailyUsers) -> Members:
    return Members(daily.source_names, daily.everyone, daily.first_visit.source)


def _referrers(daily: DailyUsers) -> Members:
    return Members(daily.referrer_names, daily.everyone, daily.first_visit.referrer)


GOALS = Family("goal", "goal", 'The goal "{}"', 0.003, _goals)
CLUSTERS = Family("cluster", "cluster", 'The group "{}"', 0.016, _clusters)
# Where two subjects tell of one event equally well, the earlier is named.
FAMILIES = (
    GOALS,
    CLUSTERS,
    Family("section", "page", "The section {}", 0.001, _sections),
    Family("page", "page", "The page {}", 0.001, _pages),
    Family("source", "source", "Traffic from {}", 0.001, _sources, implied=("source",), words=SOURCES),
    Family("referrer", "source", "Traffic from {}", 0.001, _referrers, implied=("source", "referrer")),
    Family("state", "state", 'The state "{}"', 0.001, _states),
)
# The whole site has no share to test, so it is tested apart, after the others.
TRAFFIC = Family("traffic", "traffic", "Traffic", 0.0005, lambda daily: None)
