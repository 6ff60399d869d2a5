"""Words for what a group reads. Whatever a name says, at least NAMED_SHARE of the group's members read."""

import bisect
import copy
import functools
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.rows import sparse_rows
from timeclust.clustering.sampling import FitSettings
from timeclust.runtime.messages import shortened
from timeclust.runtime.sorting import order_by, starts_of
from timeclust.runtime.statistics import TO_DESCRIBE, stands_out
from timeclust.store.record import Floats, Int32, Int64, n_distinct, ranges, sum_by
from timeclust.store.summary import Counts
from timeclust.summary.page_names import DEEPEST_FOLD, are_leftovers

NAMED_SHARE = 0.3
# The narrower of two topics is the better name if it tells this nearly as much.
NEARLY = 0.8
# A second topic is named if it is read this much, against the first.
SECOND = 0.6
_RARE = 0.01  # Below this share of a group's reading, a topic's lift is mostly noise.
_MARGIN = 0.03  # What a sample must show beyond NAMED_SHARE, for that to hold of all members.
_MOST_NAMESAKES = 20  # The namesakes that a group is compared with.
NO_TOPIC = "other pages"
_WORDS = {"/": "the home page"}


def is_telling(means: Floats, mean_squares: Floats, others: Floats, size: int, n_others: int) -> NDArray[np.bool_]:
    """Which pages set a group apart: those that its `size` members read clearly more than the `n_others` do.

    Each member has a figure for each page, such as its share of their reading, or 1 if they read it. `means` and
    `mean_squares` are over the members, and `others` is the mean over the rest.
    """
    # Were a page no more the group's than the others', a member's figure for it would vary this much.
    variance = others * np.maximum(mean_squares / np.maximum(means, 1e-12) - others, 0)
    return stands_out(means, others, len(means), variance * (1 / size + 1 / n_others))


class Topic(NamedTuple):
    """A page, or a folder with all that is under it."""

    path: str
    is_folder: bool

    def holds(self, other: "Topic") -> bool:
        """Whether the other topic is this one, or lies under it."""
        return self == other or (self.is_folder and (other.path + "/").startswith(self.path + "/"))

    def overlaps(self, other: "Topic") -> bool:
        """Whether either topic holds the other."""
        return self.holds(other) or other.holds(self)

    def __str__(self) -> str:
        return _WORDS.get(self.path, shortened(self.path))


@dataclass(frozen=True)
class _Readers:
    """A sample of one group's members, with one entry for each member and topic that they read."""

    member: Int32
    topic: Int32
    attention: Floats  # The topic's share of all that the member read.
    size: int
    least_share: float  # NAMED_SHARE, and a margin if this is a sample.

    @classmethod
    def of(cls, counts: Counts, starts: Int64, everyone: Int64, topics_of: Int32) -> "_Readers":
        """`starts` says where each user's counts begin."""
        members = everyone[FitSettings().sample(len(everyone), TO_DESCRIBE)]
        own = ranges(starts[members], starts[members + 1])
        member = np.arange(len(members), dtype=np.int32).repeat(starts[members + 1] - starts[members])
        readings = counts.readings[own]
        attention = readings / sum_by(member, readings)[member]
        # A count goes toward its page, and toward every folder above that.
        topics = topics_of[counts.page[own]]
        count, depth = np.nonzero(topics >= 0)
        rows = sparse_rows(
            member[count], topics[count, depth], attention[count].astype(np.float32), len(members), profile=False
        )
        least_share = NAMED_SHARE + _MARGIN if len(members) < len(everyone) else NAMED_SHARE
        readers = np.arange(len(members), dtype=np.int32).repeat(rows.sizes)
        return cls(readers, rows.features.copy(), rows.values.astype(np.float64), len(members), least_share)

    def n_reading(self, topics: list[int]) -> int:
        """The members who read any of these topics."""
        return n_distinct(self.member[np.isin(self.topic, topics)])


class Topics:
    """Who reads what, in groups that are numbered from 0. A row labelled -1 is in none."""

    def __init__(self, counts: Counts, labels: Int32, pages: list[str]) -> None:
        self.topics, topics_of = topics_of_pages(pages)
        # Leftovers count toward what a group reads, but cannot name it.
        self.is_place = ~are_leftovers(topic.path for topic in self.topics)
        sizes = np.bincount(labels + 1).tolist()
        self.sizes = sizes[1:]
        members = np.split(order_by(labels + 1), np.cumsum(sizes)[:-1])[1:]
        starts = starts_of(counts.user, len(labels))
        self.readers = [_Readers.of(counts, starts, users, topics_of) for users in members]
        self.totals = sum(size * self._attention(group) for group, size in enumerate(self.sizes))

    def in_order(self, order: Int64) -> "Topics":
        """The same, with each group numbered by its position in `order`."""
        other = copy.copy(self)
        other.sizes = [self.sizes[group] for group in order]
        other.readers = [self.readers[group] for group in order]
        return other

    def names(self, times: list[str]) -> list[str]:
        """A name for each group, unlike the others' wherever what they read allows. `times` go after the topics."""
        chosen = [self._chosen(group) for group in range(len(self.sizes))]
        words = [" and ".join(map(str, topics)) or self._either(group) for group, topics in enumerate(chosen)]
        named = defaultdict[tuple[str, str], list[int]](list)
        for group, name in enumerate(zip(words, times, strict=True)):
            named[name].append(group)
        # Of namesakes the smallest gives way first, so that the largest keeps the plain name.
        for group in np.argsort(self.sizes, kind="stable").tolist():
            namesakes = named[words[group], times[group]]
            del namesakes[bisect.bisect_left(namesakes, group)]
            if namesakes:
                words[group] = self._apart_from(namesakes[:_MOST_NAMESAKES], group, chosen[group]) or words[group]
            bisect.insort(named[words[group], times[group]], group)
        return [", ".join(filter(None, parts)) for parts in zip(words, times, strict=True)]

    def most_read(self, group: int, most: int) -> list[tuple[str, float]]:
        """Topics' paths, with their shares of what the mean member read."""
        attention = self._attention(group)
        best = np.argsort(-attention, kind="stable")[: min(most, np.count_nonzero(attention))]
        return [(self.topics[topic].path, float(attention[topic])) for topic in best]

    def are_true_of(self, words: str, group: int) -> bool:
        """Whether enough members still read the topics that an earlier name has in these words."""
        parts = re.split(", | and | or ", words)
        readers = self.readers[group]
        named = [[at for at, name in enumerate(self._words) if name == part and self.is_place[at]] for part in parts]
        needed = [list(itertools.chain(*named))] if " or " in words else named
        return all(named) and all(readers.n_reading(topics) >= NAMED_SHARE * readers.size for topics in needed)

    @functools.cached_property
    def _words(self) -> list[str]:
        return list(map(str, self.topics))

    def _attention(self, group: int) -> Floats:
        """Each topic's share of what the mean member read."""
        readers = self.readers[group]
        return sum_by(readers.topic, readers.attention, len(self.topics)) / readers.size

    def _shares(self, group: int) -> Floats:
        """The share of the members who read each topic."""
        return np.bincount(self.readers[group].topic, minlength=len(self.topics)) / self.readers[group].size

    def _scores(self, group: int, others: Floats | None = None) -> Floats:
        """How far each topic sets the group apart from `others`, or all the rest: its term of their divergence."""
        readers = self.readers[group]
        own = self._attention(group)
        size = self.sizes[group]
        n_others = max(1, sum(self.sizes) - size)
        others = np.maximum((self.totals - size * own) / n_others, 0) if others is None else others
        squares = sum_by(readers.topic, readers.attention**2, len(own)) / readers.size
        lift = (own + _RARE) / (others + _RARE)
        tells = self.is_place & is_telling(own, squares, others, readers.size, n_others)
        return np.where(tells, own * np.log(lift), 0)

    def _best(self, scores: Floats, allowed: NDArray[np.bool_], apart_from: list[Topic]) -> int | None:
        """The narrowest topic that tells nearly as much as the best. A page gives way to its own folder."""
        topics = self.topics
        candidates = np.flatnonzero(allowed & (scores > 0)).tolist()
        candidates = [number for number in candidates if not any(map(topics[number].overlaps, apart_from))]
        if not candidates:
            return None
        best = max(candidates, key=scores.__getitem__)
        good = {topics[number]: number for number in candidates if scores[number] >= NEARLY * scores[best]}
        # Folders come before what they hold, so the last is the narrowest.
        narrowest = [topic for topic in good if topics[best].holds(topic)][-1]
        own_folder = Topic(narrowest.path.rpartition("/")[0], True)
        return good[own_folder if own_folder in good and not narrowest.is_folder else narrowest]

    def _chosen(self, group: int) -> list[Topic]:
        """The topic that sets the group apart most, and a second if most members read that too."""
        shares = self._shares(group)
        scores = self._scores(group)
        first = self._best(scores, shares >= self.readers[group].least_share, [])
        if first is None:
            return []
        attention = self._attention(group)
        second = self._best(scores, (shares >= 0.5) & (attention >= SECOND * attention[first]), [self.topics[first]])
        return [self.topics[number] for number in (first, second) if number is not None]

    def _either(self, group: int) -> str:
        """Words for up to three topics that enough members read between them, as "a, b or c", or else NO_TOPIC."""
        readers = self.readers[group]
        scores = self._scores(group)
        chosen = list[int]()
        allowed = self._shares(group) >= max(NAMED_SHARE / 6, 2 / readers.size)
        for _ in range(3):
            if (best := self._best(scores, allowed, [self.topics[number] for number in chosen])) is None:
                break
            chosen.append(best)
            if readers.n_reading(chosen) >= readers.least_share * readers.size:
                *most, last = (str(self.topics[number]) for number in chosen)
                return " or ".join(filter(None, [", ".join(most), last]))
        return NO_TOPIC

    def _apart_from(self, namesakes: list[int], group: int, chosen: list[Topic]) -> str:
        """The group's words, with a topic added that its `namesakes` read less, or "" if there is no such topic."""
        scores = self._scores(group, np.max([self._attention(other) for other in namesakes], axis=0))
        allowed = self._shares(group) >= self.readers[group].least_share
        for number in np.flatnonzero(allowed).tolist():
            allowed[number] = not any(map(self.topics[number].holds, chosen))
        if (best := self._best(scores, allowed, [])) is None:
            return ""
        more = self.topics[best]
        return " and ".join(map(str, [*(topic for topic in chosen[:1] if not topic.holds(more)), more]))


def numbered(names: list[str]) -> list[str]:
    """Names that are still alike, told apart by a number from the second on."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return distinct


def topics_in(names: dict[int, str], topics: list[Topic]) -> dict[int, list[int]]:
    """For each group's name, the places among `topics` of those that it gives. A folder goes before its own page."""
    place = {str(topic): number for number, topic in reversed(list(enumerate(topics)))}

    def given_by(name: str) -> list[int]:
        # A category's name may have several words, and any of them may be "and".
        words = name.split(" ")
        spans = itertools.combinations(range(len(words) + 1), 2)
        phrases = (" ".join(words[start:stop]).removesuffix(",") for start, stop in spans)
        return list(dict.fromkeys(place[phrase] for phrase in phrases if phrase in place))

    return {id_: given_by(name) for id_, name in names.items()}


def topics_of_pages(pages: list[str]) -> tuple[list[Topic], Int32]:
    """All topics, each folder before what it holds, and for each page those that it is in, padded with -1."""
    topics, table = _topics_of_pages(tuple(pages))
    return list(topics), table.copy()


# Clusters, states and metaclusters all ask about the same pages, and then the report does.
@functools.lru_cache(maxsize=1)
def _topics_of_pages(pages: tuple[str, ...]) -> tuple[list[Topic], Int32]:
    paths = [page.partition("?")[0].split("/")[: DEEPEST_FOLD + 1] if "/" in page else [] for page in pages]
    above = [
        [path for path in itertools.accumulate(parts, "{}/{}".format) if path and path[-1] not in "/*"]
        for parts in paths
    ]
    sizes = Counter(itertools.chain.from_iterable(above))
    within = [
        [*(Topic(path, True) for path in folders if sizes[path] > 1), Topic(page, False)]
        for page, folders in zip(pages, above, strict=True)
    ]
    topics = sorted({topic for own in within for topic in own}, key=lambda topic: (topic.path, not topic.is_folder))
    place = {topic: at for at, topic in enumerate(topics)}
    table = np.full((len(pages), max(map(len, within))), -1, np.int32)
    for page, own in enumerate(within):
        table[page, : len(own)] = [place[topic] for topic in own]
    return topics, table
