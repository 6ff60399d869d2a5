"""Advice, and the backtests that choose it."""

import naive
import numpy as np
import pytest
from helpers import DAY, events_of, line, table

import timeclust
from timeclust.advice import backtest
from timeclust.advice.site import lru_hits
from timeclust.advice.top_pages import Cases, JoinedLists, TopPages, chances, rank
from timeclust.summary.combine import combine


def advice_for(lines, **options):
    events = events_of(lines)
    return timeclust.advise(events, timeclust.cluster(timeclust.summarize(events, **options)))


def walks(next_page, seed=0, n_users=900):
    """Visits on three days. Each starts in the user's own section, and goes on through shared pages."""
    rng, lines = np.random.default_rng(seed), []
    for user in range(n_users):
        for start in rng.integers(0, 20 * DAY, 3):
            lines += [line(user, f"/own/{user % 3}/{page}", start + page) for page in range(2)]
            page = rng.integers(90)
            for step in range(4):
                lines.append(line(user, f"/shared/{page}", start + 9 + step))
                page = next_page(user % 3, page, rng)
    return lines


def by_group(group, page, rng):
    return (page + 1 + 5 * group + rng.integers(5)) % 90


@pytest.mark.slow
@pytest.mark.kernels
def test_the_blend_wins_where_the_next_page_depends_on_the_group():
    test = advice_for(walks(by_group)).backtest
    assert test.chosen == "blend"
    assert test.interval["blend"][0] > test.interval["next_page"][1] + 0.15


@pytest.mark.slow
def test_nothing_beats_popularity_on_shuffled_data():
    lines = [text.split(" ") for text in walks(by_group)]
    pages = np.random.default_rng(1).permutation([fields[6] for fields in lines])
    test = advice_for(
        [" ".join([*fields[:6], page, *fields[7:]]) for fields, page in zip(lines, pages, strict=True)]
    ).backtest
    assert max(test.hit_rate.values()) <= test.interval["popularity"][1]


@pytest.mark.slow
def test_changing_the_test_part_cannot_change_the_fitted_model(monkeypatch):
    fitted = []

    def spy(known, whole, split, labels, choice, jobs):
        model = backtest.Recommender(known, labels, known.safe, jobs)
        arrays = [labels.metacluster, labels.rule.of_page, *choice.weights.values(), *model.joined]
        fitted.append((split, choice.method, choice.validation, [array.tolist() for array in arrays]))
        return score(known, whole, split, labels, choice, jobs)

    score = backtest.score
    monkeypatch.setattr(backtest, "score", spy)
    events = events_of(walks(by_group, n_users=300))
    late = events.views.time > np.quantile(events.views.time, 0.71)
    pages = events.views.page.copy()
    pages[late] = np.random.default_rng(0).permutation(pages[late])
    changed = events.replace(views=events.views.replace(page=pages))
    rates = [
        timeclust.advise(each, timeclust.cluster(timeclust.summarize(each))).backtest.hit_rate
        for each in (events, changed)
    ]
    assert fitted[0] == fitted[1]
    assert rates[0]["chosen"] > rates[1]["chosen"] + 0.1


def test_a_small_log_is_too_small_to_tell():
    advice = advice_for(walks(by_group, n_users=9), min_page_users=3)
    assert advice.backtest is None
    assert set(advice.for_users.subject) == set(range(9))


@pytest.mark.kernels
def test_a_site_that_only_some_lines_name_has_each_page_once():
    lines = [line(user, page, at) for user in range(20) for at, page in enumerate(["/a", "/b", "/c"])]
    parts = [events_of(lines[:30]), events_of(f"a.example:443 {each}" for each in lines[30:])]
    events = combine(parts, ["1", "2"])
    advice = timeclust.advise(events, timeclust.cluster(timeclust.summarize(events)))
    steps, pages = advice.prefetch, advice.pages
    assert (list(pages[steps.subject]), list(pages[steps.page]), list(steps.score)) == (
        ["/a", "/b"],
        ["/b", "/c"],
        [1, 1],
    )


def test_only_safe_pages_with_enough_users_are_offered():
    steps = [
        ("/a", "GET"),
        ("/b", "GET"),
        ("/LogOut", "GET"),
        ("/cart/add", "GET"),
        ("/form", "POST"),
        ("/x?id=1", "GET"),
    ]
    lines = [line(user, page, 9 * at, method=method) for user in range(20) for at, (page, method) in enumerate(steps)]
    lines += [line(user, "/form", 60, method="POST", status=303) for user in range(20)]
    lines += [line(user, "/thanks", 61) for user in range(20)]
    lines += [line(user, page, DAY + at) for user in (1, 2) for at, page in enumerate(["/a", "/private"] * 5)]
    advice = advice_for([*lines, line(99, "/a"), line(99, "/a")])
    offered = {
        advice.pages[page]
        for ranking in (advice.for_users, advice.for_clusters, advice.prefetch, advice.cache)
        for page in ranking.page
    }
    assert offered == {"/a", "/b"}
    assert "/private" not in advice.pages.tolist()
    assert advice.prefetch.score.tolist() == [20 / 32]


@pytest.mark.slow
def test_users_are_recommended_only_what_they_have_not_seen(cli, sample):
    seen = {(row["user"], row["page"]) for row in table(cli("export", "views", sample / "events.npz").stdout)}
    rows = table(cli("export", "recommendations", sample / "advice.npz").stdout)
    assert {row["for"] for row in rows} == {"user", "cluster", "metacluster"}
    assert not seen & {(row["id"], row["page"]) for row in rows}


def test_a_list_for_each_frame_wins_where_audiences_keep_their_times(sample):
    test = timeclust.advise(sample / "events.npz", sample / "clusters.npz", cache_pages=8).cache_test
    assert test.chosen == "frame"
    assert test.hit_rate["frame"] > test.hit_rate["popularity"] + 0.2


def test_pages_where_users_turn_back_and_that_outliers_read():
    paths = [["/", "/dead-end", "/", "/a"] if user % 4 == 0 else ["/", "/a", "/b", "/c"] for user in range(200)]
    lines = [
        line(user, page, day * DAY + at)
        for user, path in enumerate(paths)
        for day in range(6)
        for at, page in enumerate(path)
    ]
    lines += [
        line(user, "/maze", day * DAY) for user in range(1, 40, 4) for day in range(6) for _ in range(60 * (day % 2))
    ]
    events = events_of(lines)
    groups = timeclust.metacluster(
        timeclust.cluster(timeclust.summarize(events), window_k=3, window_algorithm="pages"), k=2
    )
    found = [(each.page, each.reason, each.count, each.out_of) for each in timeclust.advise(events, groups).restructure]
    assert found == [("/maze", "outliers", 10, 10), ("/dead-end", "turn back", 50, 50)]


def test_other_events_are_refused(sample):
    with pytest.raises(timeclust.DataError, match="different runs"):
        timeclust.advise(events_of([line()]), sample / "clusters.npz")


@pytest.mark.parametrize("budget", [1, 3, 50])
def test_lru(budget):
    pages = np.random.default_rng(budget).integers(0, 9, 300).astype(np.int32)
    assert lru_hits(pages, budget) == naive.lru_hits(pages.tolist(), budget)


@pytest.mark.kernels
def test_a_list_has_its_keys_commonest_allowed_pages():
    rng, allowed = np.random.default_rng(0), np.arange(16) % 3 > 0
    key, page = rng.zipf(1.3, 900) % 200 - 2, rng.integers(0, 16, 900, np.int32)
    lists = TopPages.count(key, page, allowed, 4)
    for each, row in enumerate(lists.find(np.arange(-1, 200), 0), -1):
        counts = np.bincount(page[key == each], minlength=16) * allowed * (each >= 0)
        best = [(at, counts[at]) for at in np.argsort(-counts, kind="stable")[:4] if counts[at]]
        entries = slice(lists.starts[row], lists.starts[row + 1]) if row >= 0 else slice(0)
        assert list(zip(lists.pages[entries], lists.counts[entries], strict=True)) == best
        assert row < 0 or lists.totals[row] == np.count_nonzero(key == each)


@pytest.mark.kernels
def test_ranking_equals_the_plain_mixture():
    rng, weights = np.random.default_rng(0), np.array([0.7, 0.3])
    key, page = rng.integers(0, 4, 500), rng.integers(0, 12, 500).astype(np.int32)
    counts = np.array([np.bincount(page[key == each], minlength=12) for each in range(4)])
    user, viewed = np.repeat(np.arange(10, dtype=np.int32), 3), rng.integers(0, 12, 30).astype(np.int32)
    shares, signals = rng.random((15, 3), np.float32), np.array([0, 1, 1])
    cases = Cases(user, viewed, np.arange(0, 30, 2), rng.integers(-1, 4, (15, 3)).astype(np.int32), shares, signals)
    lists = JoinedLists.of([TopPages.count(key, page, np.ones(12, bool), 12)])
    _, scores = rank(lists, cases, weights, 3, 12)
    next_scores = chances(lists, cases, 12) @ weights
    for case, view in enumerate(cases.after):
        unseen = counts * ~np.isin(np.arange(12), viewed[view - view % 3 : view + 1])
        mixed = np.zeros(12)
        for weight, row in zip(weights[signals] * shares[case], cases.lists[case], strict=True):
            if row >= 0:
                mixed += weight * unseen[row] / (unseen[row].sum() + 3)
        assert scores[case] == pytest.approx(np.sort(mixed)[::-1][:3])
        # A backtest asks only about pages that are new to the user.
        if unseen[:, viewed[view + 1]].any():
            assert next_scores[case] == pytest.approx(mixed[viewed[view + 1]])
