"""The commands' contract: pipes, exit codes, messages and exports."""

import csv
import io
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import DAY, fullest_file, line, table

import timeclust
from timeclust.export.tables import TABLES
from timeclust.reporting.options import TABLE_NAMES


def shell(command, **options):
    return subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True, **options)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_pipeline_run_and_python_give_the_same_bytes(cli, sample_logs, sample, jobs):
    piped = cli("parse", sample_logs, "-j", jobs).stdout_bytes
    cli("run", sample_logs, "-o", "out", "-j", jobs)
    for command, kind in (("summarize", "summary"), ("cluster", "clusters"), ("metacluster", "metaclusters")):
        piped = cli(command, "-j", jobs, stdin=piped).stdout_bytes
        assert piped == Path(f"out/{kind}.npz").read_bytes() == (sample / f"{kind}.npz").read_bytes()
    # `run` does not try the method `metacluster`, which is also a part of the blend.
    own, alone = (timeclust.load(Path(folder, "advice.npz")) for folder in ("out", sample))
    assert (own.parents, own.cache_test, own.restructure) == (alone.parents, alone.cache_test, alone.restructure)
    assert own.backtest.hit_rate["cluster"] == alone.backtest.hit_rate["cluster"]
    for name in ("report.json", "report.html"):
        cli("report", sample / "metaclusters.npz", "out/advice.npz", "-o", name)
        assert Path(name).read_bytes() == Path("out", name).read_bytes()


def test_one_line_on_stderr_and_none_when_quiet(cli, sample):
    assert cli("summarize", sample / "events.npz").stderr.count("\n") == 1
    assert (
        cli("summarize", sample / "events.npz", "-q").stderr
        == cli("-q", "summarize", sample / "events.npz").stderr
        == ""
    )


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("parse missing.log", 1, "missing.log: No such file"),
        ("parse events.npz", 1, ".npz file"),
        ("parse a.log --append", 2, "--append needs -o"),
        ("parse --append -o new.npz", 2, "stdin"),
        ("parse a.log --log-tz Nowhere", 2, "--log-tz"),
        ("parse a.log --trusted-proxy x", 2, "--trusted-proxy"),
        ("parse a.log --retain 90", 2, "--retain"),
        ("parse a.log -o a.log", 2, "would be lost"),
        ("parse /dev/null -o a.log", 2, "is a log"),
        ("parse a.log -o no/such.npz", 1, "folder does not exist"),
        ("summarize a.log", 1, "run `timeclust parse`"),
        ("summarize", 1, "stdin is empty"),
        ("summarize clusters.npz", 1, "`timeclust parse` writes"),
        ("cluster events.npz", 1, "`timeclust summarize`"),
        ("cluster summary.npz -k 999", 1, "only 200 users"),
        ("cluster summary.npz -k 0", 2, "-k"),
        ("cluster summary.npz --alpha 2", 2, "--alpha"),
        ("metacluster events.npz", 1, "timeclust summarize | timeclust cluster"),
        ("metacluster clusters.npz --min-windows 99", 1, "--min-windows"),
        ("export views summary.npz", 1, "holds summary, not events"),
        ("export prefetch clusters.npz", 1, "timeclust advise"),
        ("report clusters.npz --user nobody", 1, "no user 'nobody'"),
        ("run a.log -o out --every 1m", 2, "--follow"),
    ],
)
def test_bad_input_gets_one_message_and_harms_nothing(cli, sample, arguments, code, message):
    for path in sample.iterdir():
        Path(path.name).symlink_to(path)
    Path("a.log").write_text(line())
    Path("old").write_text("old")
    result = cli(
        *arguments.split(), *["-o", "old"] * (" -o" not in arguments and "--append" not in arguments), code=code
    )
    assert message in result.stderr
    assert (result.stderr.count("\n"), result.stdout) == (1, "")
    assert (Path("old").read_text(), Path("a.log").read_text()) == ("old", line())


def test_metacluster_needs_two_windows(cli, sample):
    clusters = cli("cluster", stdin=cli("summarize", sample / "events.npz", "--window", "none").stdout_bytes)
    assert "--window" in cli("metacluster", stdin=clusters.stdout_bytes, code=1).stderr


def test_debug_shows_the_traceback(cli):
    with pytest.raises(timeclust.DataError):
        cli("parse", "missing.log", "--debug")


@pytest.mark.slow
def test_help_loads_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "timeclust", "--help"], capture_output=True, text=True
    )
    assert "Commands:" in imports.stdout
    assert not [name for name in ("numba", "scipy", "numpy", "matplotlib") if f" {name}" in imports.stderr]


@pytest.mark.slow
def test_version_and_completion():
    assert shell("timeclust --version").stdout == f"timeclust {timeclust.__version__}\n"
    words = "COMP_WORDS='timeclust cluster --algorithm b' COMP_CWORD=3 _TIMECLUST_COMPLETE=bash_complete timeclust"
    assert shell(words).stdout.split() == ["plain,balanced", "plain,binding"]


@pytest.mark.slow
def test_a_closed_pipe_is_silent(sample):
    result = shell(f"timeclust export views {sample}/events.npz | head -n 1")
    assert (result.returncode, result.stdout, result.stderr) == (0, "user\ttime\tsite\tpage\n", "")


@pytest.mark.slow
def test_redirected_output_is_private(sample, tmp_path):
    shell(f"umask 022; timeclust summarize {sample}/events.npz > summary.npz", cwd=tmp_path, check=True)
    assert (tmp_path / "summary.npz").stat().st_mode & 0o007 == 0


@pytest.mark.slow
def test_a_terminal_gets_progress_but_no_binary(sample):
    reader, terminal = pty.openpty()
    refused = subprocess.run(["timeclust", "summarize", sample / "events.npz"], stdout=terminal, stderr=subprocess.PIPE)
    assert (refused.returncode, b"binary" in refused.stderr) == (2, True)
    os.system(f"stty cols 80 rows 24 < {os.ttyname(terminal)}")
    with subprocess.Popen(["timeclust", "parse", "-o", "/dev/null"], stdin=subprocess.PIPE, stderr=terminal) as slow:
        for _ in range(3):
            slow.stdin.write(line().encode() * 20_000)
            time.sleep(0.4)
    assert b"parse:" in os.read(reader, 65536)


@pytest.mark.slow
def test_interrupt(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell that runs tests in the background leaves SIGINT ignored.
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with subprocess.Popen(["timeclust", "parse", "-q", "-o", tmp_path / "out"], **pipes, **restore) as process:
        process.stdin.write(line().encode() * 20_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert (process.communicate()[1], process.returncode, os.listdir(tmp_path)) == (b"", 130, [])


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_every_table_is_the_same_in_every_format(cli, sample, name):
    source = fullest_file(sample, TABLES[name][1])
    rows = table(cli("export", name, source).stdout)
    assert list(csv.DictReader(io.StringIO(cli("export", name, source, "--format", "csv").stdout))) == rows
    records = [json.loads(text) for text in cli("export", name, source, "--format", "jsonl").stdout.splitlines()]
    assert [list(record) for record in records] == [list(row) for row in rows]
    for record, row in zip(records, rows, strict=True):
        for cell, value in zip(row.values(), record.values(), strict=True):
            is_number = isinstance(value, int | float)
            assert float(cell) == pytest.approx(value, rel=1e-5) if is_number else cell == (value or "")
    assert rows or name in ("moved", "state-events", "restructure", "problems", "steps")


def test_tables_agree_with_each_other(cli, sample):
    users, states, windows, distances = (
        table(cli("export", name, sample / "metaclusters.npz").stdout)
        for name in ("users", "states", "windows", "distances")
    )
    assert list(users[0]) == ["user", "cluster", "metacluster", "trajectory", "probability", "name"]
    for user in users[:20]:
        own = [row["state"] for row in states if row["user"] == user["user"]]
        assert [state for state in user["trajectory"].split() if state != "0"] == own
    assert sum(int(row["size"]) for row in windows) == len(states)
    assert [row["user"] for row in distances] == [user["user"] for user in users if user["metacluster"]]
    assert all(row[row["user"]] == "0" < max(list(row.values())[1:]) for row in distances)


def test_moved_lists_the_users_that_reassignment_moved(cli, sample):
    clusters = timeclust.cluster(sample / "summary.npz", algorithm="binding", k=7)
    timeclust.save(clusters, "clusters.npz")
    moved = table(cli("export", "moved", "clusters.npz").stdout)
    assert len(moved) == (clusters.labels != clusters.initial_labels).sum() > 0
    assert all(row["initial_cluster"] != row["cluster"] for row in moved)


def test_a_formula_stays_text(cli):
    Path("a.log").write_text(line().replace(" - - ", " - =cmd|calc ") + line(at=DAY))
    events = cli("parse", "a.log", "--user-by", "auth").stdout_bytes
    for table_format in ("csv", "tsv"):
        assert "\n'=cmd|calc" in cli("export", "views", "--format", table_format, stdin=events).stdout
    assert '"user":"=cmd|calc"' in cli("export", "views", "--format", "jsonl", stdin=events).stdout
