"""Giving groups the ids that they had in earlier runs.

A group's meaning is a weight for each of the pages, folders and times that mark it. An id keeps the meaning that its
group had when the id was given, so that slow drift cannot carry the id to another audience.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from timeclust.model.matching import best_pairs
from timeclust.model.numbering import LEAST_SHARED, ids_by_size, ids_in, overlaps
from timeclust.model.topics import Topics
from timeclust.store.clusters import Meaning
from timeclust.store.events import split_page
from timeclust.store.record import Floats, Int32

# To take an id, a group's meaning needs this cosine with the id's: ALIKE if it has that id's members, else SAME.
# Of two audiences that once shared an id, only the larger reaches ALIKE.
ALIKE, SAME = math.sqrt(0.5), 0.85
MOST_TERMS = 30


@dataclass(frozen=True)
class Register:
    """Every id that has been given, retired ones too."""

    meanings: dict[int, Meaning] = field(default_factory=dict)
    # Whether meanings are in today's terms. A change of options can rename every page.
    comparable: bool = True

    def ids_for(self, labels: Int32, old_ids: Int32, today: list[Meaning]) -> Int32:
        """An id for each group. `old_ids` is each row's earlier id or 0, and `today` is what each group means."""
        known = np.union1d(np.array(list(self.meanings), np.int32), ids_in(old_ids))
        shared, jaccard = overlaps(labels, len(today), old_ids, known)
        # An id with no meaning to compare goes by its members alone.
        meanings = [self.meanings.get(id_) if self.comparable else None for id_ in known.tolist()]
        cosines = np.array([[_cosine(own, each) if each else ALIKE for each in meanings] for own in today])
        gains = shared * ((jaccard >= LEAST_SHARED) & (cosines >= ALIKE)) + cosines * (cosines >= SAME) / 2
        ids = np.zeros(len(today), np.int32)
        for group, match in best_pairs(gains) if len(known) else []:
            ids[group] = known[match]
        new = np.flatnonzero(ids == 0)
        ids[new] = known.max(initial=0) + 1 + np.argsort(np.argsort(ids_by_size(labels, len(today))[new]))
        return ids

    def with_groups(self, ids: Int32, today: list[Meaning]) -> dict[int, Meaning]:
        """The meanings to store: each id's first, or `today`'s where it has none that can be compared."""
        given = dict(zip(ids.tolist(), today, strict=True))
        if self.comparable:
            return given | {id_: meaning or given.get(id_, {}) for id_, meaning in self.meanings.items()}
        return {id_: {} for id_ in self.meanings} | given


def meanings_of(topics: Topics, rhythms: Floats | None = None, frames: Sequence[str] = ()) -> list[Meaning]:
    """Each group's share of reading on pages and on the folders above them, which outlast their pages.

    With `rhythms`, the groups' `frame_shares`, the frames in which a group comes more than others count too.
    """
    sizes, meanings = np.array(topics.sizes), []
    rhythms = np.zeros((len(sizes), 0)) if rhythms is None else rhythms
    for group, excess in enumerate(rhythms - sizes @ rhythms / sizes.sum()):
        own_times = {f"at {frame}": more for frame, more in zip(frames, excess, strict=True) if more > 0}
        terms = defaultdict(float, own_times)
        for path, share in topics.most_read(group, MOST_TERMS):
            # Pages gain a site's name on the day that a second site is logged.
            terms[split_page(path)[1] or path] += share
        meanings.append(as_meaning(terms))
    return meanings


def as_meaning(terms: dict[str, float]) -> Meaning:
    """The heaviest terms, rounded."""
    return {term: round(float(terms[term]), 4) for term in sorted(terms, key=lambda term: -terms[term])[:MOST_TERMS]}


def _cosine(left: Meaning, right: Meaning) -> float:
    lengths = math.hypot(*left.values()) * math.hypot(*right.values())
    return sum(weight * right.get(term, 0) for term, weight in left.items()) / (lengths or 1)
