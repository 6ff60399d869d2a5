"""What the reports say: that it is in the JSON, agrees with the exports, and is true over time."""

import dataclasses
import html
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner
from helpers import DAY, HOUR, TOPICS, audiences, events_of, line, table, write_log

import timeclust
from timeclust.cli.main import cli as command
from timeclust.clustering.ids import letter_of
from timeclust.reporting.findings import Cluster, PageMark
from timeclust.reporting.render import render
from timeclust.reporting.sections.clusters import related_order
from timeclust.reporting.sections.funnel import with_views
from timeclust.reporting.sections.robots import size
from timeclust.store.clusters import FEWEST_MEMBERS, LEAST_STABILITY

FIGURE = re.compile(r"(?<![\w.,/:+-])\d[\d,]*(?:\.\d+)?(?:%|(?![\w/:-]|[.,]\d))")
# What the reports' own explanations quote.
IN_EXPLANATIONS = {"0", "1", "2", "3", "5", "30", "0.5", "20%", "95%", f"{LEAST_STABILITY:g}", str(FEWEST_MEMBERS)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path, logs = tmp_path_factory.mktemp("findings"), Path(__file__).parents[2] / "sample_logs"
    assert CliRunner().invoke(command, ["run", str(logs), "-o", str(path), "--goal", "shop=/shop/*"]).exit_code == 0
    return path


def spellings(value):
    """Every way in which a report may print the numbers in some JSON, or the length of a list there."""
    if isinstance(value, dict):
        return set().union(*map(spellings, [*value, *value.values()]))
    if isinstance(value, list):
        return {f"{len(value):,}"}.union(*map(spellings, value))
    if isinstance(value, str):
        return set(FIGURE.findall(value))
    return {format(value or 0, spec) for spec in (",.0f", ".1f", ".2f", ".4g", ".0%", ".1%", ".2%")} | {"1%", "99%"}


def visible(page):
    # A chart's scale is made of round numbers, which are no findings.
    page = re.sub(r'(?s)<style>.*</style>|<div class="scale">.*?</div>|<wbr>', "", page)
    return html.unescape(re.sub(r"<[^>]*>", " ", page))


def figures(text):
    return {figure.rstrip(",") for figure in FIGURE.findall(text)} - IN_EXPLANATIONS


@pytest.mark.slow
def test_every_figure_is_in_the_json(folder):
    found, page, brief = (Path(folder, f"report.{suffix}").read_text() for suffix in ("json", "html", "txt"))
    text = str(timeclust.report(folder, full=True))
    found = json.loads(found)
    sizes = figures(" ".join(size(robot["bytes"]) for robot in [found["robots"], *found["robots"]["rows"]]))
    assert len(figures(text)) > 100
    in_heat_map = {f"{100 * share:.0f}" for shares in found["page_shares"].values() for share in shares}
    assert figures(brief) | figures(text) | figures(visible(page)) <= spellings(found) | in_heat_map | sizes
    # Nearly any percentage is somewhere in the whole, so a card's must be in its own cluster's.
    for cluster in (cluster for cluster in found["clusters"] if cluster["recurs"]):
        card = visible(re.search(rf'(?s)id="cluster-{cluster["id"]}">(.*?)</article>', page)[1])
        paragraph = re.search(rf"(?ms)^{cluster['id']}\. (.*?)\n\n", text)[1]
        assert f"{cluster['size']:,}" in figures(card) & figures(paragraph)
        assert figures(card) | figures(paragraph) <= spellings(cluster)


@pytest.mark.slow
def test_the_short_text_is_short_and_plain_even_with_twenty_groups(folder, tmp_path):
    goals = ["buy=/basket > /checkout > POST /checkout", "signup=POST /signup", "wrote=POST /contact"]
    summary = timeclust.summarize(folder / "events.npz", goal=goals)
    reports = [timeclust.report(folder)]
    for k in (7, 20):
        clusters = timeclust.cluster(summary, k=k)
        all_recur = dataclasses.replace(clusters.trust, stability=dict.fromkeys(range(1, k + 1), 1.0))
        reports.append(timeclust.report(timeclust.metacluster(clusters.replace(trust=all_recur))))
    long_goals = [f"goal{number}=/ > /basket > /checkout > POST /checkout" for number in range(8)]
    titles = "".join(f"{page},{f'A long title for {page} ' * 4}\n" for page in summary.shown_pages)
    (tmp_path / "titles.csv").write_text(f"url,title\n{titles}")
    crowded = timeclust.cluster(timeclust.summarize(folder / "events.npz", goal=long_goals), k=20)
    reports.append(timeclust.report(crowded.replace(trust=all_recur), titles=tmp_path / "titles.csv"))
    for text in map(str, reports):
        assert 80 < len(text.splitlines()) < 130
        assert not re.search(r"silhouette|R\^2|\bbits?\b|\blift\b|cluster\b|interval", text, re.IGNORECASE)
        headings = ["What is broken", "Who they are", "Most read pages", "How they move", "Robots"]
        assert [each for each in re.findall(r"(?m)^(.+)\n-+$", text) if each != "Goals"] == headings
    assert 'The clearest move is from "/garden" to "/forum"' in " ".join(str(reports[0]).split())


def test_the_funnel_accounts_for_every_view(folder):
    findings = timeclust.report(folder).findings
    requested = next(step for step in findings.funnel if step.name == "users").lines
    assert requested - sum(n_views for _, n_views in with_views(findings)) == findings.audience.views < requested


def test_the_json_agrees_with_the_exports(cli, folder):
    found = json.loads(Path(folder, "report.json").read_bytes())
    users, counts, visits, states, flows = (
        table(cli("export", name, folder).stdout) for name in ("users", "counts", "visits", "states", "flows")
    )
    audience, cluster_of = found["audience"], {row["user"]: int(row["cluster"]) for row in users}
    assert audience["views"] == sum(int(row["views"]) for row in counts) == found["funnel"][-1]["lines"]
    assert audience["left_out"] <= len(table(cli("export", "dropped", folder).stdout))
    came = Counter((cluster_of[user], window) for user, window in {(row["user"], row["window"]) for row in counts})
    for cluster in found["clusters"]:
        own = [row for row in visits if cluster_of[row["user"]] == cluster["id"]]
        assert cluster["size"] == Counter(cluster_of.values())[cluster["id"]]
        assert cluster["by_window"] == [came[cluster["id"], window] for window in audience["windows"]]
        assert cluster["sources"] == {key: n / len(own) for key, n in Counter(row["source"] for row in own).items()}
        assert cluster["goals"]["shop"]["count"] == len({row["user"] for row in own if row["goals"]})
    assert {state["id"]: state["size"] for state in found["states"]} == Counter(int(row["state"]) for row in states)
    moves = Counter()
    for row in flows:
        moves[int(row["from"]), int(row["to"])] += int(row["users"])
    assert {(flow["source"], flow["target"]): flow["users"] for flow in found["flows"]} == moves
    sizes = Counter(int(row["metacluster"] or 0) for row in users)
    assert all(each["size"] == sizes[each["id"]] for each in found["metaclusters"])


def test_a_run_folder_stands_for_its_files(cli, folder):
    assert cli("report", folder).stdout == Path(folder, "report.txt").read_text()
    for name, kind in (("views", "events"), ("counts", "summary"), ("users", "metaclusters"), ("cache", "advice")):
        assert cli("export", name, folder).stdout == cli("export", name, folder / f"{kind}.npz").stdout
    assert "also an input" in cli("report", folder, "-o", folder / "advice.npz", code=2).stderr
    assert "no clusters.npz" in cli("export", "users", ".", code=1).stderr
    assert "no events.npz" in cli("report", ".", code=1).stderr


def test_a_lost_text_report_is_written_again(cli):
    write_log("a.log", audiences(0, 3, "garden", "forum"))
    cli("run", "a.log", "-o", "out")
    Path("out/report.txt").unlink()
    cli("run", "a.log", "-o", "out")
    assert "users in 2 groups" in Path("out/report.txt").read_text()


def test_only_likely_pages_are_advised_for_prefetching(cli, folder):
    advice = json.loads(Path(folder, "report.json").read_bytes())["advice"]
    chances = [(row["page"], float(row["probability"])) for row in table(cli("export", "prefetch", folder).stdout)]
    assert min(chance for _, chance in chances) < 0.2
    assert all(chance >= 0.2 for each in advice["prefetch"] for chance in each["pages"].values())
    assert advice["prefetch_pages"] == len({page for page, chance in chances if chance >= 0.2})


def findings_of(lines, **options):
    clusters = timeclust.cluster(timeclust.summarize(events_of(lines)), **options)
    return timeclust.report(clusters, full=True).findings


def passers_by(users_on, n_days=28, seed=0):
    """One visit from each user. `users_on` gives a topic's usual number on a day; days are bursty."""
    rng, lines = random.Random(seed), []
    for day in range(n_days):
        for topic in ("garden", "forum", "shop"):
            for _ in range(round(users_on(topic, day) * (0.6 if day % 7 > 4 else 1) * rng.lognormvariate(0, 0.3))):
                user, at = len(lines), day * DAY + rng.randrange(23 * HOUR)
                lines += [line(user, f"/{topic}/p{page}", at + 30 * page) for page in rng.sample(range(6), 3)]
    return lines


def test_a_group_that_grows_is_named_and_the_others_are_not_blamed():
    findings = findings_of(passers_by(lambda topic, day: 60 if topic == "shop" and day >= 14 else 20), k=3)
    shop = next(cluster.id for cluster in findings.clusters if cluster.name == "/shop")
    assert [change.cluster for change in findings.trends if change.cluster] == [shop]
    assert findings.trends[0].users[1] / findings.trends[0].users[0] == pytest.approx(3, rel=0.3)
    assert '"/shop" grew from' in " ".join(render(findings, "text").decode().split())


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_steady_site_has_no_change(seed):
    findings = findings_of(passers_by(lambda topic, day: 20, seed=seed), k=3)
    assert (findings.changes, findings.trends) == ([], [])


def test_part_and_missing_windows_are_marked_and_nothing_vanishes_in_them():
    # The forum's readers come in the morning, and the log ends before it.
    lines = audiences(0, 4, *TOPICS[:4]) + audiences(5, 9, *TOPICS[:4])
    findings = findings_of(lines + audiences(9, 10, "garden"), k=4)
    timeline = findings.audience.timeline
    assert (timeline.zone, timeline.part, timeline.missing) == ("UTC", ["2025-03-12"], ["2025-03-07"])
    assert (findings.state_events, findings.trends) == ([], None)
    assert "no view for 2025-03-07" in " ".join(render(findings, "text").decode().split())
    assert {"part", "missing"} <= set(re.findall(r'<path class="(\w+)"', render(findings, "html").decode()))


@pytest.mark.parametrize(("visits_a_day", "is_gap"), [(96, True), (24, False)])
def test_a_window_is_part_where_the_digest_finds_a_gap(visits_a_day, is_gap):
    times = range(0, 9 * DAY, DAY // visits_a_day)
    logged = [at for at in times if not 4 * DAY + 6 * HOUR <= at < 4 * DAY + 18 * HOUR]
    summary = timeclust.summarize(events_of([line(user, "/a", at) for user, at in enumerate(logged)]))
    assert [change.kind for change in timeclust.digest(summary).changes] == (["gap"] if is_gap else [])
    assert summary.timeline.part == (["2025-03-07"] if is_gap else [])


def test_a_state_that_does_vanish_is_named_by_its_letter():
    findings = findings_of(audiences(0, 4, "garden", "forum", "jobs") + audiences(4, 9, "garden", "jobs"), k=3)
    assert '2025-03-07: state C "/forum" vanishes' in render(findings, "text").decode()
    assert list(map(letter_of, (1, 26, 27, 52, 53))) == ["A", "Z", "AA", "AZ", "BA"]


@pytest.mark.parametrize("report_format", ["text", "html"])
def test_a_log_without_referrers_or_agents_says_so_once(report_format):
    common = [each.partition(' "https')[0] + "\n" for each in audiences(0, 3, "garden", "forum")]
    words = " ".join(visible(render(findings_of(common), report_format).decode()).split())
    assert words.count("no referrers or agents") == 1
    assert not re.search("unknown|unlogged|Sent by", words)


def test_related_clusters_sit_together():
    def cluster(id_, page):
        marks = {"pages": [], "top_pages": [PageMark(page=page, share=1, lift=1)], "named_pages": []}
        marks |= {"leftovers": 0, "recurs": True}
        return Cluster(id=id_, name="", size=9 - id_, share=0, view_share=0, stability=0, when="", frames={}, **marks)

    pages = ["/a/x/1", "/b/1", "/a/y/1", "/b/2", "/a/x/2"]
    assert related_order([cluster(id_, page) for id_, page in enumerate(pages, 1)]) == [1, 5, 3, 2, 4]
