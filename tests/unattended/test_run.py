"""`run`, unattended."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import DAY, as_bytes, line, planted, summary_of, table, views

import timeclust
from timeclust.runtime.files import locked
from timeclust.runtime.kernel_cache import private_cache

REPORTS = ["report.html", "report.json", "report.txt"]
FILES = ["advice.npz", "clusters.npz", "events.npz", "metaclusters.npz", *REPORTS, "summary.npz"]


def stamps():
    return {path.name: path.stat().st_mtime_ns for path in Path("out").iterdir()}


def report():
    return json.loads(Path("out/report.json").read_bytes())


@pytest.fixture
def grown(cli):
    """A folder made from most of a log, to which 15% more has since been added."""
    lines = planted(users=300, pages=32, days=23, visits=30)[0].splitlines(keepends=True)
    Path("access.log").write_bytes(b"".join(lines[: int(len(lines) / 1.15)]))
    cli("run", "access.log", "-o", "out")
    Path("access.log").write_bytes(b"".join(lines))


def is_right():
    n_lines = Path("access.log").read_bytes().count(b"\n")
    return sorted(os.listdir("out")) == FILES and report()["parse"]["lines"] == n_lines


@pytest.mark.slow
@pytest.mark.usefixtures("grown")
def test_ids_and_closed_windows_carry_over(cli):
    def exported():
        return [table(cli("export", name, "out/metaclusters.npz").stdout) for name in ("users", "states")]

    old_users, old_states = exported()
    cli("run", "access.log", "-o", "out")
    users, states = exported()
    now = {row["user"]: (row["cluster"], row["metacluster"]) for row in users}
    assert sum(now[row["user"]] == (row["cluster"], row["metacluster"]) for row in old_users) >= 0.85 * len(old_users)
    last = max(row["window"] for row in old_states)
    assert [row for row in old_states if row["window"] < last] == [row for row in states if row["window"] < last]
    assert views(timeclust.load("out/events.npz")) == views(timeclust.parse("access.log"))


@pytest.mark.parametrize("states", ["pooled", "per-window"])
@pytest.mark.slow
def test_ids_follow_members_and_not_size(states):
    def reading(section, users, days):
        return [line(user, f"/{section}/{n}", day * DAY) for user in users for day in days for n in range(2)]

    early = reading("a", range(30), range(4)) + reading("b", range(30, 50), range(4))
    old = timeclust.cluster(summary_of(early), states=states)
    for newcomers in (25, 90):
        summary = summary_of(reading("b", range(100, 100 + newcomers), range(2, 6)) + early)
        new = timeclust.cluster(summary, states=states, previous=old)
        first_of_a = summary.users.tolist().index(old.summary.users[0])
        assert (new.labels[first_of_a], new.trajectories([first_of_a])[0, 0]) == (1, 1)
        assert (new.labels[0], new.states.state[0]) == (2, 2)
    assert timeclust.cluster(summary, states=states).labels[0] == 1


def test_a_change_of_window_length_chooses_afresh_and_keeps_ids():
    def log(days):
        return [line(user, f"/p{user % 3}", day * DAY) for user in range(30) for day in range(days)]

    old = timeclust.metacluster(timeclust.cluster(summary_of(log(59))))
    new = timeclust.metacluster(timeclust.cluster(summary_of(log(63)), previous=old), previous=old)
    assert "from 1d to 1w" in new.notices[0]
    assert (new.labels.tolist(), new.clusters.labels.tolist()) == (old.labels.tolist(), old.clusters.labels.tolist())


@pytest.mark.slow
@pytest.mark.usefixtures("grown")
def test_work_is_skipped_only_when_nothing_has_changed(cli):
    cli("run", "access.log", "-o", "out")
    before = stamps()
    assert "nothing new" in cli("run", "access.log", "-o", "out").stderr
    assert stamps() == before
    assert "-k changed" in cli("run", "access.log", "-o", "out", "-k", 3).stderr
    assert len(report()["clusters"]) == 3
    Path("out/advice.npz").unlink()
    cli("run", "access.log", "-o", "out", "-k", 3)
    assert is_right()


@pytest.mark.usefixtures("grown")
@pytest.mark.slow
def test_a_quiet_site_gets_a_report_and_no_stale_file(cli):
    Path("quiet.log").write_text(line(agent="curl/8"))
    for _ in range(2):
        cli("run", "quiet.log", "-o", "out", "--fresh")
    assert sorted(os.listdir("out")) == ["events.npz", *REPORTS, "set-aside", "summary.npz"]
    assert "quiet" in Path("out/report.html").read_text()
    assert (report()["sources"], "Skipped cluster" in report()["notices"][0]) == (["quiet.log"], True)
    assert "nothing new" in cli("run", "quiet.log", "-o", "out").stderr


@pytest.mark.parametrize(("jobs", "limit"), [(1, []), (3, []), (3, ["--top-pages", 20])])
def test_its_advice_is_that_of_the_stage_alone(cli, jobs, limit):
    Path("a.log").write_bytes(planted(users=150, pages=32, days=6, visits=5)[0])
    cli("run", "a.log", "-o", "out", "-k", 3, "--window", "none", "-j", jobs, *limit)
    alone = timeclust.advise("out/events.npz", "out/clusters.npz", jobs=2)
    assert alone.backtest
    assert as_bytes(alone) == Path("out/advice.npz").read_bytes()


def test_only_the_stage_alone_tries_the_metacluster_method(cli):
    Path("a.log").write_bytes(planted(users=150, pages=32, days=6, visits=5)[0])
    cli("run", "a.log", "-o", "out")
    own, alone = timeclust.load("out/advice.npz"), timeclust.advise("out/events.npz", "out/metaclusters.npz")
    assert set(alone.backtest.hit_rate) - set(own.backtest.hit_rate) == {"metacluster"}
    assert set(own.for_metaclusters.subject) == set(alone.for_metaclusters.subject) != set()


@pytest.mark.parametrize("failing", ["events", "clusters", "advice"])
def test_nothing_is_written_after_a_write_that_fails(cli, failing):
    order = ["events", "summary", "clusters", "advice"]
    Path("a.log").write_text("".join(line(n // 3, f"/p{n % 2}", n) for n in range(30)))
    Path(f"out/{failing}.npz").mkdir(parents=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("timeclust.unattended.run.Folder._stored", lambda *_: None)
        assert f"{failing}.npz: Is a dir" in cli("run", "a.log", "-o", "out", code=1).stderr
    assert {path.stem for path in Path("out").iterdir()} == set(order[: order.index(failing) + 1])


@pytest.mark.parametrize("n_lines", [0, 1, 2, 3, 9])
def test_tiny_logs(cli, n_lines):
    Path("a.log").write_text("".join(line(n // 3, f"/p{n % 2}", n * DAY) for n in range(n_lines)))
    cli("run", "a.log", "-o", "out")
    assert report()["parse"]["views"] == n_lines
    assert cli("report", *Path("out").glob("*.npz")).stdout


@pytest.mark.slow
@pytest.mark.usefixtures("grown")
def test_damaged_results_are_remade_but_damaged_events_are_not_lost(cli):
    Path("out/clusters.npz").write_bytes(b"PK\x03\x04 damaged")
    cli("run", "access.log", "-o", "out")
    assert is_right()
    Path("out/events.npz").write_bytes(b"PK\x03\x04 damaged")
    assert "--fresh" in cli("run", "access.log", "-o", "out", code=1).stderr


KILLED_AT_NTH_SYNC = """
import itertools, os, signal, sys
from timeclust.cli.main import main
calls, fatal = itertools.count(), int(sys.argv.pop(1))
os.fsync = lambda _: next(calls) == fatal and os.kill(os.getpid(), signal.SIGKILL)
main()
"""


@pytest.mark.end_to_end
@pytest.mark.usefixtures("grown")
def test_a_kill_during_any_write_leaves_good_files_and_the_next_run_is_right(cli):
    shutil.copytree("out", "before")
    for fatal in range(len(FILES)):
        shutil.rmtree("out")
        shutil.copytree("before", "out")
        killed = subprocess.run(
            [sys.executable, "-c", KILLED_AT_NTH_SYNC, str(fatal), "run", "access.log", "-o", "out"]
        )
        assert killed.returncode == -signal.SIGKILL
        assert all(timeclust.load(path) is not None for path in Path("out").glob("*.npz"))
        assert report()["clusters"]
        cli("run", "access.log", "-o", "out")
        assert is_right()


@pytest.mark.slow
@pytest.mark.usefixtures("grown")
def test_a_full_disk_leaves_the_old_files(cli):
    before = stamps()
    result = subprocess.run(
        ["timeclust", "run", "access.log", "-o", "out", "-q"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (1, "timeclust: error: out/events.npz: File too large\n")
    assert stamps() == before
    cli("run", "access.log", "-o", "out")
    assert is_right()


@pytest.mark.slow
@pytest.mark.usefixtures("grown")
def test_two_runs_at_once_take_turns(cli, monkeypatch):
    runs = [subprocess.Popen(["timeclust", "run", "access.log", "-o", "out", "-q"]) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert is_right()
    monkeypatch.setattr("timeclust.runtime.files.LOCK_PATIENCE", 0)
    with locked("out/events.npz"):
        assert "locked" in cli("run", "access.log", "-o", "out", code=1).stderr


@pytest.mark.slow
def test_follow_retries_a_failed_refresh(tmp_path, sample):
    command = ["timeclust", "run", "late.log", "-o", "out", "--follow", "--every", "0.1s", "-q"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as service:
        try:
            assert b"will be retried" in service.stderr.readline()
            (tmp_path / "late.log").write_text(line())
            for _ in range(600):
                if (tmp_path / "out/report.json").exists():
                    break
                time.sleep(0.1)
        finally:
            service.terminate()
        service.communicate()
    assert (service.returncode, timeclust.load(tmp_path / "out/events.npz").lines) == (0, 1)


USES_A_KERNEL = """
import logging, timeclust
logging.basicConfig(level=logging.INFO)
import numpy
from timeclust.store.clusters import States
from timeclust.trajectories.runs import runs_of
assert runs_of(States.of(numpy.array([[1, 0]])), numpy.arange(1), 2, "filled").table().tolist() == [[1, 1]]
"""


def compiles(**environment):
    """Whether a process with no home, terminal or locale had to compile."""
    environment = {"HOME": "/nonexistent/home", "LC_ALL": "C", **environment}
    return (
        "compiling"
        in subprocess.run(
            [sys.executable, "-c", USES_A_KERNEL], env=environment, capture_output=True, text=True, check=True
        ).stderr
    )


@pytest.mark.slow
def test_the_cache_works_without_a_home_and_heals(tmp_path):
    assert [compiles(TMPDIR=tmp_path), compiles(TMPDIR=tmp_path)] == [True, False]
    cached = min(tmp_path.glob("timeclust-*/*"))
    cached.write_bytes(cached.read_bytes()[:-500] + bytes(500))
    assert [compiles(TMPDIR=tmp_path), compiles(TMPDIR=tmp_path)] == [True, False]
    cached.parent.chmod(0o777)
    assert compiles(TMPDIR=tmp_path)


@pytest.mark.parametrize(("mode", "usable"), [(0o755, True), (0o1777, True), (0o777, False), (0o775, False)])
def test_a_folder_that_others_could_swap_is_not_used(tmp_path, monkeypatch, mode, usable):
    (tmp_path / "base").mkdir()
    (tmp_path / "base").chmod(mode)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "base"))
    assert (private_cache.__wrapped__() == tmp_path / "base" / "timeclust") == usable
