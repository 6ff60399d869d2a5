"""The clustering kernels against the first paper's equations."""

import naive
import numpy as np
import pytest

from timeclust.clustering.ids import match_ids
from timeclust.clustering.kmeans.auto import Silhouettes
from timeclust.clustering.kmeans.distances import largest_distance
from timeclust.clustering.kmeans.objectives import PROBLEMS, k_means, plain
from timeclust.clustering.kmeans.restarts import fit, fitted_labels
from timeclust.clustering.kmeans.start import lloyd, merged
from timeclust.clustering.rows import dense_rows
from timeclust.clustering.sampling import FitSettings
from timeclust.clustering.silhouette import silhouette
from timeclust.clustering.tables import Tables
from timeclust.store.summary import Counts

pytestmark = pytest.mark.kernels


def tables_of(ptv, scale="counts"):
    user, page, frame = (ids.astype(np.int32) for ids in np.nonzero(ptv))
    return Tables(
        Counts.without_visits(user, page, np.zeros_like(user), frame, ptv[user, page, frame].astype(np.int32)), scale
    )


def random_table(seed, n_users=24):
    rng = np.random.default_rng(seed)
    ptv = rng.integers(1, 9, (n_users, 6, 3)) * (rng.random((n_users, 6, 3)) < 0.35)
    ptv[np.arange(n_users), rng.integers(0, 6, n_users), 0] += 1
    return ptv


def test_the_papers_worked_distances():
    tables = tables_of(np.array([[[1, 1], [0, 0], [1, 3]], [[1, 6], [3, 3], [2, 1]]]))
    spaces = [plain(rows) for rows in (tables.pages, tables.time, tables.pages_over_time)]
    assert [space.distances(space.as_centres(np.array([1])))[0, 0] for space in spaces] == [62, 52, 48]


@pytest.mark.parametrize("scale", ["counts", "profile"])
@pytest.mark.parametrize("algorithm", PROBLEMS)
@pytest.mark.parametrize(("seed", "k", "alpha"), [(0, 2, 0.5), (1, 4, 0.3), (2, 9, 0.7)])
def test_same_moves_as_recomputing_the_objective(algorithm, scale, seed, k, alpha):
    ptv = random_table(seed)
    objective, slow = (
        PROBLEMS[algorithm](tables_of(ptv, scale), alpha).objective,
        naive.objective(algorithm, ptv, alpha, scale),
    )
    labels = (np.arange(len(ptv)) % k).astype(np.int32)
    assert objective.value(labels) == pytest.approx(slow(labels))
    for _ in range(2):
        moved = objective.reassign(labels, 1, 0, relative=False)
        assert moved.tolist() == naive.reassign_once(slow, labels).tolist()
        labels = moved


@pytest.mark.parametrize("init", ["k-means++", "random"])
@pytest.mark.parametrize("algorithm", PROBLEMS)
def test_objective_never_worsens_and_no_cluster_empties(algorithm, init):
    problem = PROBLEMS[algorithm](tables_of(random_table(3, 200), "profile"), 0.5)
    labels = fit(problem, 7, FitSettings(1, init=init)).initial_labels
    values = [problem.objective.value(labels)]
    for _ in range(6):
        labels = problem.objective.reassign(labels, 1, 0, relative=False)
        values.append(problem.objective.value(labels))
    assert values == sorted(values, reverse=True)
    assert values[-1] < values[0]
    assert set(labels) == set(range(7))


@pytest.mark.parametrize("algorithm", PROBLEMS)
def test_equal_users_can_fill_any_k(algorithm):
    ptv = np.repeat(random_table(0, 2), 4, axis=0)
    result = fit(PROBLEMS[algorithm](tables_of(ptv), 0.5), 5, FitSettings())
    assert set(result.labels) == set(range(5))
    assert result.final == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("scale", ["counts", "profile"])
@pytest.mark.parametrize("seed", range(6))
def test_largest_distance_is_exact(seed, scale):
    ptv = random_table(seed, 60) + 20 * (seed % 2)
    pv = ptv.sum(axis=2)
    expected = naive.largest_distance(naive.profile(pv) if scale == "profile" else pv)
    assert largest_distance(tables_of(ptv, scale).pages) == pytest.approx(expected, rel=1e-5)


def test_lloyd_ends_with_every_row_at_its_nearest_mean():
    table = random_table(4, 80).sum(axis=2)
    labels = lloyd(plain(dense_rows(table.astype(np.float32))), (np.arange(80) % 5).astype(np.int32))
    means = [table[labels == cluster].mean(axis=0) for cluster in range(5)]
    assert labels.tolist() == [np.argmin([naive.distance(row, mean) for mean in means]) for row in table]


def test_weights_equal_repeated_rows():
    table, repeats = random_table(5).sum(axis=2).astype(np.float32), np.arange(24) % 3 + 1
    weighted = k_means(dense_rows(table), repeats.astype(float)).objective
    labels = (np.arange(24) % 3).astype(np.int32)

    def slow(labels):
        return naive.sum_of_squares(table.repeat(repeats, axis=0).astype(float), labels.repeat(repeats))

    assert weighted.value(labels) == pytest.approx(slow(labels))
    assert weighted.reassign(labels, 1, 0, relative=False).tolist() == naive.reassign_once(slow, labels).tolist()


def test_silhouette():
    ptv, labels = random_table(6, 70), np.append(np.arange(69) % 3, 3).astype(np.int32)
    found = Silhouettes(plain(tables_of(ptv).pages), FitSettings()).score(labels)
    assert found == pytest.approx(naive.silhouette(ptv.sum(axis=2), labels), abs=1e-6)


def test_a_silhouettes_weights_equal_repeated_rows():
    table = random_table(7).sum(axis=2)
    labels = np.arange(24) % 4
    repeats = np.arange(24) % 3 + 1
    found = silhouette(np.linalg.norm(table[:, None] - table, axis=2), labels, repeats.astype(float))
    assert found == pytest.approx(naive.silhouette(table.repeat(repeats, axis=0), labels.repeat(repeats)))


def test_restarts_on_a_sample_find_what_restarts_on_everyone_do(monkeypatch):
    rng = np.random.default_rng(0)
    problem = k_means(dense_rows((np.eye(4)[rng.integers(0, 4, 5000)] + rng.random((5000, 4))).astype(np.float32)))
    whole = fit(problem, 4, FitSettings())
    monkeypatch.setattr("timeclust.clustering.kmeans.restarts.TO_FIT", 800)
    assert fit(problem, 4, FitSettings()).final == pytest.approx(whole.final, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_merging_is_wards_method(seed):
    table, labels = random_table(seed, 40).sum(axis=2), (np.arange(40) ** 2 // 170).astype(np.int32)
    found, kept = merged(plain(dense_rows(table.astype(np.float32))), labels, 3)
    assert len(set(zip(found, naive.ward(table, labels, 3), strict=True))) == len(set(found)) == 3
    assert [found[labels == old][0] for old in kept] == [0, 1, 2]


def test_spare_seeds_find_better_clusters_among_sparse_rows(monkeypatch):
    monkeypatch.setattr("timeclust.clustering.kmeans.restarts.TO_FIT", 3000)
    zipf = 1 / np.arange(10, 210)
    tables = tables_of(np.random.default_rng(0).multinomial(4, zipf / zipf.sum(), 4000)[:, :, None], "profile")
    problem, search = PROBLEMS["pages"](tables, 1), FitSettings(restarts=1)
    spare = fit(problem, 12, search)
    assert spare.final < 0.995 * fit(k_means(tables.pages), 12, search).final
    assert spare.final < spare.initial
    assert fitted_labels(problem, 12, FitSettings(restarts=1, jobs=3)).tolist() == spare.labels.tolist()


def test_ids_go_for_the_greatest_total_gain_and_new_ones_by_size():
    # Taken in turn, the first group would have id 7 and leave the second with none.
    gains = np.array([[5.0, 4, 0], [4, 0, 0], [0, 0, 0], [0, 0, 0]])
    labels = np.array([0, 1, 2, 3, 3], np.int32)
    assert match_ids(gains, np.array([7, 8, 9], np.int32), labels, 10).tolist() == [8, 7, 11, 10]
