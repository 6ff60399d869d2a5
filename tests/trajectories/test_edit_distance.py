"""The bit-parallel matrix against python-Levenshtein."""

import Levenshtein
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import timeclust
from timeclust.clustering.kmeans.objectives import k_means
from timeclust.store.clusters import States
from timeclust.trajectories.distance import Distance
from timeclust.trajectories.edit_distance import distances_between
from timeclust.trajectories.runs import distinct_runs
from timeclust.trajectories.sampling import Landmarks

pytestmark = pytest.mark.kernels


def oracle(rows, columns):
    return [[Levenshtein.distance(row, column) for column in columns.tolist()] for row in rows.tolist()]


@given(
    st.sampled_from([1, 2, 7, 8, 9, 16, 17, 32, 33, 63, 64, 65, 128, 129, 300]),
    st.sampled_from([1, 2, 5, 300, 10**12]),
    st.integers(1, 12),
    st.integers(0, 2**32),
)
def test_matrix_equals_levenshtein(length, n_states, n_users, seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(0, n_states, (n_users, length))
    # Shifted copies are where insertions and deletions beat substitutions.
    table = np.concatenate([table, np.roll(table, rng.integers(1, 4), axis=1)])
    assert timeclust.edit_distances(table).tolist() == oracle(table, table)


@pytest.mark.parametrize(("n_users", "length"), [(1100, 12), (600, 40), (300, 70)])
@pytest.mark.parametrize("jobs", [1, 2])
def test_many_blocks(n_users, length, jobs):
    table = np.random.default_rng(0).integers(0, 4, (n_users, length))
    matrix = timeclust.edit_distances(table, jobs=jobs)
    assert np.array_equal(matrix, matrix.T)
    assert matrix[::37].tolist() == distances_between(table[::37], table, jobs).tolist() == oracle(table[::37], table)


@pytest.mark.parametrize("length", [65, 128, 129, 257, 365])
def test_every_shift_of_a_long_path(length):
    """The cheapest edits then run as far from the diagonal as they ever do."""
    table = np.arange(length) + np.arange(length + 1)[:, None]
    expected = np.minimum(length, 2 * abs(np.subtract.outer(range(length + 1), range(length + 1))))
    assert np.array_equal(timeclust.edit_distances(table), expected)


def test_long_paths_that_begin_with_one_state():
    rng = np.random.default_rng(0)
    n_changes = (rng.random((80, 200)) < 0.01).cumsum(axis=1)
    table = np.take_along_axis(rng.integers(0, 3, (80, 200)), n_changes, axis=1)
    assert timeclust.edit_distances(table).tolist() == oracle(table, table)


def test_shapes_and_refusals():
    assert timeclust.edit_distances(np.zeros((0, 3), int)).shape == (0, 0)
    assert timeclust.edit_distances(np.zeros((2, 0), int)).tolist() == [[0, 0], [0, 0]]
    far = timeclust.edit_distances([[1] * 255, [2] * 255])
    assert ((far**2).max(), (-far).min()) == (255**2, -255)
    for bad in ([1, 2], [[-1]], [[0.5]]):
        with pytest.raises(timeclust.DataError, match="array of non-negative integers"):
            timeclust.edit_distances(bad)
    with pytest.raises(timeclust.DataError, match="at most 50,000"):
        timeclust.edit_distances(np.zeros((50_001, 1), int))


@pytest.mark.parametrize("distance", ["edit", "relative"])
def test_collapsed_equals_uncollapsed(distance):
    rng = np.random.default_rng(1)
    table = rng.integers(0, 3, (12, 5)).astype(np.uint8)[rng.integers(0, 12, 60)]
    table[:, 0] = 1
    vectors, active = np.array(oracle(table, table), float), np.count_nonzero(table, axis=1)
    if distance == "relative":
        vectors /= active + active[:, None]
    runs, distinct = distinct_runs(States.of(table), np.arange(len(table)), 5, distance)
    landmarks = Landmarks(runs, np.bincount(distinct), Distance(distance))
    objective = k_means(landmarks.vectors(runs), landmarks.weights.astype(float)).objective
    labels = (np.arange(runs.n_rows) % 3).astype(np.int32)

    def slow(labels):
        return naive.sum_of_squares(vectors, labels[distinct])

    assert objective.value(labels) == pytest.approx(slow(labels), rel=1e-5)
    assert objective.reassign(labels, 1, 0, relative=False).tolist() == naive.reassign_once(slow, labels).tolist()
