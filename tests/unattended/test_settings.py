"""Settings files: they equal flags, lose to flags, are refused clearly, and hints give their lines."""

import inspect
import json
import tomllib
from pathlib import Path

import pytest
from helpers import audiences, line, report_in, summary_of, write_log

import timeclust
from timeclust.cli.main import cli as main
from timeclust.people.filters import user_matcher, user_pattern
from timeclust.runtime.options import setting
from timeclust.unattended.options import SETTINGS
from timeclust.unattended.settings import read_settings

FLAGS = "-k 2 --meta-k 1 --alpha 1 --window 2d --since 2025-03-04 --keep-robots --exclude-page /secret* --top 3 -j 1"
FILE = """k = 2
meta_k = 1
alpha = 1
window = "2d"
since = 2025-03-04
keep-robots = true
exclude-page = "/secret*"
top = 3
jobs = 1
"""


@pytest.fixture
def site(cli):
    write_log("a.log", audiences(0, 6, "garden", "forum"))
    Path("out").mkdir()
    return lambda *flags, **more: cli("run", "a.log", "-o", "out", *flags, **more).stderr


def summarized(cli, *flags):
    cli("summarize", "-o", "s.npz", *flags, stdin=cli("parse", "a.log", *flags[:2]).stdout_bytes)
    return timeclust.load("s.npz")


def test_flags_keys_and_keywords_are_the_same():
    flags = {each.name for each in main.commands["run"].params if each.expose_value and not each.name.startswith("no_")}
    assert flags - {"logs", "output", "config", "fresh", "follow"} == SETTINGS.keys() - {"period", "baseline"}
    assert inspect.signature(timeclust.cluster).parameters["window_k"].default == "auto"


def test_one_file_equals_flags_in_run_and_in_each_stage(cli, site):
    site(*FLAGS.split())
    Path("out/timeclust.toml").write_text(FILE)
    assert site().startswith("timeclust: nothing new")
    config, piped = ("--config", "out/timeclust.toml"), cli("parse", "a.log").stdout_bytes
    for command in (["summarize"], ["cluster"], ["metacluster"], ["advise", "out/events.npz"]):
        piped = cli(*command, *config, stdin=piped).stdout_bytes
        assert piped in [path.read_bytes() for path in Path("out").glob("*.npz")]
    cli("report", "out", *config)
    # The report shows neither pattern, so it cannot tell that this one changed.
    Path("out/timeclust.toml").write_text(FILE.replace("/secret*", "/forum/p1"))
    site()
    assert "/forum/p1" not in timeclust.load("out/summary.npz").pages.tolist()


def test_flags_win_over_config_and_that_over_the_folder(cli, site):
    Path("out/timeclust.toml").write_text(FILE + 'goal = ["a=/a", "b=/b"]\n')
    Path("other.toml").write_text("top = 4\nseed = 9\n")
    site("--config", "other.toml", "--seed", 0, "--goal", "c=/c", "--no-keep-robots", "--no-exclude-page", "--no-since")
    found = {name: value for stage in report_in("out")["options"].values() for name, value in stage.items()}
    wanted = {"top": 4, "seed": 0, "goal": ["c=/c"], "keep_robots": False, "exclude_page": [], "since": None}
    assert found == found | wanted | {"window": "2d"}
    assert "not both" in site("--show-users", "--no-show-users", code=2)
    assert "would be lost" in cli("report", "out", "--config", "other.toml", "-o", "other.toml", code=2).stderr


def test_paths_are_relative_to_the_file_and_users_follow_its_key(cli, site):
    Path("out/key").write_text("k" * 16)
    Path("out/kinds").write_text("/garden/* Garden\n/forum/* Forum\n")
    Path("out/s.toml").write_text('pseudonymize = "key"\ncategories = "kinds"\nexclude-user = "198.18.0.2"')
    summary = summarized(cli, "--config", "out/s.toml")
    assert summary.pages.tolist() == ["Forum", "Garden"]
    assert [step.removed for step in summary.funnel if step.name == "--exclude-user"] == [1]
    assert "198.18" not in str(summary.options)
    plain = cli("parse", "a.log").stdout_bytes
    assert "not parsed with" in cli("summarize", "--config", "out/s.toml", stdin=plain, code=2).stderr


def test_a_file_as_windows_saves_it(tmp_path):
    (tmp_path / "a").write_text(FILE)
    (tmp_path / "b").write_text(FILE.replace(" =", "\xa0=").strip(), "utf-8-sig", newline="\r\n")
    assert read_settings(tmp_path / "a") == read_settings(tmp_path / "b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('windw = "1w"', "'windw'; did you mean window?"),
        ("fresh = true", "give --fresh on the command line"),
        ('user = "a"', "give --user on the command line"),
        ("meta-k = 0", "meta-k must be a whole number of at least 1"),
        ("k = true", 'k must be a whole number or "auto"; got true'),
        ('keep-robots = "no"', "keep-robots must be true or false"),
        ("window = 7", "window must be text in quotes"),
        ("algorithm = 1", "algorithm must be text in quotes; got 1"),
        ("categories = ['a']", 'categories must be text in quotes; got ["a"]'),
        ("goal = [1]", "goal must be text"),
        ("since = 10:00:00", "since must be text"),
        ("exclude-page = 're:('", "not a regular expression"),
        ("top-users = 1\ntop_users = 2", "given twice"),
        ('goal = ["a=/a"]\ngoal = ["b=/b"]', "in one list"),
        ("[cluster]\nk = 2", "[cluster] is a table"),
        ("k = 2\nwindow = “1w”", "straight quotes"),
        ("window = 1w", "text needs quotes"),
        ("--window 1w", "a name, = and a value"),
        (r'exclude-page = "re:\d"', "single quotes"),
        (r'exclude-page = "re:\bx"', "single quotes"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(cli, text, message):
    Path("s.toml").write_text(text, "utf-8")
    said = cli("run", "a.log", "-o", "out", "--config", "s.toml", code=2).stderr
    assert said.startswith("timeclust: error: s.toml: ")
    assert message in said
    assert not Path("out").exists()


def test_a_bare_run_says_once_how_to_keep_what_it_lost(site):
    site(*FLAGS.split())
    chosen = report_in("out")["options"]
    lead, lines = site("-q").split("\n", 1)
    assert "--window" in lead
    assert report_in("out")["options"]["cluster"]["k"] == "auto"
    assert "secret" not in str(report_in("out"))
    assert site("-q") == ""
    Path("out/timeclust.toml").write_text(lines)
    site()
    assert report_in("out")["options"] == chosen
    assert timeclust.load("out/summary.npz").options["exclude_page"] == ["/secret*"]


@pytest.mark.parametrize("text", ['a"b\\c', "\x00\x1b\x7f\n\u202e", "é😀\U000e0001", "re:[a]*?"])
def test_any_text_is_quoted(text):
    written = setting("exclude_user", [user_pattern(text)])
    assert written.isprintable()
    assert user_matcher(*tomllib.loads(written)["exclude-user"])(text)


def test_a_hint_names_its_user_only_when_asked_and_its_line_works(cli, site):
    staff = [line("203.0.113.9", "/edit", n * n * 9) for n in range(200)]
    write_log("a.log", audiences(0, 6, "garden") + staff)
    Path("s.toml").write_text("keep-robots = true\n")
    assert summarized(cli, "--config", "s.toml").hints
    for kind in ("text", "html", "json"):
        hidden = cli("report", "s.npz", "--format", kind).stdout
        assert ("exclude-user = [" in hidden, "203.0.113.9" in hidden) == (True, False)
    (hint,) = json.loads(cli("report", "s.npz", "--format", "json", "--show-users").stdout)["hints"]
    assert hint["setting"] == 'exclude-user = ["203.0.113.9"]'
    Path("s.toml").write_text("keep-robots = true\n" + hint["setting"])
    assert not summarized(cli, "--config", "s.toml").hints


def test_the_goal_line_matches_an_awkward_form():
    posts = [line(user, "/a[1]/%22%2541%5C", 20, method="POST", status=303) for user in range(10)]
    lines = [line(user) for user in range(20)] + posts
    (hint,) = summary_of(lines).hints
    assert len(summary_of(lines, **tomllib.loads(hint.setting)).reached) == 10


def test_report_and_digest_read_a_folders_settings(cli):
    write_log("a.log", audiences(0, 3, "garden", "forum"))
    Path("out").mkdir()
    Path("out/names.txt").write_text("1 Night owls")
    Path("out/timeclust.toml").write_text('names = "names.txt"\nperiod = "1mo"')
    cli("run", "a.log", "-o", "out")
    assert "Night owls" in cli("report", "out").stdout
    assert "whole month" in cli("digest", "out").stdout
    assert "whole week" in cli("digest", "out", "--period", "1w").stdout
