"""The text, JSON and HTML reports."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import DAY, address, counts, events_of, line, planted
from matplotlib.image import imread

import timeclust
from timeclust.reporting import contents
from timeclust.reporting.inputs import Inputs, Records
from timeclust.reporting.options import ReportOptions

HOSTILE = [
    "/<script>alert(1)</script>",
    "/$x^{$",
    "/%E2%80%AEgnp",
    "/%1B[2J",
    "/" + "日本語" * 60,
    "/" + "w" * 900,
    "/{{7*7}}'",
]
SECTIONS = ["overview", "user", "problems", "clusters", "visits", "pages", "goals", "trends", "movement", "robots"]
SECTIONS += ["states", "metaclusters", "advice", "funnel", "method", "options"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """Each group reads one awkward page."""
    folder = tmp_path_factory.mktemp("hostile")
    events = events_of(
        [line(user, page, day * DAY) for user in range(70) for day in range(4) for page in (HOSTILE[user % 7], "/")]
    )
    result = timeclust.metacluster(timeclust.cluster(timeclust.summarize(events)))
    for record in (result, timeclust.advise(events, result)):
        timeclust.save(record, folder / f"{record.kind}.npz")
    return folder


def results(folder):
    return folder / "metaclusters.npz", folder / "advice.npz"


def test_json_keeps_its_contract(cli, sample):
    found = json.loads(cli("report", *results(sample), "--format", "json").stdout)
    assert found["schema_version"] == 1
    assert (found["parse"]["malformed"], found["funnel"][0]["remaining"]) == (0, found["parse"]["lines"])
    assert sum(cluster["size"] for cluster in found["clusters"]) == found["funnel"][-1]["remaining"]
    for groups in (found["clusters"], found["metaclusters"]):
        assert [group["id"] for group in groups] == list(range(1, len(groups) + 1))
        assert [group["size"] for group in groups] == sorted((group["size"] for group in groups), reverse=True)
    assert found["objective"]["final"] <= found["objective"]["initial"]
    assert {"chosen", "popularity", "cluster", "next_page"} <= set(found["advice"]["backtest"]["hit_rate"])


def test_the_objective_of_balanced_is_what_it_explains(sample):
    clusters = timeclust.cluster(sample / "summary.npz", algorithm="balanced")
    assert clusters.final_objective == pytest.approx(1 - (clusters.explained.pages * clusters.explained.time) ** 0.5)


@pytest.mark.parametrize(
    ("kind", "has", "lacks"),
    [
        ("events", "parse", "audience"),
        ("summary", "audience", "clusters"),
        ("clusters", "states", "metaclusters"),
        ("advice", "advice", "funnel"),
    ],
)
def test_any_stages_file_is_enough(cli, sample, kind, has, lacks):
    found = json.loads(cli("report", sample / f"{kind}.npz", "--format", "json").stdout)
    assert (has in found, lacks in found) == (True, False)
    assert all(cli("report", sample / f"{kind}.npz", "--format", each).stdout for each in ("text", "html"))


def test_share_and_lift_are_what_they_say(cli, sample):
    clusters = timeclust.load(sample / "clusters.npz")
    cluster = json.loads(cli("report", sample / "clusters.npz", "--format", "json").stdout)["clusters"][0]
    mark, users = cluster["pages"][0], clusters.summary.users.tolist()
    readers = {row[0] for row in counts(clusters.summary) if row[1] == mark["page"]}
    members = {user for user, label in zip(users, clusters.labels, strict=True) if label == 1}
    assert mark["share"] == pytest.approx(len(readers & members) / len(members))
    assert mark["lift"] == pytest.approx(mark["share"] / (len(readers) / len(users)))


def test_names_come_from_pages_and_hours_or_from_the_operator(cli, sample):
    assert "/forum, mornings" in cli("report", sample / "clusters.npz").stdout
    Path("names").write_bytes("\ufeff1\tCooks, mostly \r\n\r\nState b,Talk\r\nmetacluster 1: Loyal".encode())
    found = json.loads(cli("report", sample / "metaclusters.npz", "--names", "names", "--format", "json").stdout)
    assert (found["clusters"][0]["name"], found["states"][1]["name"], found["metaclusters"][0]["name"]) == (
        "Cooks, mostly",
        "Talk",
        "Loyal",
    )


@pytest.mark.parametrize("report_format", ["text", "json", "html"])
@pytest.mark.slow
def test_users_appear_only_when_asked_for(cli, sample, report_format):
    summary = timeclust.summarize(sample / "events.npz", exclude_user=address(3))
    timeclust.save(timeclust.metacluster(timeclust.cluster(summary)), "result.npz")
    command = ("report", "result.npz", "--format", report_format)
    assert "198.18." not in cli(*command).stdout
    assert cli(*command, "--show-users").stdout.count("198.18.") > 20
    assert (
        cli(*command, "--user", address(9)).stdout.count("198.18.")
        == cli(*command, "--user", address(9)).stdout.count(address(9))
        > 0
    )


def test_files_from_different_runs_are_refused(cli, sample, hostile):
    assert "different runs" in cli("report", sample / "clusters.npz", hostile / "advice.npz", code=1).stderr


def test_text_fits_80_columns_and_cannot_drive_a_terminal(cli, sample, hostile):
    assert cli("report", *results(sample)).stdout.isascii()
    for folder in (sample, hostile):
        lines = cli("report", *results(folder), "--user", address(4), "--show-users").stdout.split("\n")
        assert all(text.isprintable() and len(text) + sum(map(text.count, "日本語")) <= 80 for text in lines)


@pytest.mark.slow
def test_size_is_bounded_with_many_groups_and_windows(cli):
    Path("a.log").write_bytes(planted(users=500, days=365, visits=30)[0])
    options = "--window 1d --frame 1d -k 40 --window-k 20 --meta-k 40 --show-users"
    cli("run", "a.log", "-o", "out", *options.split())
    assert Path("out/report.html").stat().st_size < 2_000_000


@pytest.mark.slow
def test_the_text_and_the_html_have_their_sections_in_one_order():
    report = timeclust.report(everything_in_the_sample(), user="198.18.0.7", full=True)
    assert re.findall(r'<section id="(\w+)"', report.html()) == SECTIONS
    assert re.findall(r"(?m)^(.+)\n-+$", str(report)) == [
        *("One user", "What is broken", "Clusters", "Most read pages", "Goals", "Clusters over time", "How they move"),
        *("Robots", "States: how users move", "Metaclusters", "Advice", "From lines to people"),
        "How far to trust them",
    ]


def everything_in_the_sample():
    events = timeclust.parse(Path(__file__).parents[2] / "sample_logs")
    result = timeclust.metacluster(timeclust.cluster(timeclust.summarize(events, goal="buy=/basket > /checkout")))
    return result, timeclust.advise(events, result)


def test_no_section_finds_what_another_does(sample):
    inputs = Inputs(Records.of(map(timeclust.load, results(sample))), ReportOptions(user=address(4)))
    fields = [field for section in contents.SECTIONS for field in section.module.find(inputs)]
    assert len(fields) == len(set(fields))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("figure", "label"), [("andrews", "cluster 2: 10 users"), ("andrews-time", "/$x^{$"), ("move", "/$x^{$")]
)
def test_figures_draw_any_page_name(cli, hostile, figure, label):
    cluster = timeclust.table(hostile, "users").set_index("user")["cluster"][address(1)]
    for name in ("a.svg", "a.png"):
        cli("plot", figure, hostile, "--cluster", cluster, "--user", address(1), "-o", name)
    assert label in ["".join(text.itertext()) for text in ElementTree.parse("a.svg").iterfind(".//{*}text")]
    red, _, blue = imread("a.png")[..., :3].transpose(2, 0, 1)
    # Text and axes are grey, and only the data is blue.
    assert (blue - red > 0.2).sum() > 500
