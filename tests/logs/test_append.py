"""Every line is counted exactly once, whatever rotation does."""

import gzip
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import DAY, as_bytes, audiences, events_of, line, n_views, views, write_log

import timeclust
from timeclust import OptionError
from timeclust.unattended.follow import with_rolled

LINES = [line(number % 7, f"/p{number % 11}", number // 3 * 600).encode() for number in range(400)]
ROTATIONS = [
    "create",
    "copytruncate",
    "create\ncompress\ndelaycompress",
    "create\ncompress\ndateext\ndateformat -%Y%m%d-%s",
]


class Site:
    """A growing log, and the events that are kept up with it."""

    def __init__(self, folder):
        self.folder, self.log, self.events, self.written = folder, folder / "access.log", None, b""
        self.log.touch()

    def write(self, data, name="access.log"):
        with (self.folder / name).open("ab") as file:
            file.write(data)
        self.written += data

    def catch_up(self, **options):
        self.events = timeclust.parse(sorted(self.folder.glob("access.log*")), append=True, to=self.events, **options)
        return len(self.events.views)

    def rotate(self, logrotate, how):
        # Dated names must differ, even within a second.
        how = how.replace("%s", str(len(self.written)))
        (self.folder / "config").write_text(f"{self.log} {{\nrotate 50\n{how}\n}}\n")
        (self.folder / "config").chmod(0o644)
        subprocess.run([logrotate, "-f", "-s", self.folder / "state", self.folder / "config"], check=True)

    def grow(self, logrotate, how, between):
        """Write in pieces that end anywhere, rotate between lines, and call `between` at random."""
        rng = random.Random(how)
        for start in range(0, len(LINES), 100):
            data = b"".join(LINES[start : start + 100])
            cuts = [0, *sorted(rng.sample(range(len(data)), 4)), len(data)]
            for piece in map(slice, cuts, cuts[1:]):
                self.write(data[piece])
                for _ in range(rng.choice([0, 1, 1, 2])):
                    between()
            self.rotate(logrotate, how)

    def check(self):
        clean = events_of(self.written)
        # Within one second, views stand in the order in which runs found them.
        assert (sorted(views(self.events)), self.events.dropped) == (sorted(views(clean)), clean.dropped)


@pytest.fixture
def site(tmp_path):
    (tmp_path / "logs").mkdir(0o755)
    return Site(tmp_path / "logs")


@pytest.mark.slow
@pytest.mark.parametrize("how", ROTATIONS)
def test_runs_at_random_moments_under_logrotate(program, site, how):
    site.write(LINES[0])
    site.grow(program("logrotate"), how, site.catch_up)
    site.catch_up()
    site.check()


@pytest.mark.end_to_end
@pytest.mark.parametrize("how", ROTATIONS)
def test_follow_under_logrotate(program, site, tmp_path, sample, how):
    logrotate, events = program("logrotate"), tmp_path / "out" / "events.npz"
    site.write(LINES[0])

    def wait_for(n_lines):
        for _ in range(2400):
            if events.exists() and timeclust.load(events).lines >= n_lines:
                return
            time.sleep(0.05)

    command = ["timeclust", "run", site.log, "-o", events.parent, "--follow", "--every", "0.05s", "-k", "2", "-q"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as service:
        try:
            wait_for(1)
            site.grow(logrotate, how, lambda: time.sleep(0.1))
            wait_for(len(LINES) + 1)
        finally:
            service.send_signal(signal.SIGTERM)
        assert (service.communicate()[1], service.returncode) == (b"", 0)
    site.events = timeclust.load(events)
    site.check()


def test_nothing_new_returns_the_stored_events_without_unpacking(site, monkeypatch):
    site.write(gzip.compress(b"".join(LINES)), "access.log.1.gz")
    site.catch_up()
    stored = site.events
    monkeypatch.setattr("timeclust.logs.stream.LogStream.catch_up", None)
    site.catch_up()
    assert site.events is stored


def test_lines_written_to_the_rotated_file_count(site):
    site.write(b"".join(LINES[:10]))
    site.catch_up()
    site.log.rename(site.folder / "access.log.1")
    site.write(b"".join(LINES[10:20]), "access.log.1")
    site.write(b"".join(LINES[20:30]))
    site.catch_up()
    site.check()


def test_a_writer_that_does_not_append_leaves_nuls(site):
    site.write(b"".join(LINES[:10]))
    site.catch_up()
    site.log.write_bytes(bytes(len(site.written)))
    site.catch_up()
    site.write(b"".join(LINES[10:20]))
    site.catch_up()
    site.check()


def test_a_last_line_waits_once(site):
    site.write(LINES[0] + LINES[1][:-1])
    assert [site.catch_up(), site.catch_up(), site.catch_up()] == [1, 2, 2]
    site.write(b"\n" + LINES[2])
    site.catch_up()
    site.check()


def test_a_line_that_was_given_up_on_still_counts_if_it_is_finished(site):
    site.write(LINES[0] + LINES[1][:30])
    os.utime(site.log, (0, 0))
    assert [(site.catch_up(), site.events.malformed) for _ in range(3)] == [(1, 0), (1, 1), (1, 1)]
    site.write(LINES[1][30:])
    site.catch_up()
    site.check()


def test_a_robots_line_cut_before_its_agent_is_not_a_view(site):
    robot = line(agent="Googlebot/2.1").encode()
    site.write(LINES[0] + robot[: robot.index(b' "-"')])
    assert [site.catch_up(), site.catch_up()] == [1, 1]


def test_an_archive_waits_and_is_then_reported(site, caplog):
    archive, packed = site.folder / "access.log.1.gz", gzip.compress(b"".join(LINES[:300]))
    archive.write_bytes(packed[:-100])
    site.write(b"".join(LINES[300:]))
    assert (site.catch_up(), "damaged" in caplog.text, len(site.events.notices)) == (100, False, 1)
    assert (site.catch_up(), "damaged" in caplog.text, "damaged" in site.events.notices[0]) == (100, True, True)
    archive.write_bytes(packed)
    assert (site.catch_up(), site.events.notices) == (400, [])


def test_w3c_fields_are_remembered(site):
    site.write(
        b"#Fields: date time c-ip cs-uri-stem\n2025-03-12 10:00:01 192.0.2.1 /a\n#Fields: cs-uri-stem c-ip date time\n"
    )
    site.catch_up()
    site.write(b"/b 192.0.2.1 2025-03-12 10:00:02\n#Fields: date time c")
    os.utime(site.log, (0, 0))
    assert [site.catch_up(), site.catch_up()] == [2, 2]
    site.write(b"s-uri-stem c-ip\n2025-03-12 10:00:03 /c 192.0.2.1\n")
    assert site.catch_up() == 3
    site.check()


def test_a_containers_pieces_wait_for_each_other(site):
    text = LINES[0].decode()
    pieces = [json.dumps({"log": piece, "stream": "stdout"}).encode() + b"\n" for piece in (text, text[:60], text[60:])]
    site.write(pieces[0] + pieces[1] + b'{"log":"a notice\\n","stream":"stderr"}\n')
    assert [site.catch_up(), site.catch_up()] == [1, 1]
    site.write(pieces[2])
    assert site.catch_up() == 2
    site.check()


def test_other_options_are_refused_by_name(site):
    site.catch_up()
    with pytest.raises(OptionError, match="--keep-query"):
        site.catch_up(keep_query="id")


def test_retain_levels_off(site):
    sizes = []
    for day in range(30):
        site.log.write_text("".join(line(day * 20 + n, f"/{day:02}/{n}", day * DAY + n) for n in range(20)))
        site.catch_up(retain="5d")
        sizes.append(len(as_bytes(site.events)))
    assert (len(site.events.views), len(site.events.pages), site.events.lines) == (101, 101, 600)
    assert len(site.events.users) <= 120
    assert sizes[-1] < 1.05 * sizes[12]


def test_a_stamp_in_the_future_expires_nothing():
    assert len(events_of([line(), line(at=150 * 365 * DAY)], retain="90d").views) == 2


def test_pseudonyms_are_stable_and_no_address_is_stored(cli, sample_logs):
    Path("key").write_text("a secret of some length")
    Path("same").write_text("a secret of some length\r\n")
    Path("other").write_text("another secret, as long")
    Path("bad.log").write_text(line("198.18.9.9") + "198.18.9.9 oops\n")
    result = cli("run", sample_logs, "bad.log", "-o", "out", "--pseudonymize", "key", "--show-users")
    assert not any(
        b"198.18." in content for content in [result.stderr_bytes, *map(Path.read_bytes, Path("out").iterdir())]
    )
    users = {
        key: set(timeclust.parse(sample_logs / "access.log", pseudonymize=key).users.tolist())
        for key in ("same", "other")
    }
    stored = set(timeclust.load("out/events.npz").users.tolist())
    assert (users["same"] <= stored, users["other"] & stored) == (True, set())
    assert "--pseudonymize" in cli("run", sample_logs, "-o", "out", "--pseudonymize", "other", code=2).stderr


def test_users_are_excluded_by_address_under_pseudonyms(cli):
    Path("key").write_text("a secret of some length")
    Path("a.log").write_bytes(b"".join(LINES))
    command = ("run", "a.log", "-o", "out", "--pseudonymize", "key", "--exclude-user")
    cli(*command, "198.18.0.3")
    assert len(timeclust.load("out/summary.npz").users) == 6
    assert b"198.18." not in Path("out/summary.npz").read_bytes()
    assert "pseudonym" in cli(*command, "198.18.0.0/24", code=2).stderr


def test_a_new_file_that_does_not_parse_is_an_error_message_once(cli):
    Path("a.log.1").write_bytes(LINES[0])
    Path("a.log").write_text("another format\n")
    command = ("parse", "a.log", "a.log.1", "--append", "-o", "events.npz", "-q")
    assert ["No line of a.log" in cli(*command).stderr for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    "rotated",
    [
        *("access.log.1", "access.log-20250312.gz", "access.1.log", "access.log-Mar-2025.gz"),
        *("access-2025-03-12T10-00-00.000.log.gz", "access-2025-03-12T10-00-00.000-size.log.gz"),
    ],
)
def test_follow_finds_rotated_names_and_no_others(tmp_path, rotated):
    for name in ("access.log", rotated, "access-2.log", "access_ssl.log.1", "access.log-ssl"):
        (tmp_path / name).touch()
    (link := tmp_path / "link.log").symlink_to(tmp_path / "access.log")
    for given in (tmp_path / "access.log", link):
        assert with_rolled([str(given)], 0, [], b"") == [str(given), str(tmp_path / rotated)]


@pytest.mark.slow
@pytest.mark.parametrize("rolled", ["archive-7.gz", "old/access.log.7", "access.bak7"])
def test_follow_finds_a_rolled_log_by_what_it_holds_and_keeps_patterns(cli, monkeypatch, rolled):
    def between_refreshes(*_):
        if Path("logs", rolled).exists():
            return [["stop"]]
        write_log(Path("logs", rolled), audiences(2, 5, "garden"))
        write_log(Path("logs", rolled.replace("7", "8")), audiences(5, 6, "garden"))
        write_log("logs/access.log", audiences(6, 8, "garden"))
        write_log("logs/another-site.log", audiences(6, 8, "shop"))
        return [[]]

    write_log("logs/access.log.2.gz", audiences(0, 2, "garden"))
    os.utime("logs/access.log.2.gz", (0, 0))
    write_log("logs/access.log", audiences(2, 4, "garden"))
    monkeypatch.setattr("timeclust.unattended.follow.select", SimpleNamespace(select=between_refreshes))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    cli("run", "logs/access.log", "logs/access.log.*.gz", "-o", "out", "--follow")
    assert n_views("out/events.npz") == len(audiences(0, 8, "garden"))
