"""One slip never destroys history."""

import gzip
import shutil
from pathlib import Path

import pytest
from helpers import DAY, audiences, events_of, line, n_views, report_in, summary_of, views, write_log

import timeclust
from timeclust.runtime.files import locked

OLD, NEW = audiences(0, 6, "garden", "forum"), audiences(6, 7, "garden", "forum")
ASIDE = Path("out/set-aside/events.npz")


@pytest.fixture
def rotated_away(cli):
    """A folder that holds the views of a log that is gone."""
    write_log("access.log.1", OLD)
    write_log("access.log", NEW)
    cli("run", "access.log", "access.log.1", "-o", "out")
    Path("access.log.1").unlink()


def test_m_is_refused_where_it_could_be_months(cli):
    write_log("access.log", OLD)
    assert "3mo for months" in cli("run", "access.log", "-o", "out", "--retain", "3m", code=2).stderr
    assert len(events_of(OLD, retain="3mo").views) == len(OLD) > len(events_of(OLD, retain="3min").views)


@pytest.mark.parametrize("days", [[-9000], [27_000], [300], [-30, 30, 27_000]])
@pytest.mark.parametrize("frame", ["daypart", "parts:3", "1d"])
def test_wrongly_dated_lines_move_no_window_or_frame(days, frame):
    strays = [line(1, "/garden/p1", day * DAY + at) for day in days for at in (0, 9)]
    lines = audiences(0, 2, "garden", "forum")
    clean, summary = (summary_of(each, frame=frame) for each in (lines, lines[:99] + strays + lines[99:]))
    for name in ("window_length", "period", "windows", "frames"):
        assert getattr(summary, name) == getattr(clean, name)
    assert summary.counts.views.sum() == clean.counts.views.sum()
    assert f"wrongly dated: {len(strays)} views" in summary.notices[0]


def test_a_wrongly_dated_line_expires_nothing_but_a_site_that_comes_back_does():
    assert len(events_of([*OLD, line(at=300 * DAY)], retain="30d").views) == len(OLD) + 1
    assert len(events_of(OLD + (back := audiences(300, 302, "garden")), retain="30d").views) == len(back)


def test_a_quiet_sites_silences_are_not_wrong_dates():
    summary = summary_of([line(day, at=day * DAY + at) for day in (0, 20, 29, 45, 52, 80) for at in range(4)])
    assert (summary.counts.views.sum(), summary.notices) == (24, [])


@pytest.mark.usefixtures("rotated_away")
@pytest.mark.parametrize("nothing", ["empty", "empty.log", "missing.log", "notes"])
@pytest.mark.slow
def test_fresh_refuses_when_it_finds_no_log(cli, nothing):
    Path("empty").mkdir()
    Path("empty.log").touch()
    write_log("notes/todo.txt", ["not a log\n"])
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    cli("run", nothing, "-o", "out", "--fresh", code=1)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


@pytest.mark.usefixtures("rotated_away")
@pytest.mark.slow
def test_fresh_sets_aside_once_what_its_logs_cannot_give_back(cli):
    fresh = ("run", "access.log", "-o", "out", "--fresh", "-q")
    assert f"{len(OLD):,} stored views" in cli(*fresh).stderr
    assert "set-aside/events.npz" in report_in("out")["notices"][-1]
    assert (cli(*fresh).stderr, n_views(ASIDE), n_views("out/events.npz")) == ("", len(OLD + NEW), len(NEW))
    for day in (7, 8):
        write_log("access.log", audiences(day, day + 1, "garden", "forum"))
        cli(*fresh)
    assert list(ASIDE.parent.iterdir()) == [ASIDE]
    assert views(timeclust.load(ASIDE)) == views(events_of(audiences(0, 8, "garden", "forum")))


@pytest.mark.parametrize("option", [[], ["--user-by", "address+agent"], ["--keep-query", "id"]])
@pytest.mark.slow
def test_fresh_sets_nothing_aside_when_the_logs_hold_it_all(cli, option):
    write_log("access.log", [*NEW, line(page="/a?id=1", at=7 * DAY)])
    cli("run", "access.log", "-o", "out")
    cli("run", "access.log", "-o", "out", "--fresh", *option)
    assert not ASIDE.parent.exists()


@pytest.mark.usefixtures("rotated_away")
@pytest.mark.parametrize("fresh_before", [False, True])
@pytest.mark.slow
def test_retain_and_pseudonymize_reach_what_is_set_aside(cli, fresh_before):
    Path("key").write_text("a secret of some length")
    if fresh_before:
        cli("run", "access.log", "-o", "out", "--fresh")
    command = ("run", "access.log", "-o", "out", "--pseudonymize", "key", "--retain", "4d")
    cli(*command, "--fresh")
    assert not any(b"198.18." in path.read_bytes() for path in Path("out").rglob("*.*"))
    assert views(timeclust.load(ASIDE)) == views(events_of(OLD + NEW, pseudonymize="key", retain="4d"))
    write_log("access.log", audiences(12, 14, "garden", "forum"))
    cli(*command)
    assert not ASIDE.parent.exists()


@pytest.mark.parametrize(
    "command",
    [
        *("summarize events.npz -o", "cluster summary.npz -o", "metacluster clusters.npz -o", "report events.npz -o"),
        *("advise events.npz clusters.npz -o", "export views events.npz -o", "sweep summary.npz -o"),
        *("synth log -o", "synth paper -o", "synth log -o new.log --labels", "parse new.log --append -o"),
    ],
)
@pytest.mark.parametrize(
    "content",
    ["".join(NEW).encode(), gzip.compress("".join(NEW).encode()), b"1741773601|192.0.2.1|GET /a|200\n"],
    ids=["plain", "gzip", "unknown format"],
)
def test_no_result_is_written_over_a_log(cli, sample, command, content):
    for path in sample.iterdir():
        Path(path.name).symlink_to(path)
    Path("access.log").write_bytes(content)
    assert "is a log" in cli(*command.split(), "access.log", code=2).stderr
    with pytest.raises(timeclust.OptionError, match="is a log"):
        timeclust.save(timeclust.load("events.npz"), "access.log")
    assert Path("access.log").read_bytes() == content


@pytest.mark.parametrize(
    "command",
    ["synth log -n 9", "report {}", "report {} --format json", "export views {}", "export views {} --format jsonl"],
)
def test_a_result_may_replace_an_earlier_one(cli, sample, command):
    arguments = command.format(sample / "events.npz").split()
    for _ in range(2):
        cli(*arguments, "-o", "result")
    assert Path("result").read_bytes() == cli(*arguments).stdout_bytes


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl"])
def test_exported_problems_may_replace_earlier_ones(cli, suffix):
    for _ in range(2):
        cli("export", "problems", Path(__file__).parents[1] / "stored" / "3", "-o", f"problems.{suffix}")
    assert Path(f"problems.{suffix}").read_text().count("GET") > 2


def test_a_lock_is_waited_for_briefly_and_only_for_its_file(cli, monkeypatch):
    monkeypatch.setattr("timeclust.runtime.files.LOCK_PATIENCE", 0.3)
    write_log("out/access.log", NEW)
    with locked("out/events.npz"):
        cli("parse", "out/access.log", "--append", "-o", "out/web2.npz")
        said = cli("parse", "out/access.log", "--append", "-o", "out/events.npz", code=1).stderr
    assert said.splitlines()[-1].endswith("out/events.npz is locked by another timeclust run")
    assert sorted(path.name for path in Path("out").iterdir()) == ["access.log", "web2.npz"]


def burst(day, n_days=1):
    """Several hundred views of days that the clock showed."""
    return audiences(day, day + n_days, "garden", "forum", "shop", "jobs")


@pytest.mark.parametrize("place", [0, 400, len(OLD)], ids=["first", "between", "last"])
@pytest.mark.parametrize("day", [60_000, -9190, -20_140], ids=["2189", "2000", "1970"])
def test_any_number_of_views_in_the_future_or_on_a_reset_clock_are_strays(day, place):
    strays = burst(day, 7)
    lines = OLD[:place] + strays + OLD[place:]
    summary = summary_of(lines)
    assert summary.period == summary_of(OLD).period
    assert f"wrongly dated: {len(strays):,} views" in summary.notices[0]
    assert set(views(events_of(lines, retain="30d"))) >= set(views(events_of(OLD)))


@pytest.mark.parametrize("day", [-400, 400])
def test_days_that_only_interrupt_a_log_are_strays(day):
    summary = summary_of(OLD[:400] + burst(day, 2) + OLD[400:])
    assert summary.period == summary_of(OLD).period


def test_the_digest_goes_on_after_a_burst_in_the_future():
    lines = audiences(0, 21, "garden") + burst(60_000) + audiences(21, 29, "garden")
    assert timeclust.digest(summary_of(lines)).period[0] == "2025-03-24"


@pytest.mark.parametrize("order", [1, -1], ids=["oldest first", "newest first"])
@pytest.mark.parametrize("first_day", [40, 400, -400])
def test_a_few_days_that_carry_on_beyond_a_silence_are_no_strays(first_day, order):
    few = [line(day, "/garden/p1", (first_day + day) * DAY + at) for day in range(3) for at in (0, 50)]
    summary = summary_of((OLD + few)[::order])
    assert (summary.counts.views.sum(), summary.notices) == (len(OLD + few), [])


@pytest.mark.usefixtures("rotated_away")
@pytest.mark.parametrize("target", ["out/events.npz", "appended.npz", str(ASIDE), "link.npz"])
@pytest.mark.slow
def test_no_result_is_written_over_a_history(cli, target):
    cli("parse", "access.log", "--append", "-o", "appended.npz")
    cli("parse", "access.log", "-o", "plain.npz")
    cli("run", "access.log", "-o", "out", "--fresh")
    Path("link.npz").symlink_to("out/events.npz")
    before = Path(target).read_bytes()
    for command in ("parse access.log", "summarize plain.npz", "cluster out/summary.npz"):
        assert "would be lost" in cli(*command.split(), "-o", target, code=2).stderr
    for record in (timeclust.load("plain.npz"), timeclust.parse("/dev/null").replace(appended=True)):
        with pytest.raises(timeclust.OptionError, match="would be lost"):
            timeclust.save(record, target)
    assert Path(target).read_bytes() == before
    timeclust.save(timeclust.parse("access.log", to=target), target)


def test_a_plain_parse_may_be_repeated_as_its_logs_rotate(cli):
    for lines in (OLD, NEW):
        write_log("access.log", lines)
        cli("parse", "access.log", "-o", "events.npz")
        assert n_views("events.npz") == len(lines)


def test_the_history_in_a_folder_of_an_older_format_is_guarded_too(cli):
    write_log("access.log", NEW)
    shutil.copytree(Path(__file__).parents[1] / "stored" / "2", "out")
    for suffix in ("html", "txt", "json"):
        Path(f"out/report.{suffix}").touch()
    assert "would be lost" in cli("parse", "access.log", "-o", "out/events.npz", code=2).stderr


@pytest.mark.parametrize("longer", ["4d", "10w", None])
def test_a_longer_retain_takes_back_what_the_logs_still_hold(tmp_path, longer):
    errors = [line(3, "/garden/p1", at, status=500) for at in range(0, 7 * DAY, 5000)]
    lines = sorted(OLD + NEW + errors, key=lambda text: text.split()[3])
    write_log(tmp_path / "access.log.2.gz", lines[:300])
    write_log(tmp_path / "access.log.1.gz", lines[300:900])
    write_log(tmp_path / "access.log", lines[900:-50])
    short = timeclust.parse(tmp_path, append=True, retain="2d")
    write_log(tmp_path / "access.log", lines[900:])
    events = timeclust.parse(tmp_path, to=short, retain=longer)
    due = events_of(lines, retain=longer)
    assert (views(events), events.lines, len(events.errors)) == (views(due), due.lines, len(due.errors))
    assert events.hourly.rows.lines.tolist() == due.hourly.rows.lines.tolist()
    assert events.evidence.requests.sum() == due.evidence.requests.sum()
    assert timeclust.parse(tmp_path, to=events, retain=longer) is events
    write_log(tmp_path / "copy.log", lines[1:])
    assert views(timeclust.parse(tmp_path, to=events, retain=longer)) == views(due)


def test_a_longer_retain_keeps_the_views_whose_logs_are_gone(cli):
    days = [audiences(day, day + 1, "garden") for day in range(6)]
    for number, lines in enumerate(days):
        write_log(f"logs/{number}.log", lines)
    cli("run", "logs", "-o", "out", "--retain", "60h")
    Path("logs/4.log").unlink()
    Path("logs/0.log").rename("0.log")
    cli("run", "logs", "-o", "out", "--retain", "10w")
    assert n_views("out/events.npz") == sum(map(len, days[1:]))
    cli("run", "logs", "0.log", "-o", "out", "--retain", "10w")
    assert n_views("out/events.npz") == sum(map(len, days))
