"""Words for what a group reads. Whatever a name says, at least NAMED_SHARE of the group's members read."""

import bisect
import copy
import itertools
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from timeclust.clustering.sampling import Search
from timeclust.runtime.jit import kernel
from timeclust.runtime.messages import shortened
from timeclust.runtime.simd import prefetch
from timeclust.runtime.sorting import order_by, starts_of
from timeclust.store.record import Floats, Int32, Int64, Singles, n_distinct, sum_by
from timeclust.store.summary import Counts
from timeclust.summary.page_names import DEEPEST_FOLD, RARE_PAGES

NAMED_SHARE = 0.3
# A topic tells a group apart when it takes this many times as much of their reading as of the others', beyond chance.
LEAST_LIFT = 1.3
LEAST_Z = 3.5
# The narrower of two topics is the better name if it tells this nearly as much.
NEARLY = 0.8
# A second topic is named if it is read this much, against the first.
SECOND = 0.6
_RARE = 0.01  # Below this share of a group's reading, a topic's lift is mostly noise.
SAMPLED_MEMBERS = 3000
_MARGIN = 0.03  # What a sample must show beyond NAMED_SHARE, for that to hold of all members.
_MOST_RIVALS = 20  # The namesakes that a group is compared with.
NO_TOPIC = "other pages"
_WORDS = {"/": "the home page", RARE_PAGES: "rare pages"}


class Topic(NamedTuple):
    """A page, or a folder with all that is under it."""

    path: str
    is_folder: bool

    def holds(self, other: "Topic") -> bool:
        return self == other or (self.is_folder and (other.path + "/").startswith(self.path + "/"))

    def overlaps(self, other: "Topic") -> bool:
        return self.holds(other) or other.holds(self)

    def __str__(self) -> str:
        return _WORDS.get(self.path, shortened(self.path))


@dataclass(frozen=True)
class _Readers:
    """A sample of one group's members, with one entry for each member and topic that they read."""

    member: Int64
    topic: Int64
    attention: Floats  # The topic's share of all that the member read.
    size: int
    least_share: float  # NAMED_SHARE, and a margin if this is a sample.

    @classmethod
    def of(cls, counts: Counts, starts: Int64, everyone: Int64, topics_of: Int64) -> "_Readers":
        """`starts` says where each user's counts begin."""
        members = everyone[Search().sample(len(everyone), SAMPLED_MEMBERS)]
        first = starts[members]
        last = starts[members + 1]
        most = int(np.sum(last - first)) * topics_of.shape[1]
        sums = np.zeros(int(topics_of.max()) + 1)
        member = np.empty(most, np.int64)
        topic = np.empty(most, np.int64)
        attention = np.empty(most)
        size = _read(counts.page, counts.readings, first, last, topics_of, sums, member, topic, attention)
        least_share = NAMED_SHARE + _MARGIN * (len(members) < len(everyone))
        return cls(member[:size].copy(), topic[:size].copy(), attention[:size].copy(), len(members), least_share)

    def n_reading(self, topics: list[int]) -> int:
        """The members who read any of these topics."""
        return n_distinct(self.member[np.isin(self.topic, topics)])


class Topics:
    """Who reads what, in groups that are numbered from 0. A row labelled -1 is in none."""

    def __init__(self, counts: Counts, labels: Int32, pages: list[str]) -> None:
        self.topics, topics_of = _topics_of(pages)
        _, *self.sizes = sizes = np.bincount(labels + 1).tolist()
        members = np.split(order_by(labels + 1), np.cumsum(sizes)[:-1])[1:]
        starts = starts_of(counts.user, len(labels))
        self.readers = [_Readers.of(counts, starts, each, topics_of) for each in members]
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
                words[group] = self._apart_from(namesakes[:_MOST_RIVALS], group, chosen[group]) or words[group]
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
        named = [[at for at, name in enumerate(self._words) if name == part] for part in parts]
        needed = [list(itertools.chain(*named))] if " or " in words else named
        return all(readers.n_reading(each) >= NAMED_SHARE * readers.size for each in needed)

    @cached_property
    def _words(self) -> list[str]:
        return list(map(str, self.topics))

    def _attention(self, group: int) -> Floats:
        """Each topic's share of what the mean member read."""
        readers = self.readers[group]
        return sum_by(readers.topic, readers.attention, len(self.topics)) / readers.size

    def _shares(self, group: int) -> Floats:
        """The share of the members who read each topic."""
        return np.bincount(self.readers[group].topic, minlength=len(self.topics)) / self.readers[group].size

    def _telling(self, group: int, others: Floats | None = None) -> Floats:
        """How far each topic sets the group apart from `others`, or all the rest: its term of their divergence."""
        readers = self.readers[group]
        own = self._attention(group)
        size = self.sizes[group]
        n_others = max(1, sum(self.sizes) - size)
        others = np.maximum((self.totals - size * own) / n_others, 0) if others is None else others
        # Were the topic no more the group's than the others', members' shares of it would vary this much.
        squares = sum_by(readers.topic, readers.attention**2, len(own)) / readers.size
        variance = others * (squares / np.maximum(own, 1e-12) - others).clip(0)
        beyond_chance = (own - others) ** 2 >= LEAST_Z**2 * variance * (1 / readers.size + 1 / n_others)
        lift = (own + _RARE) / (others + _RARE)
        return np.where((lift >= LEAST_LIFT) & beyond_chance, own * np.log(lift), 0)

    def _best(self, telling: Floats, allowed: np.ndarray, apart_from: list[Topic]) -> int | None:
        """The narrowest topic that tells nearly as much as the best. A page gives way to its own folder."""
        topics = self.topics
        candidates = np.flatnonzero(allowed & (telling > 0)).tolist()
        candidates = [each for each in candidates if not any(map(topics[each].overlaps, apart_from))]
        if not candidates:
            return None
        best = max(candidates, key=telling.__getitem__)
        good = {topics[each]: each for each in candidates if telling[each] >= NEARLY * telling[best]}
        # Folders come before what they hold, so the last is the narrowest.
        narrowest = [topic for topic in good if topics[best].holds(topic)][-1]
        own_folder = Topic(narrowest.path.rpartition("/")[0], True)
        return good[own_folder if own_folder in good and not narrowest.is_folder else narrowest]

    def _chosen(self, group: int) -> list[Topic]:
        """The topic that sets the group apart most, and a second if most members read that too."""
        shares = self._shares(group)
        telling = self._telling(group)
        first = self._best(telling, shares >= self.readers[group].least_share, [])
        if first is None:
            return []
        attention = self._attention(group)
        second = self._best(telling, (shares >= 0.5) & (attention >= SECOND * attention[first]), [self.topics[first]])
        return [self.topics[each] for each in (first, second) if each is not None]

    def _either(self, group: int) -> str:
        """Words for up to three topics that enough members read between them, as "a, b or c", or else NO_TOPIC."""
        readers = self.readers[group]
        telling = self._telling(group)
        chosen = list[int]()
        allowed = self._shares(group) >= max(NAMED_SHARE / 6, 2 / readers.size)
        for _ in range(3):
            if (best := self._best(telling, allowed, [self.topics[each] for each in chosen])) is None:
                break
            chosen.append(best)
            if readers.n_reading(chosen) >= readers.least_share * readers.size:
                *most, last = (str(self.topics[each]) for each in chosen)
                return " or ".join(filter(None, [", ".join(most), last]))
        return NO_TOPIC

    def _apart_from(self, rivals: list[int], group: int, chosen: list[Topic]) -> str:
        """The group's words, with a topic added that its `rivals` read less, or "" if there is no such topic."""
        telling = self._telling(group, np.max([self._attention(rival) for rival in rivals], axis=0))
        allowed = self._shares(group) >= self.readers[group].least_share
        for each in np.flatnonzero(allowed).tolist():
            allowed[each] = not any(map(self.topics[each].holds, chosen))
        if (best := self._best(telling, allowed, [])) is None:
            return ""
        more = self.topics[best]
        return " and ".join(map(str, [*(topic for topic in chosen[:1] if not topic.holds(more)), more]))


def numbered(names: list[str]) -> list[str]:
    """Names that are still alike, told apart by a number from the second on."""
    seen: Counter[str] = Counter()
    return [name if (seen.update([name]) or seen[name]) == 1 else f"{name} ({seen[name]})" for name in names]


def _topics_of(pages: list[str]) -> tuple[list[Topic], Int64]:
    """All topics, each folder before what it holds, and for each page those that it is in, padded with -1."""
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
    topics = sorted({topic for each in within for topic in each}, key=lambda topic: (topic.path, not topic.is_folder))
    place = {topic: at for at, topic in enumerate(topics)}
    table = np.full((len(pages), max(map(len, within))), -1)
    for page, each in enumerate(within):
        table[page, : len(each)] = [place[topic] for topic in each]
    return topics, table


@kernel
def _read(
    page: Int32,
    readings: Singles,
    starts: Int64,
    ends: Int64,
    topics_of: Int64,
    sums: Floats,
    member: Int64,
    topic: Int64,
    attention: Floats,
) -> int:
    """Fill the columns of `_Readers` for the members whose counts lie in these ranges, and return their length."""
    size = 0
    for current in range(len(starts)):
        prefetch(page, starts[min(current + 4, len(starts) - 1)])
        prefetch(readings, starts[min(current + 4, len(starts) - 1)])
        first = size
        total = 0.0
        for at in range(starts[current], ends[current]):
            total += readings[at]
        for at in range(starts[current], ends[current]):
            for depth in range(topics_of.shape[1]):
                each = topics_of[page[at], depth]
                if each >= 0:
                    topic[size] = each
                    size += sums[each] == 0
                    sums[each] += readings[at] / total
        for place in range(first, size):
            member[place] = current
            attention[place] = sums[topic[place]]
            sums[topic[place]] = 0
    return size
