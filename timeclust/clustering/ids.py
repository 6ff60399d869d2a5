"""The ids that users see: largest group first on a first run, and after that the id of the best match."""

import numpy as np

from timeclust.store.record import Floats, Int32


def match_ids(gains: Floats, known: Int32, labels: Int32, first_new_id: int) -> Int32:
    """An id for each group, given what it gains by taking each of the `known` ids.

    Groups and ids are paired for the greatest total gain. Groups that are left over get new ids, largest first.
    """
    ids = np.zeros(len(gains), np.int32)
    for group, match in best_pairs(gains):
        ids[group] = known[match]
    new = np.flatnonzero(ids == 0)
    sizes = np.bincount(labels, minlength=len(ids))[new]
    ids[new[np.argsort(-sizes, kind="stable")]] = first_new_id + np.arange(len(new))
    return ids


def best_pairs(gains: Floats) -> list[tuple[int, int]]:
    """The pairs of row and column with the greatest total gain, by row, leaving out those that gain nothing."""
    if not gains.any():
        return []
    # The import takes a third of a second, and many runs have nothing to match.
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(gains, maximize=True)
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if gains[pair] > 0]


def renamed_like(labels: Int32, other: Int32) -> Int32:
    """The same groups, under the labels of the `other` groups that they share most rows with, largest share first.

    Every fit of a mixture needs this, and only for display, so it is not worth the import in `best_pairs`.
    """
    k = int(other.max()) + 1
    shared, _ = overlaps(labels, k, other, k)
    new_label = np.empty(k, np.int32)
    for _ in range(k):
        group, match = np.unravel_index(shared.argmax(), shared.shape)
        new_label[group] = match
        shared[group, :] = -1
        shared[:, match] = -1
    return new_label[labels]


def overlaps(labels: Int32, k: int, other: Int32, other_k: int) -> tuple[Floats, Floats]:
    """Two tables of group by `other` group: the rows in both, and their Jaccard similarity.

    A row whose other label is -1 is left out.
    """
    cells = labels.astype(np.int64) * (other_k + 1) + (other + 1)
    shared = np.bincount(cells, minlength=k * (other_k + 1)).reshape(k, other_k + 1)[:, 1:].astype(float)
    in_either = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
    return shared, shared / np.maximum(1, in_either)


def ids_in(column: Int32) -> Int32:
    """The ids that occur, in order. 0 is no id."""
    return np.flatnonzero(np.bincount(column)[1:]).astype(np.int32) + 1


def ids_by_size(labels: Int32, k: int, first_id: int = 1) -> Int32:
    """An id for each of the k groups, with the lowest for the largest."""
    return match_ids(np.zeros((k, 0)), np.zeros(0, np.int32), labels, first_id)


def as_labels(row_ids: Int32, ids: Int32) -> Int32:
    """Each row's id as a position in the sorted `ids`, with -1 for a row that has none."""
    return np.where(row_ids > 0, np.searchsorted(ids, row_ids), -1).astype(np.int32)


def letter_of(state: int) -> str:
    """A for 1, Z for 26, and then AA, as in a spreadsheet."""
    if not state:
        return ""
    before, last = divmod(state - 1, 26)
    return letter_of(before) + chr(ord("A") + last)
