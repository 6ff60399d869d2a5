"""A folder under cron stays as true as a fresh run, and its ids and names keep their meaning."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from daily_runs import keep_folder
from helpers import DAY, HOUR, audiences, line, report_in, summary_of, write_log

import timeclust
from timeclust.clustering.evaluate import verdict_for
from timeclust.clustering.known_ids import KnownIds
from timeclust.store.clusters import Gain


def named(kind, folder="out"):
    return {group["id"]: group["name"] for group in report_in(folder)[kind]}


@pytest.mark.slow
def test_audiences_come_and_go_and_no_id_moves(tmp_path):
    agreement, had, _ = keep_folder(tmp_path, 80, "14d", days_a_run=5, days_a_check=20)
    assert len(agreement) == 4
    assert min(scores["cluster"] for scores in agreement) >= 0.9
    assert {id_: each for id_, each in had.items() if len(each) > 1} == {}
    assert all(len(set().union(*(had[key] for key in had if key[0] == kind))) == 6 for kind in ("cluster", "state"))


def test_a_new_audience_gets_a_cluster_and_a_state_and_closed_windows_stay():
    old_lines = audiences(0, 10, "garden", "forum", "shop")
    old = timeclust.cluster(summary_of(old_lines))
    new = timeclust.cluster(summary_of(old_lines + audiences(10, 11, "garden", "forum", "shop", "news")), previous=old)
    assert new.groups.names == old.groups.names | {4: new.groups.names[4]}
    assert new.state_groups.names == old.state_groups.names | {4: "/news"}
    assert 'New: 4, "/news' in new.notices[0]

    def closed(clusters):
        rows = zip(*(column.tolist() for column in clusters.states.columns()), strict=True)
        return {(clusters.summary.users[user], window): state for user, window, state in rows if window < 9}

    assert closed(new) == closed(old) != {}


def test_a_retired_id_goes_to_nobody_else_and_comes_back_with_its_audience():
    result, seen = None, []
    for month, topic in enumerate(("shop", "news", "shop")):
        lines = audiences(30 * month, 30 * month + 6, "garden", "forum", topic)
        result = timeclust.cluster(summary_of(lines), previous=result)
        seen.append({name.partition(",")[0]: id_ for id_, name in result.groups.names.items()})
    assert (seen[1]["/news"], seen[2]) == (4, seen[0])


def ids_over_runs(runs):
    """One group's id in each run, from its number of newcomers among 100 and its share of reading on /b."""
    known, id_, seen = KnownIds({7: {"/a": 1.0}}), 7, []
    for n_new, share in runs:
        labels, today = np.zeros(100, np.int32), [{"/a": 1 - share, "/b": share}]
        old_ids = np.where(np.arange(100) < n_new, 0, id_).astype(np.int32)
        ids = known.ids_for(labels, old_ids, today)
        stored = known.to_store(ids, today, ids[labels], old_ids)
        known, id_ = KnownIds(stored["meanings"], founders=stored["founders"]), int(ids[0])
        seen.append(id_)
    return seen


def test_members_can_carry_an_id_to_another_meaning_and_newcomers_cannot():
    steps = np.linspace(0.06, 0.9, 15)
    assert set(ids_over_runs([(0, share) for share in steps])) == {7}
    assert ids_over_runs([(10, share) for share in steps])[::14] == [7, 8]
    # Newcomers who read the same become members like any others.
    assert set(ids_over_runs([(40, 0)] * 5 + [(0, 1), (40, 1)])) == {7}


def journeys(paths, attendance):
    """800 users, who each follow one of these paths through sections, a letter to a week."""
    rng, views = random.Random(0), []
    for user in range(800):
        for week, section in enumerate(rng.choice(paths)):
            if rng.random() < attendance:
                at = 7 * week * DAY + rng.randrange(7 * DAY - HOUR)
                views += [(at + 40 * step, user, f"/{section}/p{n}") for step, n in enumerate(rng.sample(range(6), 3))]
    return [line(user, page, at) for at, user, page in sorted(views)]


@pytest.mark.parametrize("window", ["auto", "1w"])
@pytest.mark.slow
def test_a_metacluster_whose_members_all_move_on_keeps_its_id(window):
    lines = journeys(["aaaaaaaaab", "bbbbbccccc", "cccccccccd", "dddaaabbbc"], 0.9)
    old = timeclust.metacluster(timeclust.cluster(summary_of(lines[: len(lines) * 85 // 100], window=window)))
    clusters = timeclust.cluster(summary_of(lines, window=window), previous=old)
    new = timeclust.metacluster(clusters, previous=old)
    assert len(old.representatives) == 4
    assert new.labels.tolist() == old.labels.tolist()
    assert not any("Retired" in notice for notice in new.notices)


def test_clusters_and_states_with_the_same_members_keep_their_ids():
    def log(*sections):
        pages = [(user, f"/{sections[user % 2]}/{n}") for user in range(60) for n in range(3)]
        return summary_of([line(user, page, day * DAY) for day in range(4) for user, page in pages])

    # The same views, of which half are now counted under other names.
    old = timeclust.cluster(log("a", "b"))
    new = timeclust.cluster(log("a", "c"), previous=old)
    assert sorted(new.groups.names.values()) == sorted(new.state_groups.names.values()) == ["/a", "/c"]
    assert (new.labels.tolist(), new.states.state.tolist()) == (old.labels.tolist(), old.states.state.tolist())
    assert (new.groups.ids.max(), new.state_groups.retired, new.notices) == (2, [], [])


def test_a_name_stays_until_it_is_false():
    def log(*pages):
        own = [line(user, page, day * DAY) for user in range(40) for day in range(3) for page in pages]
        return summary_of(own + [line(user, f"/z/{n}", n * DAY) for user in range(40, 80) for n in range(3)])

    old = timeclust.cluster(log("/a/1", "/a/2"), k=2)
    wider, moved = log("/a/1", "/a/2", "/b/1", "/b/2"), log("/b/1", "/b/2")
    assert "/a and /b" in timeclust.cluster(wider, k=2).groups.names.values()
    assert timeclust.cluster(wider, k=2, previous=old).groups.names == old.groups.names
    assert sorted(timeclust.cluster(moved, k=2, previous=old).groups.names.values()) == ["/b", "/z"]


@pytest.mark.parametrize(("bits", "earlier", "verdict"), [(0.24, "moderate", "moderate"), (0.15, "moderate", "weak")])
def test_a_verdict_stays_near_its_bound(bits, earlier, verdict):
    assert verdict_for(Gain(bits, 0, 0.01), np.array([0.5, 0.5]), 0.9, earlier) == verdict
    assert verdict_for(Gain(bits, 0, 0.01), np.array([0.5, 0.5]), 0.9, None) == "weak"


def test_the_window_does_not_flap_at_sixty_days(cli):
    windows = []
    for first, end in ((0, 60), (60, 62), (62, 80)):
        write_log(
            f"{first}.log", [line(user, f"/{user % 2}", day * DAY) for day in range(first, end) for user in range(6)]
        )
        cli("run", f"{first}.log", "-o", "out")
        windows.append(report_in("out")["audience"]["window"])
    assert windows == ["1d", "1d", "1w"]


@pytest.mark.slow
def test_a_skipped_stage_keeps_its_ids(cli):
    write_log("a.log", audiences(0, 4, "garden", "forum"))
    cli("run", "a.log", "-o", "out")
    write_log("b.log", audiences(4, 16, "garden", "forum", "shop"))
    cli("run", "b.log", "-o", "out")
    before = [named(kind) for kind in ("clusters", "states", "metaclusters")]
    assert [len(names) for names in before] == [3, 3, 3]
    cli("run", "b.log", "-o", "out", "--since", "2052-01-01")
    assert sorted(path.name for path in Path("out").glob("*.npz")) == ["events.npz", "summary.npz"]
    cli("run", "b.log", "-o", "out")
    assert [named(kind) for kind in ("clusters", "states", "metaclusters")] == before
    assert not list(Path("out").glob("*.last"))


def test_a_resting_file_does_not_outlast_retain(cli):
    write_log("a.log", audiences(0, 4, "garden", "forum"))
    cli("run", "a.log", "-o", "out", "--retain", "9d")
    for day, is_kept in ((5, True), (30, False)):
        write_log(f"{day}.log", audiences(day, day + 2, "garden", "forum"))
        cli("run", f"{day}.log", "-o", "out", "--retain", "9d", "--min-views", 999)
        assert ("clusters.npz.last" in os.listdir("out")) == is_kept
