"""`assign`: new users in a stored model's groups."""

import collections
import json
from pathlib import Path

import numpy as np
import pytest
from helpers import DAY, agreement, audiences, counts, events_of, line, planted, sparse, table

import timeclust
from timeclust.advice.groups import _summary_of
from timeclust.advice.views import user_views
from timeclust.clustering.options import ALGORITHMS

WEEK = audiences(0, 7, "garden", "forum", "shop")


def commonest(labels, summary, truth):
    """The true group that each id mostly holds."""
    pairs = collections.Counter(zip(labels.tolist(), map(truth.get, summary.users.tolist()), strict=True))
    return dict(pair for pair, _ in reversed(pairs.most_common()) if pair[0])


@pytest.mark.slow
def test_new_users_get_their_true_groups_ids():
    (old, old_truth, _), (new, truth, _) = (sparse(users=1500, pages=200, k=5, views=7, seed=seed) for seed in (0, 1))
    model = timeclust.cluster(timeclust.summarize(old))
    placed = timeclust.assign(model, new)
    assert agreement(placed.labels, placed.summary, truth) >= 0.9
    assert commonest(placed.labels, placed.summary, truth) == commonest(model.labels, model.summary, old_truth)
    assert (placed.groups.names, placed.state_groups.names) == (model.groups.names, model.state_groups.names)


@pytest.mark.slow
@pytest.mark.parametrize("most_exact", [10_000, 5])
def test_new_users_get_their_true_metaclusters_ids(most_exact):
    from timeclust.trajectories.metacluster import metacluster
    from timeclust.trajectories.options import MetaclusterOptions

    (old, old_truth), (new, truth) = (planted(users=300, pages=32, days=14, visits=15, seed=seed) for seed in (0, 1))
    clusters = timeclust.cluster(timeclust.summarize(events_of(old)))
    model = metacluster(clusters, MetaclusterOptions(), most_exact=most_exact)
    placed = timeclust.assign(model, events_of(new))
    assert agreement(placed.labels, placed.clusters.summary, truth) >= 0.9
    assert commonest(placed.labels, placed.clusters.summary, truth) == commonest(
        model.labels, clusters.summary, old_truth
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("frame", ["daypart", "1d"])
@pytest.mark.slow
def test_a_models_own_users_are_placed_where_they_were(sample, algorithm, frame):
    events = timeclust.load(sample / "events.npz")
    summary = timeclust.summarize(events, frame=frame, min_page_users=40)
    model = timeclust.cluster(summary, algorithm=algorithm, window_algorithm=algorithm, k=4, window_k=4, restarts=2)
    placed = timeclust.assign(model, events)
    assert counts(placed.summary) == counts(summary)
    assert np.mean(placed.labels == model.labels) >= 0.99
    assert np.mean(placed.states.state == model.states.state) >= 0.99
    assert placed.probability == pytest.approx(model.probability)


def test_the_models_categories_and_limits_apply_without_their_files(tmp_path):
    (tmp_path / "categories").write_text("/garden/* Garden\n/forum/* Talk\n/shop/* Shop\n")
    summary = timeclust.summarize(events_of(WEEK), categories=tmp_path / "categories", top_pages=20, until="2025-03-09")
    (tmp_path / "categories").unlink()
    model, events = timeclust.cluster(summary), events_of(WEEK)
    later = timeclust.assign(model, events).summary
    assert [row for row in counts(later) if row[2] < "2025-03-09"] == counts(summary) != counts(later)
    # The backtest counts the same way.
    views = user_views(events, summary)
    assert counts(_summary_of(views, summary)[1]) == counts(summary)


@pytest.mark.slow
def test_the_pipeline_says_what_is_new_and_serves_every_command(cli):
    timeclust.save(timeclust.metacluster(timeclust.cluster(timeclust.summarize(events_of(WEEK)))), "model.npz")
    today = [line(900 + n, page, 30 * DAY) for n, page in enumerate(["/shop/p1", "/shop/p2", "/shop/new", "/else"])]
    for lines, n_paths in ((today, 0), ([*today, *(line(900, "/shop/p3", day * DAY) for day in range(31, 35))], 1)):
        Path("today.log").write_text("".join(lines))
        said = cli("assign", "model.npz", "-o", "new.npz", stdin=cli("parse", "today.log").stdout_bytes).stderr
        assert f"{2 / len(lines):.1%} of their views" in said
        users = table(cli("export", "users", "new.npz").stdout)
        assert [row["name"][:5] for row in users[:2]] == ["/shop", "/shop"]
        assert sum(bool(row["metacluster"]) for row in users) == n_paths
        found = json.loads(cli("report", "new.npz", "--format", "json").stdout)
        assert [str(each["size"]) for each in found["clusters"]] == [
            row["size"] for row in table(cli("export", "clusters", "new.npz").stdout)
        ]
        assert all(cli("report", "new.npz", "--format", each).stdout for each in ("text", "html"))
        again = timeclust.assign("new.npz", timeclust.parse("today.log"))
        assert again.labels.tolist() == timeclust.load("new.npz").labels.tolist()
    assert [each["name"] for each in found["metaclusters"]] == ["/shop"]


def test_events_that_the_model_cannot_place_are_refused(cli, sample):
    timeclust.save(events_of(WEEK, keep_query="id"), "other.npz")
    timeclust.save(events_of(b""), "empty.npz")
    assert "--keep-query" in cli("assign", sample / "clusters.npz", "other.npz", code=1).stderr
    assert "no users" in cli("assign", sample / "clusters.npz", "empty.npz", code=1).stderr
    assert "timeclust cluster" in cli("assign", sample / "summary.npz", "other.npz", code=1).stderr
