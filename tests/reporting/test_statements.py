"""What a report says of a group is true of it, and only groups that recur are findings."""

import json
import random
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from browsing import GOOGLE, Log
from helpers import DAY, HOUR, audiences, counts, line, summary_of, table, write_log

import timeclust
from timeclust.reporting import sentences
from timeclust.store.clusters import LEAST_STABILITY

WORDS = [f"{start}{end}" for start in ("b", "d", "f", "l", "m", "t") for end in ("ake", "ine", "old")]


def words(report):
    return " ".join(str(report).split())


def card(report, id_):
    return re.search(rf"(?ms)^{id_}\. .*?\n\n", str(report))[0]


def with_handful(lines):
    days = range(1, 11, 2)
    return lines + [line(900 + n, f"/rota/{p}", day * DAY + p) for n in range(4) for day in days for p in range(4)]


def test_a_handful_of_users_stays_in_the_tables_and_has_no_card(cli):
    write_log("a.log", with_handful(audiences(0, 14, "garden", "forum", "shop")))
    cli("run", "a.log", "-o", "out", "-k", 4, "--window-k", 4, "--meta-k", 4, "--min-page-users", 1)
    text, page, found = (cli("report", "out", "--full", "--format", each).stdout for each in ("text", "html", "json"))
    for kind, prefix in (("cluster", ""), ("metacluster", "M")):
        rows = table(cli("export", f"{kind}s", "out").stdout)
        assert list(rows[0])[-1] == "recurs"
        assert [row["recurs"] == "1" for row in rows] == [int(row["size"]) >= 10 for row in rows]
        handful = [int(row[kind]) for row in rows if int(row["size"]) < 10]
        assert json.loads(found)[f"other_{kind}s"]["ids"] == handful != []
        for row in rows:
            assert (f"\n{prefix}{row[kind]}. " in text) == (f'id="{kind}-{row[kind]}"' in page)
            assert (f"\n{prefix}{row[kind]}. " in text) == (row["recurs"] == "1")
    assert "/rota" not in text.partition("States:")[0]


def test_a_cluster_that_does_not_recur_is_in_no_finding():
    lines = audiences(0, 35, "garden", "forum") + audiences(28, 35, "shop")
    lines += [text.replace("GET /shop/p0", "POST /join").replace(" 200 ", " 303 ") for text in lines if "p/p0" in text]
    clusters = timeclust.cluster(summary_of(lines, goal=["join=POST /join"]), k=3)
    shop = next(id_ for id_, name in clusters.groups.names.items() if name.startswith("/shop"))

    def report_at(stability):
        trust = replace(clusters.trust, stability=clusters.trust.stability | {shop: stability})
        return timeclust.report(clusters.replace(trust=trust, groups=named))

    named = clusters.groups.replace(names=clusters.groups.names | {shop: "Shoppers"})
    shown, hidden = report_at(LEAST_STABILITY), report_at(LEAST_STABILITY - 0.01)
    assert {"Who", "To what end", "What changed"} <= {
        part.partition(":")[0] for part in str(shown).split("\n\n") if "Shoppers" in part
    }
    assert "Shoppers" not in str(hidden) + hidden.html()
    assert hidden.json()["other_clusters"]["top_pages"][0]["page"].startswith("/shop/")
    assert "Shoppers" in [cluster["name"] for cluster in hidden.json()["clusters"]]


def test_a_new_group_that_does_not_recur_is_announced_by_its_id_alone():
    old = timeclust.cluster(summary_of(audiences(0, 14, "garden", "forum", "shop")), k=3)
    new = timeclust.cluster(summary_of(with_handful(audiences(0, 14, "garden", "forum"))), k=3, previous=old)
    assert new.notices[0].startswith("The clusters have changed with the audience. New: 4. Retired:")


def blog(*shared):
    """Half of the users read posts that nobody else does, and the `shared` pages."""
    log, posts = Log(), [f"/{first}-{second}" for first in WORDS for second in WORDS]
    for user in range(140):
        section = ("shop", "forum")[user % 2]
        pages = ["/"] * (user % 3 > 0) + [f"/{section}/p{n}" for n in log.sample(range(5), 4)]
        own = [posts.pop(), *shared, posts.pop()]
        for day in (user % 10, user % 10 + 1):
            log.visit(log.user("blog", user), log.time_on(day), own, GOOGLE)
            log.visit(log.user(section, user), log.time_on(day), pages)
    return log.combined()


@pytest.mark.parametrize("kind", ["plain", "with a page", "two sites", "categories"])
def test_leftovers_are_no_page_and_no_name(kind, tmp_path):
    lines, options = blog("/archive") if kind == "with a page" else blog(), {}
    if kind == "two sites":
        lines = [f"{site}.example:443 {text}" for site in "ab" for text in lines]
        options = {"min_page_users": 5}
    if kind == "categories":
        (tmp_path / "categories").write_text("/shop/*  Shop\n/forum/*  Forum\n")
        options = {"categories": tmp_path / "categories"}
    summary = summary_of(lines, **options)
    leftovers = {page for page in summary.pages if re.fullmatch(r"[^/]*/\*|Other", page)}
    report = timeclust.report(timeclust.cluster(summary, k=3, algorithm="pages"), full=True)
    found = report.json()
    assert (found["audience"]["users"], bool(leftovers)) == (280, True)
    said = json.dumps([found[key] for key in ("audience", "clusters", "states", "page_shares")])
    assert not [page for page in leftovers if f'"{page}' in said]
    assert "rare pages" not in said
    assert re.search("100% read pages that (few others read|are in no category)", words(report))
    assert report.html()


def test_a_card_has_the_folder_that_its_name_gives_with_its_true_share():
    rng = random.Random(0)
    pages = [(user, f"/{'ab'[user % 2]}/p{n}") for user in range(300) for n in rng.sample(range(12), 3)]
    pages += [(user, "/a/p0") for user in range(1, 60, 2)]
    summary = summary_of([line(user, page, day * DAY) for user, page in pages for day in (0, 1)])
    result = timeclust.metacluster(timeclust.cluster(summary, k=2, window_k=2), k=2)
    report = timeclust.report(result, full=True)
    n_readers = len({row[0] for row in counts(summary) if row[1].startswith("/a/")})
    for kind in ("clusters", "states", "metaclusters"):
        (group,) = (group for group in report.json()[kind] if group["name"] == "/a")
        lift = pytest.approx(300 / n_readers)
        assert group["named_pages"] == [{"page": "/a", "share": 1, "lift": lift, "is_folder": True}]
    assert str(report).count("/a (folder)") == re.sub("<[^>]*>", "", report.html()).count("/a (folder)") == 3


def test_a_card_has_the_page_that_its_name_gives_though_others_are_read_more():
    common = [f"/{word}" for word in WORDS[:4]]
    pages = [(user, page) for user in range(200) for page in [*common, ("/yes", "/no")[user % 2]]]
    summary = summary_of([line(user, page, day * DAY) for user, page in pages for day in range(4)])
    report = timeclust.report(timeclust.cluster(summary, k=2), full=True)
    for cluster in report.json()["clusters"]:
        assert re.search(rf"\n +{cluster['name']} +100% +2.0x", card(report, cluster["id"]))


@pytest.mark.parametrize(("at_night", "name"), [(0.35, "/a"), (0.7, "/a, nights")])
@pytest.mark.slow
def test_a_name_has_a_time_only_if_its_card_puts_that_first(at_night, name):
    def log(at_night):
        rng = random.Random(0)
        visits = [(user, day, user < 100 and rng.random() < at_night) for user in range(400) for day in range(8)]
        return summary_of(
            line(user, f"/{'ab'[user >= 100]}/{page}", day * DAY + (3 if is_night else 15) * HOUR)
            for user, day, is_night in visits
            for page in range(2)
        )

    for previous in (None, timeclust.cluster(log(0.9), k=2)):
        report = timeclust.report(timeclust.cluster(log(at_night), k=2, previous=previous), full=True)
        (cluster,) = (cluster for cluster in report.json()["clusters"] if cluster["size"] == 100)
        assert cluster["name"] == name
        assert ("When:   night" in card(report, cluster["id"])) == name.endswith("nights")


def shop(steps, rates):
    """Readers of three sections, who take these steps at each section's rate."""
    rng, lines = random.Random(0), []
    for user in range(900):
        section = list(rates)[user % 3]
        converts = rng.random() < rates[section]
        for day in (0, 1):
            requests = [f"GET /{section}/p{n}" for n in rng.sample(range(8), 2)] + steps * converts
            for at, request in enumerate(requests):
                method, page = request.split()
                lines.append(line(user, page, day * DAY + 20 * at, method=method, status=200 + 103 * (method != "GET")))
    return lines


def differences(lines, goal, k):
    result = timeclust.metacluster(timeclust.cluster(summary_of(lines, goal=[f"goal={goal}"]), k=k, window_k=k), k=k)
    report = timeclust.report(result, full=True)
    names = {
        (of, str(each["id"])): each["name"] for of in ("cluster", "metacluster") for each in report.json()[of + "s"]
    }
    found = report.json()["goals"]["goal"]["differences"]
    return report, [(each["of"], names[each["of"], each["subject"]]) for each in found]


@pytest.mark.parametrize(
    ("steps", "goal"),
    [
        (["GET /join", "GET /join/terms", "POST /join", "GET /welcome"], "POST /join"),
        (["GET /basket", "GET /delivery", "GET /pay", "GET /thanks"], "/thanks"),
        (["GET /basket", "GET /delivery", "GET /pay", "POST /orders"], "POST /orders"),
    ],
)
def test_a_group_that_a_goals_own_pages_formed_is_no_finding_about_it(steps, goal):
    report, told = differences(shop(steps, {"a": 0.15, "b": 0.15, "c": 0.15}), goal, k=4)
    assert max(cluster["goals"]["goal"]["rate"] for cluster in report.json()["clusters"]) == 1
    assert told == []
    assert "Apart from the groups that its own pages formed, no group" in words(report)


def test_a_section_that_is_the_goal_is_no_finding_about_it():
    assert differences(shop([], {"a": 0, "b": 0, "c": 0}), "/a/*", k=3)[1] == []


@pytest.mark.parametrize("steps", [["POST /join"], ["GET /join", "POST /join"]])
def test_a_group_that_other_pages_formed_is_still_a_finding(steps):
    _, told = differences(shop(steps, {"a": 0.4, "b": 0.05, "c": 0.05}), "POST /join", k=3)
    assert {("cluster", "/a"), ("metacluster", "/a")} <= set(told)


@pytest.mark.parametrize(
    ("recurs", "words"),
    [
        ([True, True, False], "2 of the 3 are reliable: they are found again in each half of the users. They hold 50%"),
        ([True, False, False], "1 of the 3 is reliable: it is found again in each half of the users. It holds 25%"),
        ([False, False, False], "None of the 3 is found again"),
    ],
)
def test_the_verdict_says_how_many_groups_are_reliable(recurs, words):
    assert words in sentences.meaning("weak", [SimpleNamespace(recurs=each, share=0.25) for each in recurs], "user")
