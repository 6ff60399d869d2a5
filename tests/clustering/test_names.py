"""A group's name is true of its members."""

import json
import re

import numpy as np
import pytest
from helpers import DAY, HOUR, counts, line, sparse, summary_of

import timeclust
from timeclust.trajectories.names import in_words


def names_of(lines, k="auto"):
    return sorted(timeclust.cluster(summary_of(lines), k=k).groups.names.values())


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"k": 12, "window_k": 9}, {"algorithm": "pages", "k": 9}])
def test_what_a_name_says_is_read_by_three_members_in_ten(options):
    clusters = timeclust.cluster(timeclust.summarize(sparse(users=1500, pages=200, k=5, views=4)[0]), **options)
    summary, states, read = clusters.summary, clusters.states, {}
    for user, page, window, *_ in counts(summary):
        for member in (user, (user, window)):
            read.setdefault(member, set()).add(page)
    users = summary.users.tolist()
    rows = [(users[user], summary.windows[window]) for user, window in zip(states.user, states.window, strict=True)]
    for groups, members, labels in (
        (clusters.groups, users, clusters.labels),
        (clusters.state_groups, rows, states.state),
    ):
        assert len(set(groups.names.values())) == len(groups.ids)
        assert np.mean(["/" in name for name in groups.names.values()]) >= 0.75
        for id_, name in groups.names.items():
            own = [read[member] for member, label in zip(members, labels, strict=True) if label == id_]
            for claim in name.replace("the home page", "/").split(" and "):
                paths = re.findall(r"/[^\s,]*", claim)
                readers = [
                    any(page == path or page.startswith(path + "/") for page in pages for path in paths)
                    for pages in own
                ]
                assert np.mean(readers) >= 0.3 or not paths


def test_pages_with_no_folder_are_named_together_or_not_at_all():
    rng = np.random.default_rng(0)
    sizes = {"a": 3, "b": 16, "c": 60}
    lines = [
        line(1000 * place + user, f"/{prefix}{page}", step)
        for place, (prefix, size) in enumerate(sizes.items())
        for user in range(700)
        for step, page in enumerate(rng.choice(size, 3, replace=False))
    ]
    first, second, third = names_of(lines, k=3)
    assert (first[:2], bool(re.fullmatch(r"/b\d+ or /b\d+", second)), third) == ("/a", True, "other pages")


def test_a_time_is_named_only_if_it_holds_on_other_visits():
    def log(keeps_time):
        rng = np.random.default_rng(0)
        hours = [[3 + user % 2 * 12 if keeps_time else rng.integers(24) for _ in range(4)] for user in range(400)]
        return [
            line(user, f"/{user % 2}/{day}", day * DAY + hour * HOUR)
            for user, own in enumerate(hours)
            for day, hour in enumerate(own)
        ]

    assert names_of(log(True)) == ["/0, nights", "/1, afternoons"]
    assert names_of(log(False)) == ["/0", "/1"]
    by_time = timeclust.cluster(summary_of(log(False)), algorithm="balanced", alpha=0, k=4)
    assert (by_time.explained.time > 0.3, by_time.groups.times) == (True, {})


@pytest.mark.slow
def test_a_metacluster_is_named_after_what_most_members_did():
    result = timeclust.metacluster(
        timeclust.cluster(timeclust.summarize(sparse(users=900, days=20, attendance=0.4)[0]))
    )
    names = [in_words(name, result.clusters.state_groups.names) for name in result.exemplars.names.values()]
    assert sorted(names) == ["/forum", "/garden", "/recipes", "/recipes then /forum", "/shop", "/shop then /garden"]


def test_each_card_has_the_most_read_pages_beside_the_most_telling(cli, sample):
    found = json.loads(cli("report", sample / "clusters.npz", "--format", "json").stdout)
    assert min(len(found["clusters"]), len(found["states"])) > 1
    for group in found["clusters"] + found["states"]:
        assert group["top_pages"][0]["share"] >= max(mark["share"] for mark in group["pages"] + group["top_pages"])
    html = cli("report", sample / "clusters.npz", "--format", "html").stdout
    for cluster in found["clusters"]:
        card = html.partition(f'id="cluster-{cluster["id"]}"')[2].partition("</article>")[0].replace("<wbr>", "")
        assert all(f">{mark['page']}<" in card for mark in cluster["top_pages"][:3] + cluster["pages"][:3])
