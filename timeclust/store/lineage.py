"""Whether results belong together: each records the digests of those that it was made from."""

import itertools
from collections.abc import Sequence

import numpy as np

from timeclust.errors import DataError
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Sequences
from timeclust.store.events import Events
from timeclust.store.npz import Stored, parts_of
from timeclust.store.summary import Summary


def require_one_run(records: Sequence[Stored], names: Sequence[str]) -> None:
    """Refuse results that could not have come from one pass through the stages."""
    for (left, left_name), (right, right_name) in itertools.combinations(zip(records, names, strict=True), 2):
        for one, other in itertools.product(parts_of(left), parts_of(right)):
            if kind := _differing_kind(one, other) or _differing_kind(other, one):
                raise DataError(
                    f"{left_name} and {right_name} come from different runs: they do not share their {kind}; "
                    "give files that were made from one another"
                )


def _differing_kind(parent: Stored, child: Stored) -> str:
    if parent.kind == child.kind:
        return parent.kind * (parent is not child and parent.digest != child.digest)
    if parent.kind in child.parents:
        return parent.kind * (child.parents[parent.kind] != parent.digest)
    return parent.kind * (not _could_be_parent(parent, child))


def _could_be_parent(parent: Stored, child: Stored) -> bool:
    """What the contents alone can show, for results that record no parents."""
    if isinstance(parent, Sequences):
        return False
    if isinstance(parent, Events) and isinstance(child, Summary):
        return len(parent.views) == child.origin.views
    if isinstance(parent, Summary) and isinstance(child, Advice):
        return np.array_equal(parent.users.data, child.users.data)
    if isinstance(parent, Clusters) and isinstance(child, Advice) and len(parent.labels) == len(child.users):
        return set(parent.labels[child.for_users.subject].tolist()) == set(child.for_clusters.subject.tolist())
    return True
