"""Planted structure is found, and none is invented."""

import collections

import Levenshtein
import numpy as np
import pytest
from helpers import DAY, HOUR, address, agreement, counts, line, planted, summary_of

import timeclust
from timeclust.changes.states import state_events
from timeclust.clustering.options import PAPER_ALGORITHMS, ClusterOptions
from timeclust.clustering.window_rows import accumulated, window_rows
from timeclust.experiments.options import PaperOptions
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.experiments.sweep import score_point
from timeclust.experiments.synth_paper import paper_model
from timeclust.trajectories import movement
from timeclust.trajectories.metacluster import metacluster
from timeclust.trajectories.options import MetaclusterOptions


def following(paths, n_users=30, n_pages=4):
    """A log in which each group reads the section that its path names for each day, or nothing for "-"."""
    rng = np.random.default_rng(0)
    lines = [
        line(group * n_users + user, f"/{section}/{rng.integers(n_pages)}", day * DAY + rng.integers(DAY - HOUR) + view)
        for group, path in enumerate(paths)
        for user in range(n_users)
        for day, section in enumerate(path)
        for view in range(6 * (section != "-"))
    ]
    return summary_of(lines)


@pytest.mark.slow
@pytest.mark.parametrize("random_times", [False, True])
@pytest.mark.parametrize("drift", [0, 0.25])
def test_no_options_recover_clusters_and_trajectories(random_times, drift):
    log, truth = planted(users=400, pages=32, days=14, visits=30, drift=drift, random_times=random_times)
    result = timeclust.metacluster(timeclust.cluster(summary := summary_of(log)))
    assert agreement(result.clusters.labels, summary, truth) >= 0.9
    assert agreement(result.labels, summary, truth) >= 0.9
    assert timeclust.cluster(summary, algorithm="balanced").alpha == (1 if random_times else 0.5)
    assert min(result.clusters.trust.stability.values()) > 0.75
    assert result.clusters.trust.held_out.pages > 3 * result.clusters.trust.shuffled.pages


def test_time_alone_is_used_when_pages_are_noise():
    rng = np.random.default_rng(0)
    lines = [
        line(user, f"/p{rng.integers(20)}", day * DAY + (3 + user % 2 * 12) * HOUR)
        for user in range(200)
        for day in range(8)
    ]
    clusters = timeclust.cluster(summary_of(lines), algorithm="balanced")
    assert (clusters.alpha, np.bincount(clusters.labels).tolist()) == (0, [0, 100, 100])
    assert timeclust.cluster(clusters, algorithm="balanced", alpha=0.5).alpha == 0.5
    assert sorted(timeclust.cluster(clusters).groups.names.values()) == ["all pages, afternoons", "all pages, nights"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_log_with_no_structure_is_reported_as_having_none(seed):
    rng = np.random.default_rng(seed)
    noise = [line(user, f"/p{rng.zipf(1.5) % 30}", rng.integers(14 * DAY)) for user in range(300) for _ in range(8)]
    one_audience = planted(users=300, k=1, drift=0, random_times=True, seed=seed)[0]
    visits = [(user, rng.integers(4), rng.integers(14 * DAY)) for user in range(600) for _ in range(4)]
    random_topics = [line(user, f"/{topic}/{page}", at) for user, topic, at in visits for page in rng.integers(0, 5, 4)]
    results = [timeclust.cluster(summary_of(log)) for log in (noise, one_audience, random_topics)]
    assert [result.trust.verdict for result in results] == ["none"] * 3
    assert set(results[0].states.state) == {1}


@pytest.mark.kernels
def test_a_shared_home_page_does_not_make_the_states():
    rng = np.random.default_rng(0)
    days = [(user, day) for user in range(300) for day in range(14) if rng.random() < 0.7]
    pages = [[f"/{user % 3}/{rng.integers(30)}" if rng.random() > 0.25 else "/" for _ in range(5)] for user, _ in days]
    summary = summary_of(
        [line(user, page, day * DAY) for (user, day), visit in zip(days, pages, strict=True) for page in visit]
    )
    result = timeclust.metacluster(timeclust.cluster(summary, window_k=np.int64(3)))
    assert agreement(result.labels, summary, {address(user): user % 3 for user in range(300)}) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("k", "sigma"), [(4, 0.5), (6, 1.0), (8, 1.5)])
def test_the_papers_model(k, sigma):
    summary, labels = paper_model(PaperOptions(k=k, sigma=sigma))
    truth = np.array(labels["cluster"], np.int32) - 1
    for algorithm in (*PAPER_ALGORITHMS, "balanced", "mixture"):
        score = score_point(summary, "", truth, ClusterOptions(k=k, algorithm=algorithm))[0]
        assert score.ari >= 0.95
        assert score.final_objective <= 1.01 * score.truth_objective
    assert score_point(summary, "", truth, ClusterOptions(k=k, algorithm="pages"))[0].ari < 0.7
    for algorithm in ("mixture", "balanced"):
        assert score_point(summary, "", truth, ClusterOptions(algorithm=algorithm))[0].k == k


def test_adjusted_rand_index():
    assert adjusted_rand_index(np.array([0, 0, 1, 1]), np.array([5, 5, 2, 2])) == 1
    assert adjusted_rand_index(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2])) == pytest.approx(4 / 7)
    assert adjusted_rand_index(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])) == pytest.approx(-0.5)


@pytest.mark.parametrize("states", ["pooled", "per-window"])
def test_a_state_means_the_same_in_every_window(states):
    paths = ["aaaaaa", "bb--bb", "bbbbcc", "---ccc"]
    clusters = timeclust.cluster(following(paths), states=states)
    found = clusters.trajectories(np.argsort([int(user.split(".")[3]) for user in clusters.summary.users.tolist()]))
    pairs = set(zip("".join(path * 30 for path in paths), found.ravel().tolist(), strict=True))
    assert len(pairs) == len(dict(pairs)) == len({state for _, state in pairs})
    assert ("-", 0) in pairs


@pytest.mark.parametrize("algorithm", ["mixture", "balanced", *PAPER_ALGORITHMS])
@pytest.mark.parametrize("states", ["pooled", "per-window"])
def test_any_algorithm_runs_in_windows_of_any_size(algorithm, states):
    summary = summary_of(
        [line(user, f"/p{user % 2}", day * DAY) for day in range(4) for user in range(1 + 3 * day)], min_views=1
    )
    clusters = timeclust.cluster(summary, states=states, window_algorithm=algorithm, window_k=3, cumulative=True)
    assert len(clusters.states) == len({row[::2][:2] for row in counts(summary)})
    last = clusters.trajectories(np.array([summary.users.index(address(user)) for user in range(10)]))[:, -1]
    # These users have equal rows. Ten rows of one page each are too few for a mixture of their own.
    assert last[[1, 4, 7]].tolist() == last[[3, 6, 9]].tolist()
    assert len(set(last) - {0}) in ((1,) if (algorithm, states) == ("mixture", "per-window") else (2, 3))


def test_cumulative_rows_hold_everything_so_far(sample):
    summary = timeclust.load(sample / "summary.npz")
    plain = summary.counts.take(summary.counts.user < 9)
    rows, by_row = window_rows(plain)
    found, expected = accumulated(rows, by_row), collections.Counter()
    for row, (user, window) in enumerate(zip(rows.user, rows.window, strict=True)):
        so_far = plain.take((plain.user == user) & (plain.window <= window))
        for page, frame, views in zip(so_far.page, so_far.frame, so_far.views, strict=True):
            expected[row, page, frame] += views
    assert dict(zip(zip(found.user, found.page, found.frame, strict=True), found.views, strict=True)) == expected


def test_representative_is_the_medoid(sample):
    result = timeclust.metacluster(sample / "clusters.npz", distance="relative")
    paths = result.clusters.trajectories(np.arange(len(result.labels))).tolist()
    for id_, representative in result.representatives.items():
        members = np.flatnonzero(result.labels == id_)
        distances = {user: [Levenshtein.distance(paths[user], paths[other]) for other in members] for user in members}
        assert sum(distances[representative]) == min(map(sum, distances.values()))
        assert result.edits[members].tolist() == distances[representative]


@pytest.mark.slow
@pytest.mark.parametrize("distance", ["nearest", "relative", "edit", "filled"])
def test_landmarks_agree_with_the_exact_method(distance):
    clusters = timeclust.cluster(summary_of(planted(users=900, days=14, visits=25)[0]), k=4)
    options = MetaclusterOptions(k=6, distance=distance)
    exact, sampled = metacluster(clusters, options), metacluster(clusters, options, most_exact=10)
    assert (exact.landmarks, sampled.landmarks > 0) == (0, True)
    assert adjusted_rand_index(exact.labels, sampled.labels) >= 0.95


def test_readings():
    paths = ["aaaaaaaaa", "abcabcabc", "aaaaabbbb", "------ccc", "bbb------", "----a----"]
    result = timeclust.metacluster(timeclust.cluster(following(paths), window_k=3), k=5)
    clusters = result.clusters
    group = np.array([(int(user.split(".")[3]) - 1) // 30 for user in clusters.summary.users.tolist()])
    first = [np.flatnonzero(group == each)[0] for each in range(len(paths))]
    movements = [movement.MOVEMENTS[kind] for kind in movement.movements(clusters)[first]]
    assert movements == ["stable", "switching", "switching", "arriving", "leaving", "passing"]
    assert list(map(movement.theme, movement.breadth(clusters)[first[:3]])) == [
        "monothematic",
        "polythematic",
        "in between",
    ]
    assert result.labels[first[-1]] == 0
    assert movement.flows(clusters.states).users.sum() == 30 * (8 * 3 + 2 + 2)


def test_splits_and_merges():
    clusters = timeclust.cluster(following(["aaaaaaaa", "aabbbbbb", "cccccccc", "dddddccc"]), window_k=4)
    found = [(event.window[-2:], event.event, len(event.others)) for event in state_events(clusters)]
    assert found == [("05", "appears", 0), ("05", "splits", 2), ("08", "merges", 2), ("08", "vanishes", 0)]


def test_outliers_and_their_edits():
    result = timeclust.metacluster(timeclust.cluster(following(["aaaaaa"] * 20 + ["abb-aa"], 1, 1), window_k=2), k=1)
    (outlier,) = np.flatnonzero(movement.outliers(result))
    representative, own = result.clusters.trajectories(np.array([result.representatives[1], outlier]))
    assert movement.edits_between(representative, own, list("123456")) == [
        "2: state 2 instead of state 1",
        "3: state 2 instead of state 1",
        "4: absent instead of state 1",
    ]
