"""EM against a plain version, and what the mixture finds in logs as sparse as real ones."""

import collections
import itertools

import naive
import numpy as np
import pytest
from helpers import DAY, address, agreement, as_bytes, events_of, line, sparse, summary_of, table
from linked_site import linked_site

import timeclust
from timeclust.clustering.ids import overlaps
from timeclust.clustering.mixture.data import Data
from timeclust.clustering.mixture.em import Mixture, e_step, em_step, from_labels, log_posterior, run_em
from timeclust.clustering.mixture.grow import best_split
from timeclust.clustering.mixture.steps import exp
from timeclust.clustering.place import likeliest as best_groups
from timeclust.clustering.place import place
from timeclust.clustering.products import row_totals
from timeclust.clustering.rows import dense_rows
from timeclust.clustering.tables import Tables
from timeclust.clustering.window_rows import paired_up, window_rows
from timeclust.runtime.jit import kernel
from timeclust.store.clusters import Groups, States
from timeclust.store.summary import Counts
from timeclust.trajectories.runs import runs_of

SHAPES = {
    "3 interests by 2 times": {"k": 3, "habits": 2, "views": 3, "once": 0, "punctual": 0.95},
    "the same with weaker habits": {"k": 3, "habits": 2, "views": 5, "once": 0},
    "5 interests": {"k": 5, "views": 4},
    "5 interests of 40 pages": {"k": 5, "views": 4, "pages": 200},
    "one interest of 80%": {"k": 4, "largest": 0.8, "views": 8},
    "16 interests": {"k": 16, "views": 6, "pages": 480},
}


def random_data(seed, alpha):
    rng = np.random.default_rng(seed)
    ptv = rng.integers(1, 3, (40, 7, 3)) * (rng.random((40, 7, 3)) < 0.15)
    ptv[np.arange(40), np.arange(40) % 7, np.arange(40) % 3] += 1
    user, page, frame = (ids.astype(np.int32) for ids in np.nonzero(ptv))
    counts = Counts.without_visits(user, page, np.zeros_like(user), frame, ptv[user, page, frame].astype(np.int32))
    return ptv, Data.of(Tables(counts, "counts"), alpha)


@pytest.mark.kernels
@pytest.mark.parametrize(("seed", "k", "alpha"), [(0, 1, 0.5), (1, 3, 0.5), (2, 8, 0.3), (3, 11, 1.0), (4, 2, 0.8)])
def test_each_step_is_the_plain_one_and_the_objective_never_falls(seed, k, alpha):
    ptv, data = random_data(seed, alpha)
    aspects = slice(1 if alpha == 1 else 2)
    tables = [ptv.sum(axis=2), ptv.sum(axis=1)][aspects]
    weights = np.array([alpha, 1 - alpha]) / max(alpha, 1 - alpha)
    mixture = from_labels(data, (np.arange(40) % k).astype(np.int32), k)
    shares = np.exp(mixture.log_sizes)
    chances = [np.exp(table) for table in mixture.log_chances]
    values = []
    for _ in range(12):
        value, own, shares, chances = naive.mixture_step(tables, weights[aspects], [20, 50][aspects], shares, chances)
        assert pytest.approx(own, abs=1e-6) == e_step(data, mixture)[0].T
        assert log_posterior(data, mixture) == pytest.approx(value, rel=1e-7)
        mixture, found = em_step(data, mixture)
        assert found == pytest.approx(value, rel=1e-7)
        values.append(found)
    assert np.all(np.diff(values) >= -1e-9)
    assert (values[-1] > values[0] + 0.1) == (k > 1)


@pytest.mark.kernels
@pytest.mark.parametrize(("alpha", "n_mixtures"), [(0.5, 5), (0.3, 17), (1.0, 2), (0.0, 3)])
def test_a_stack_of_mixtures_takes_the_steps_that_each_would_alone(alpha, n_mixtures):
    rng = np.random.default_rng(0)
    data = random_data(5, alpha)[1].take(np.arange(40), rng.uniform(0.1, 1, 40))
    starts = [from_labels(data, rng.integers(2, size=40, dtype=np.int32), 2) for _ in range(n_mixtures)]
    by_aspect = zip(*(start.log_chances for start in starts), strict=True)
    stack = em_step(data, Mixture(np.array([start.log_sizes for start in starts]), tuple(map(np.array, by_aspect))))
    for number, start in enumerate(starts):
        alone = em_step(data, start)
        assert stack.value[number] == pytest.approx(alone.value, abs=1e-9)
        assert e_step(data, stack.mixture.pick(number))[0] == pytest.approx(e_step(data, alone.mixture)[0], abs=1e-10)


@pytest.mark.kernels
def test_the_steps_own_exponential_is_numpys():
    @kernel
    def exponentials(powers, out):
        for at in range(len(powers)):
            out[at] = exp(powers[at])

    powers = np.append(-np.geomspace(1e-9, 699, 2000), [0, -800, -np.inf])
    found = np.empty_like(powers)
    exponentials(powers, found)
    assert found == pytest.approx(np.exp(powers), rel=1e-12, abs=1e-303)


@pytest.mark.kernels
def test_a_step_in_parts_gives_each_part_a_distribution_of_its_own():
    table = np.random.default_rng(0).integers(0, 3, (30, 6)).astype(np.float32)
    data = Data.of_parts(dense_rows(table), 2)
    start = from_labels(data, (np.arange(30) % 3).astype(np.int32), 3)
    counts = (e_step(data, start)[0] @ table + data.aspects[0].prior).reshape(3, 2, 3)
    expected = counts / counts.sum(axis=2, keepdims=True)
    assert np.exp(em_step(data, start).mixture.log_chances[0]) == pytest.approx(expected.reshape(3, 6))


@pytest.mark.kernels
def test_a_step_in_many_batches_counts_every_row_once():
    data = random_data(6, 0.5)[1]
    start = from_labels(data, (np.arange(40) % 3).astype(np.int32), 3)
    repeated = em_step(data.take(np.tile(np.arange(40), 2000)), start)
    weighted = em_step(data.take(np.arange(40), np.full(40, 2000.0)), start)
    assert repeated.value == pytest.approx(weighted.value)
    assert repeated.mixture.log_chances[0] == pytest.approx(weighted.mixture.log_chances[0])


@pytest.mark.kernels
@pytest.mark.parametrize("tries", [1, 5, 11])
def test_a_split_parts_the_members_two_interests_and_says_what_that_gains(tries):
    user = np.arange(90, dtype=np.int32).repeat(4)
    page = user % 3 * 4 + np.tile(np.arange(4, dtype=np.int32), 90)
    data = Data.of(Tables(Counts.without_visits(user, page, 0 * user, 0 * user, 0 * user + 1), "counts"), 1.0)
    is_member = np.arange(90) % 3 < 2
    split = best_split(data, is_member * 0.9, tries, np.random.default_rng(1))
    members = data.take(np.flatnonzero(is_member), np.full(60, 0.9))
    assert e_step(members, split.halves)[0].argmax(axis=0).tolist() in ([0, 1] * 30, [1, 0] * 30)
    whole = log_posterior(members, from_labels(members, np.zeros(60, np.int32), 1))
    assert split.gain == pytest.approx(run_em(members, split.halves).value - whole, abs=0.01)
    assert split.size == pytest.approx(54)


@pytest.mark.kernels
@pytest.mark.parametrize("k", [1, 8, 13, 24, 25, 50])
def test_users_are_placed_by_their_highest_score(k):
    rng = np.random.default_rng(k)
    ptv = rng.integers(1, 3, (150, 5, 2))
    user, page, frame = (ids.astype(np.int32) for ids in np.nonzero(ptv))
    tables = Tables(Counts.without_visits(user, page, 0 * user, frame, ptv.ravel().astype(np.int32)), "counts")
    # Whole numbers make ties, which go to the first group.
    bias, of_page, of_frame = (rng.integers(-2, 1, shape).astype(float) for shape in (k, (5, k), (2, k)))
    groups = Groups.none().replace(
        ids=np.arange(k) + 1, soft=True, bias=bias, of_page=of_page.ravel(), of_frame=of_frame.ravel()
    )
    scores = bias + ptv.sum(axis=2) @ of_page + ptv.sum(axis=1) @ of_frame
    chances, best = np.exp(scores) / np.exp(scores).sum(axis=1)[:, None], np.argsort(-scores, kind="stable")[:, :3]
    labels, probabilities = best_groups(groups, tables, 3)
    assert labels.tolist() == best.tolist()
    assert probabilities == pytest.approx(np.take_along_axis(chances, best, 1), rel=1e-6)
    assert place(groups, tables)[0].tolist() == best[:, 0].tolist()
    assert place(groups, tables, given=np.zeros(150, np.int32))[1] == pytest.approx(chances[:, 0], rel=1e-6)


@pytest.mark.kernels
def test_rows_are_users_windows_and_one_of_a_single_page_joins_the_next():
    rng = np.random.default_rng(0)
    cells = sorted({(user, rng.integers(3), rng.integers(9) * 21, rng.integers(2)) for user in [*range(30)] * 8})
    columns = np.array(cells, np.int32).T.copy()
    counts = Counts(*columns, *(np.arange(len(cells), dtype=kind) + 1 for kind in (np.int32, np.float32, np.int32)))
    rows, by_row = window_rows(counts)
    expected = counts.take(np.lexsort((counts.window, counts.user)))
    assert np.array_equal(by_row.replace(user=rows.user[by_row.user]).columns(), expected.columns())
    assert np.array_equal(rows.window[by_row.user], expected.window)
    assert list(zip(rows.user, rows.window, strict=True)) == sorted({(user, window) for user, _, window, _ in cells})

    joined = []
    for row, user in enumerate(rows.user):
        last = joined[-1] if joined else []
        if len(last) == 1 and rows.user[last[0]] == user and len(set(by_row.page[by_row.user == last[0]])) == 1:
            last.append(row)
        else:
            joined.append([row])
    owners, paired = paired_up(rows, by_row)
    assert owners.tolist() == [rows.user[each[0]] for each in joined]
    assert paired.user.tolist() == [next(at for at, each in enumerate(joined) if row in each) for row in by_row.user]


@pytest.mark.kernels
def test_a_visit_reads_each_page_once_and_six_at_most_and_a_user_makes_eight():
    reloads = [line(1, page, at) for at, page in enumerate(["/a", "/a", "/b", "/a"])] + [line(1, "/a", DAY)]
    long_visit = [line(2, f"/{page}", 9 * at) for at, page in enumerate("abcdefghijkl")]
    regular = [line(3, "/a", day * DAY) for day in range(16)]
    tables = Tables(summary_of(reloads + long_visit + regular, min_page_users=1).counts, "visits")
    pages, frames = (
        [rows.values[start:end].tolist() for start, end in zip(rows.starts, rows.ends, strict=True)]
        for rows in (tables.pages, tables.time)
    )
    assert (pages, frames) == ([[2, 1], [0.5] * 12, [8]], [[2], [1], [8]])


@pytest.mark.parametrize(("n_light", "most_a_visit", "most_a_user"), [(997, 2.5, 4), (247, 5, 8)])
def test_a_fit_scales_long_visits_and_heavy_users_down_and_less_so_on_a_small_site(n_light, most_a_visit, most_a_user):
    long_visit = [line(0, f"/{page}", 9 * at) for at, page in enumerate("abcdef")]
    twice = [line(1, "/a", day * DAY) for day in range(2)]
    regular = [line(2, page, day * DAY) for day in range(16) for page in ("/a", "/b")]
    light = [line(3 + user, "/a") for user in range(n_light)]
    summary = summary_of(long_visit + twice + regular + light, min_page_users=1)
    users = [summary.users.index(address(user)) for user in range(4)]
    data = Data.of(Tables(summary.counts, "visits"), 0.5)
    pages, frames = (row_totals(aspect.rows)[users] for aspect in data.aspects)
    assert pages == pytest.approx([most_a_visit, 2, most_a_user, 1])
    assert frames == pytest.approx([0, 1, 4, 0])


def test_groups_that_only_a_given_k_makes_can_recur():
    clusters = timeclust.cluster(summary_of([line(user, f"/{user % 3}") for user in range(300)]), k=3)
    assert (np.bincount(clusters.labels).tolist(), min(clusters.trust.stability.values())) == ([0, 100, 100, 100], 1)


def test_auto_leaves_no_group_under_the_root_of_the_number_of_users():
    sections = ["a"] * 300 + ["b"] * 300 + ["c"] * 15
    lines = [line(user, f"/{section}/{page}") for user, section in enumerate(sections) for page in range(4)]
    summary = summary_of(lines, window="none")
    assert sorted(np.bincount(timeclust.cluster(summary).labels)[1:]) == [300, 315]
    assert sorted(np.bincount(timeclust.cluster(summary, k=3).labels)[1:]) == [15, 300, 300]


@pytest.mark.slow
@pytest.mark.parametrize(("n_users", "n_sections"), [(1500, 3), (5000, 4)])
def test_two_halves_of_a_linked_sites_users_give_the_same_groups(n_users, n_sections):
    lines, _ = linked_site(n_users, seed=7, n_sections=n_sections)
    events = events_of(lines)
    halves = [[each for each in lines if int(each.split()[0].split(".")[3]) % 2 == side] for side in (0, 1)]
    one, other = (timeclust.assign(timeclust.cluster(summary_of(half, window="none")), events) for half in halves)
    assert (one.labels.max(), other.labels.max()) == (n_sections, n_sections)
    assert overlaps(one.labels - 1, n_sections, other.labels - 1, n_sections)[1].max(axis=1).min() >= 0.7


@pytest.mark.slow
def test_links_alone_make_no_groups():
    clusters = timeclust.cluster(summary_of(linked_site(3000, n_sections=1)[0], window="none"))
    assert (clusters.labels.max(), clusters.trust.verdict) == (1, "none")


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_no_options_come_close_to_the_best_possible(shape):
    events, truth, likeliest = sparse(**{"users": 2500, "pages": 300, **SHAPES[shape]})
    clusters = timeclust.cluster(timeclust.summarize(events))
    best = np.unique([likeliest[user] for user in clusters.summary.users.tolist()], return_inverse=True)[1] + 1
    found, possible = (agreement(labels, clusters.summary, truth) for labels in (clusters.labels, best))
    assert found >= 0.92 * possible > 0.7
    assert clusters.trust.verdict in ("moderate", "strong")
    assert len(set(clusters.groups.names.values())) == len(clusters.groups.ids)
    assert bool(clusters.groups.times) == ("habits" in SHAPES[shape])
    # A probability means what it says.
    pairs = list(zip(clusters.labels.tolist(), map(truth.get, clusters.summary.users.tolist()), strict=True))
    meant = dict(pair for pair, _ in reversed(collections.Counter(pairs).most_common()))
    assert np.mean([meant[id_] == true for id_, true in pairs]) == pytest.approx(clusters.probability.mean(), abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_structure_gives_one_group_and_forced_groups_are_called_arbitrary(seed):
    summary = timeclust.summarize(sparse(users=1500, k=1, views=4, seed=seed)[0])
    result = timeclust.metacluster(timeclust.cluster(summary))
    assert (result.clusters.labels.max(), result.clusters.states.state.max(), result.labels.max()) == (1, 1, 1)
    forced = timeclust.cluster(summary, k=4, algorithm=["mixture", "balanced", "page-tune-time"][seed], alpha=0.5)
    assert (forced.labels.max(), forced.trust.verdict, forced.groups.times) == (4, "none", {})


def test_one_huge_cluster_is_not_strong_structure():
    events = sparse(users=1500, k=3, views=4)[0]
    heavy = [line(9000 + user, "/", user + at * 600) for user in range(5) for at in range(2000)]
    summary = timeclust.summarize(events, events_of(heavy), keep_robots=True)
    clusters = timeclust.cluster(summary, algorithm="page-tune-time", k=2)
    assert (np.bincount(clusters.labels)[2], clusters.silhouette > 0.9, clusters.trust.verdict) == (5, True, "none")


@pytest.mark.slow
def test_journeys_are_found_through_patchy_attendance():
    events, truth, likeliest = sparse(users=1500, pages=300, days=12, attendance=0.4)
    result = timeclust.metacluster(timeclust.cluster(summary := timeclust.summarize(events)))
    best = np.unique([likeliest[user] for user in summary.users.tolist()], return_inverse=True)[1] + 1
    found, possible = (agreement(labels * (result.labels > 0), summary, truth) for labels in (result.labels, best))
    assert found >= 0.85 * possible > 0.75


@pytest.mark.parametrize("n_topics", [2, 4, 6])
@pytest.mark.slow
def test_states_are_single_topics_though_users_change_topic_every_day(n_topics):
    rng = np.random.default_rng(0)
    days = [(user, day, rng.integers(n_topics)) for user in range(400) for day in range(6)]
    lines = [line(user, f"/t{topic}/{page}", day * DAY) for user, day, topic in days for page in rng.integers(0, 8, 4)]
    names = timeclust.cluster(summary_of(lines)).state_names.values()
    assert sorted(names) == [f"/t{topic}" for topic in range(n_topics)]


def test_states_are_found_where_each_window_has_one_page():
    rng = np.random.default_rng(0)
    lines = [line(user, f"/{user % 3}/{rng.integers(5)}", day * DAY) for user in range(150) for day in range(8)]
    result = timeclust.metacluster(timeclust.cluster(summary := summary_of(lines)))
    assert sorted(result.clusters.state_groups.names.values()) == ["/0", "/1", "/2"]
    assert agreement(result.labels, summary, {address(user): user % 3 for user in range(150)}) == 1


@pytest.mark.slow
def test_bytes_are_equal_for_any_jobs_also_when_only_a_sample_is_fitted(monkeypatch):
    monkeypatch.setattr("timeclust.clustering.mixture.fit.TO_FIT", 700)
    monkeypatch.setattr("timeclust.clustering.mixture.fit.MOST_PAGES", 40)
    monkeypatch.setattr("timeclust.clustering.mixture.fit.TO_POLISH", 1200)
    monkeypatch.setattr("timeclust.clustering.products._CELLS_AT_ONCE", 3000)
    events, truth, _ = sparse(users=2500, views=8)
    one, three = (timeclust.cluster(timeclust.summarize(events), jobs=jobs) for jobs in (1, 3))
    assert as_bytes(one) == as_bytes(three)
    assert agreement(one.labels, one.summary, truth) > 0.95


def test_the_fit_is_measured_against_k_means_on_pages(sample):
    clusters, plain = (timeclust.cluster(sample / "summary.npz", k=5, algorithm=each) for each in ("mixture", "pages"))
    assert len(set(zip(clusters.initial_labels, plain.labels, strict=True))) == 5
    assert clusters.final_objective <= clusters.initial_objective


def test_an_explicit_k_is_met_or_explained():
    summary = summary_of(
        [line(user, f"/{user % 2}/{n}", day * DAY) for user in range(20) for day in (0, 1) for n in (0, 1)]
    )
    clusters = timeclust.cluster(summary, k=5, window_k=5)
    assert (set(clusters.labels), set(clusters.states.state)) == ({1, 2, 3, 4, 5}, {1, 2})
    assert clusters.notices == ["--window-k is 5, but what users read in windows makes only 2 states."]
    assert len(set(clusters.groups.names.values())) == 5


@pytest.mark.slow
def test_the_cap_on_k_is_told():
    lines = [line(user, f"/{user % 25}/{page}") for user in range(1000) for page in range(3)]
    clusters = timeclust.cluster(summary_of(lines, window="none"))
    assert (clusters.labels.max(), "at 20" in clusters.notices[0]) == (20, True)


@pytest.mark.kernels
@pytest.mark.parametrize("distance", ["nearest", "filled"])
def test_absences_are_filled_in(distance):
    paths = np.array([path for path in itertools.product(range(3), repeat=6) if any(path)], np.uint8)
    filled = runs_of(States.of(paths), np.arange(len(paths)), 6, distance).table()
    assert filled.tolist() == [naive.filled(path, distance == "nearest") for path in paths.tolist()]


@pytest.mark.slow
@pytest.mark.parametrize(("distance", "expected"), [("nearest", 1), ("filled", 2), ("edit", 3), ("relative", 3 / 7)])
def test_the_exported_distance_is_the_one_that_was_used(cli, distance, expected):
    paths = ["a---b", "aabbb"] * 15
    visits = [(user, day, section) for user, path in enumerate(paths) for day, section in enumerate(path)]
    lines = [line(user, f"/{each}/{n}", day * DAY) for user, day, each in visits for n in (0, 1) if each != "-"]
    timeclust.save(timeclust.metacluster(timeclust.cluster(summary_of(lines)), distance=distance), "paths.npz")
    first = table(cli("export", "distances", "paths.npz").stdout)[0]
    assert (first[address(2)], float(first[address(1)])) == ("0", pytest.approx(expected, abs=1e-5))
