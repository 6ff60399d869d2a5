"""The ids that users see: largest first on a first run, and after that the id of the best match."""

import numpy as np

from timeclust.store.record import Floats, Int32

# Of the members that the old and the new group have between them, this share must be in both.
LEAST_SHARED = 0.2


def ids_by_size(labels: Int32, k: int, first_id: int = 1) -> Int32:
    ids = np.empty(k, np.int32)
    ids[np.argsort(-np.bincount(labels, minlength=k), kind="stable")] = np.arange(first_id, first_id + k)
    return ids


def ids_like(labels: Int32, k: int, old_ids: Int32, first_new_id: int) -> Int32:
    """An id for each of the k groups. `old_ids` is each row's earlier id, or 0."""
    names, old = np.unique(old_ids[old_ids > 0], return_inverse=True)
    shared = np.zeros((k, len(names)))
    np.add.at(shared, (labels[old_ids > 0], old), 1)
    jaccard = shared / np.maximum(1, shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared)
    ids = np.zeros(k, np.int32)
    for new, match in best_pairs(np.where(jaccard >= LEAST_SHARED, shared, 0)):
        ids[new] = names[match]
    unmatched = np.flatnonzero(ids == 0)
    ids[unmatched] = first_new_id + np.argsort(np.argsort(ids_by_size(labels, k)[unmatched]))
    return ids


def renamed_like(labels: Int32, other: Int32) -> Int32:
    """The same groups, under the labels of the `other` groups that they share most rows with."""
    k = int(other.max()) + 1
    shared = np.bincount(labels.astype(np.int64) * k + other, minlength=k * k).reshape(k, k)
    return np.array([match for _, match in best_pairs(shared.astype(float) + 1)], np.int32)[labels]


def best_pairs(gains: Floats) -> list[tuple[int, int]]:
    """The one-to-one pairs of row and column with the greatest total gain, leaving out those that gain nothing."""
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [(row, column) for row, column in zip(rows, columns, strict=True) if gains[row, column] > 0]


def as_labels(old_ids: Int32, names: Int32) -> Int32:
    """Earlier ids as positions in `names`, with -1 for a row that had none."""
    return np.where(old_ids > 0, np.searchsorted(names, old_ids), -1).astype(np.int32)
