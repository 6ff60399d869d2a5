"""Optimal matching against the textbook table, and k-medoids against PAM."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import timeclust
from timeclust.clustering.sampling import FitSettings
from timeclust.clustering.silhouette import silhouette
from timeclust.store.clusters import Costs, States
from timeclust.trajectories import medoids
from timeclust.trajectories.optimal_matching import Savings, matching_between
from timeclust.trajectories.run_matching import matching_by_runs
from timeclust.trajectories.runs import runs_of

pytestmark = pytest.mark.kernels


def random_costs(rng, n_states):
    """These need not keep the triangle inequality, and some are 0."""
    lower = np.tril(rng.uniform(-0.3, 3, (n_states, n_states)).clip(0), -1)
    return lower + lower.T


def savings_of(costs, indel, length):
    states = np.arange(len(costs))
    return Savings.of(Costs(states, costs.ravel(), indel), states, length)


def textbook(rows, columns, costs, indel):
    return np.array([[naive.optimal_matching(row, column, costs, indel) for column in columns] for row in rows])


@settings(max_examples=60)
@given(st.integers(1, 14), st.integers(1, 6), st.sampled_from([0.1, 0.7, 1, 2.5, 1e12]), st.integers(0, 2**32))
def test_matrix_equals_the_textbook_table(length, n_states, indel, seed):
    rng = np.random.default_rng(seed)
    table, costs = rng.integers(0, n_states, (4, length)), random_costs(rng, n_states)
    # Shifted copies call for indels, and those that begin alike share the top of their tables.
    forked = np.where(np.arange(length) < rng.integers(0, length + 1, (4, 1)), table[0], table)
    table = np.concatenate([table, np.roll(table[:2], rng.integers(1, 4), axis=1), forked])
    found = timeclust.edit_distances(table, substitution=costs, indel=indel)
    assert found == pytest.approx(textbook(table, table, costs, indel), abs=1e-9)
    assert np.array_equal(found, found.T)
    assert not found.diagonal().any()


@pytest.mark.parametrize("jobs", [1, 2])
def test_many_blocks(jobs):
    rng = np.random.default_rng(0)
    table, costs = rng.integers(0, 3, (101, 7), np.int32).repeat(3, axis=1), random_costs(rng, 3)
    matrix = timeclust.edit_distances(table, substitution=costs, indel=0.8, jobs=jobs)
    assert np.array_equal(matrix[::3], matching_between(table[::3], table, savings_of(costs, 0.8, 21), jobs))
    assert matrix[::50, ::4] == pytest.approx(textbook(table[::50], table[::4], costs, 0.8))
    unit = timeclust.edit_distances(table, substitution=1 - np.eye(3), jobs=jobs)
    assert np.array_equal(unit, timeclust.edit_distances(table))


@pytest.mark.parametrize(("length", "dtype"), [(3, np.uint16), (127, np.uint16), (128, np.float64)])
def test_round_costs_are_summed_in_16_bits_while_they_fit(length, dtype):
    rng = np.random.default_rng(0)
    table = rng.integers(0, 3, (40, length), np.int32)
    costs = np.array([[0, 1, 256], [1, 0, 200], [256, 200, 0]]) / 256
    savings = savings_of(costs, 1, length)
    assert savings.narrowed(length)[0].dtype == dtype
    found = matching_between(table[:2], table, savings)
    assert np.array_equal(found[:, ::13], textbook(table[:2], table[::13], costs, 1))
    assert np.array_equal(found, matching_between(table, table, savings)[:2])


@settings(max_examples=150)
@given(
    st.integers(1, 200),
    st.sampled_from([1, 4, 30]),
    st.sampled_from(["nearest", "edit"]),
    st.sampled_from([0.1, 0.7, 1, 2.5, 1e12]),
    st.integers(0, 2**32),
)
def test_runs_give_the_tables_very_bits(length, n_visits, distance, indel, seed):
    rng = np.random.default_rng(seed)
    visits = rng.integers(1, 5, (8, length)) * (rng.random((8, length)) < n_visits / length)
    runs = runs_of(States.of(np.concatenate([visits, np.roll(visits[:3], 2, axis=1)])), np.arange(11), length, distance)
    savings, table = savings_of(random_costs(rng, 5) * rng.choice([0.3, 1]), indel, length), runs.table()
    expected = matching_between(table, table, savings)
    assert np.array_equal(matching_by_runs(runs, runs, savings), expected)
    assert np.array_equal(matching_by_runs(runs.take([9, 2, 4]), runs, savings, jobs=2), expected[[9, 2, 4]])


def test_indels_alone_and_refusals():
    assert timeclust.edit_distances([[7, 10**9, 3], [10**9, 3, 5]], indel=0.25)[0, 1] == 0.5
    assert timeclust.edit_distances(np.zeros((0, 3), int), indel=2).shape == (0, 0)
    assert not timeclust.edit_distances(np.zeros((2, 0), int), indel=2).any()
    for bad in ([[0]], [0, 1], [[0, 1], [2, 0]], [[1, 1], [1, 0]], [[0, -1], [-1, 0]], [[0, np.nan]] * 2, "TRATE"):
        with pytest.raises(timeclust.OptionError, match="substitution"):
            timeclust.edit_distances([[0, 1]], substitution=bad)
    for bad in (0, -1, np.nan, "1"):
        with pytest.raises(timeclust.OptionError, match="indel"):
            timeclust.edit_distances([[0, 1]], indel=bad)


@settings(max_examples=40)
@given(st.integers(8, 20), st.integers(2, 4), st.integers(0, 2**32))
def test_medoids_equal_pam_on_repeated_rows(n_rows, k, seed):
    rng = np.random.default_rng(seed)
    # Weights that differ leave no two medoids equally good.
    points, weights = rng.random((n_rows, 2)), rng.permutation(n_rows) + 1
    matrix = np.linalg.norm(points - points[:, None], axis=2).astype(np.float32)
    distances, row = medoids.Distances(matrix, weights.astype(float)), np.arange(n_rows).repeat(weights)
    repeated, search = matrix[:, row].astype(float), FitSettings(restarts=1, seed=seed)
    assert medoids.k_medoids(distances, k, search).tolist() == sorted(naive.pam(repeated, k))

    found = medoids.k_medoids(distances, k, FitSettings(restarts=6, seed=seed))
    swaps = [np.append(np.delete(found, at), other) for at in range(k) for other in range(n_rows)]
    assert min(repeated[each].min(axis=0).sum() for each in swaps) == pytest.approx(repeated[found].min(axis=0).sum())
    labels, pams = (medoids.nearest_of(distances, each) for each in (found, medoids.k_medoids(distances, k, search)))
    width = silhouette(matrix, labels, distances.weights)
    assert width == pytest.approx(naive.silhouette_of_distances(repeated[row], labels[row]))
    assert silhouette(matrix, pams, distances.weights) <= width
    groups = [np.flatnonzero(labels[row] == label) for label in range(k)]
    within = sum(repeated[np.ix_(row[group], group)].sum() / len(group) for group in groups)
    assert medoids.explained(distances, labels) == pytest.approx(1 - within / (repeated[row].sum() / len(row)))
