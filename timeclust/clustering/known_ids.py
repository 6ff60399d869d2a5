"""Giving groups the ids that they had in earlier runs.

A group keeps its id if it has the same members, whatever they have gone on to read, or if it reads much the same. What
it reads is its signature: a weight for each of the pages, folders and times that mark it.

From one day to the next little changes, so both tests look further back. An id keeps the signature that its group had
when the id was given, and the share of its members who are founders: who were in it when it last had that signature.
So newcomers cannot carry the id by small steps to another audience. When the founders themselves move on, the id takes
a new signature.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from timeclust.clustering.ids import as_labels, ids_in, match_ids, overlaps
from timeclust.clustering.topics import Topics
from timeclust.store.clusters import Signature
from timeclust.store.events import split_page
from timeclust.store.record import Floats, Int32

# Two groups are alike at this cosine. Of two audiences that once shared an id, only the larger reaches it.
ALIKE = math.sqrt(0.5)
# A group that does not have an id's members needs this cosine to take the id.
SAME = 0.85
# While a group has this cosine, its newcomers read as the others do, and all its members are founders.
UNCHANGED = 0.95
# Of the members that an old and a new group have between them, this share must be in both.
LEAST_SHARED = 0.2
# They have the same members if this share are founders who are in both, with newcomers counted too.
SAME_MEMBERS = 0.7
MOST_TERMS = 30


@dataclass(frozen=True)
class KnownIds:
    """Every id that has been given, retired ones too."""

    signatures: dict[int, Signature] = field(default_factory=dict)
    # Whether the signatures are in today's terms. A change of options can rename every page.
    comparable: bool = True
    # The share of each group who are founders. Where that is not known, all count as such.
    founders: dict[int, float] = field(default_factory=dict)

    def ids_for(self, labels: Int32, old_ids: Int32, today: list[Signature]) -> Int32:
        """An id for each group. `old_ids` is each row's earlier id or 0, and `today` is each group's signature."""
        known = np.union1d(np.array(list(self.signatures), np.int32), ids_in(old_ids))
        shared, jaccard = overlaps(labels, len(today), as_labels(old_ids, known), len(known))
        # An id with no signature to compare goes by its members alone.
        stored = [self.signatures.get(id_) if self.comparable else None for id_ in known.tolist()]
        cosines = np.array([[_cosine(new, old) if old else ALIKE for old in stored] for new in today])
        founders = shared * np.array([self.founders.get(id_, 1) for id_ in known.tolist()])
        are_same = founders >= SAME_MEMBERS * (np.bincount(labels)[:, None] + shared.sum(axis=0) - shared)
        by_members = np.where(are_same | ((jaccard >= LEAST_SHARED) & (cosines >= ALIKE)), shared, 0)
        # A signature alone counts for less than one member.
        by_signature = np.where(cosines >= SAME, cosines / 2, 0)
        return match_ids(by_members + by_signature, known, labels, int(known.max(initial=0)) + 1)

    def to_store(self, ids: Int32, today: list[Signature], new_ids: Int32, old_ids: Int32) -> dict[str, Any]:
        """The fields `meanings` and `founders` of today's groups. `new_ids` and `old_ids` are each row's."""
        meanings = {id_: signature if self.comparable else {} for id_, signature in self.signatures.items()}
        sizes = np.bincount(new_ids)
        stayed = np.bincount(new_ids[new_ids == old_ids], minlength=len(sizes))
        founders = {}
        for id_, signature in zip(ids.tolist(), today, strict=True):
            if _cosine(signature, meanings.get(id_, {})) < ALIKE:
                meanings[id_] = signature
            is_unchanged = _cosine(signature, meanings[id_]) >= UNCHANGED
            founders[id_] = 1.0 if is_unchanged else self.founders.get(id_, 1) * float(stayed[id_] / sizes[id_])
        return {"meanings": meanings, "founders": founders}


def signatures_of(topics: Topics, frame_shares: Floats | None = None, frames: Sequence[str] = ()) -> list[Signature]:
    """Each group's share of reading on pages and on the folders above them, which outlast their pages.

    With `frame_shares`, which are group by frame, the frames in which a group comes more than others count too.
    """
    sizes = np.array(topics.sizes)
    if frame_shares is None:
        frame_shares = np.zeros((len(sizes), 0))
    signatures = []
    for group, excess in enumerate(frame_shares - sizes @ frame_shares / sizes.sum()):
        own_times = {f"at {frame}": more for frame, more in zip(frames, excess, strict=True) if more > 0}
        terms = defaultdict(float, own_times)
        for path, share in topics.most_read(group, MOST_TERMS):
            # Pages gain a site's name on the day that a second site is logged.
            terms[split_page(path)[1] or path] += share
        signatures.append(as_signature(terms))
    return signatures


def as_signature(terms: dict[str, float]) -> Signature:
    """The heaviest terms, rounded."""
    heaviest = sorted(terms, key=lambda term: -terms[term])[:MOST_TERMS]
    return {term: round(float(terms[term]), 4) for term in heaviest}


def _cosine(left: Signature, right: Signature) -> float:
    lengths = math.hypot(*left.values()) * math.hypot(*right.values())
    return sum(weight * right.get(term, 0) for term, weight in left.items()) / (lengths or 1)
