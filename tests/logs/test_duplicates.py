"""Each view counts once however its line arrives, and no line is skipped in silence."""

import gzip
import io
import itertools
import random
import tarfile
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

import pytest
import xopen
from helpers import DAY, audiences, events_of, line, n_views, report_in, views, write_log
from hypothesis import example, given
from hypothesis import strategies as st

import timeclust

WEEK = audiences(0, 7, "garden", "forum")
LATER = audiences(7, 8, "garden", "forum")
APPEND = ("--append", "-o", "events.npz")


class Server:
    """One stream of lines, and all that operators and their tools do to its files."""

    def __init__(self, folder, rng):
        self.folder, self.rng, self.events = folder, rng, None
        self.stream, self.at, self.seen = [], 0, set()
        self.versions = set()  # Of every file, at each run.
        self.files = {"live": []}  # Each file's lines, as places in the stream.

    def write(self):
        rng = self.rng
        for _ in range(rng.randint(12, 40)):
            self.at += rng.choice([0, 0, 1, 5, 900])
            user, page = len(self.stream) % 23, f"/p{rng.randrange(9)}"
            # Slow requests are logged late, a double click twice, and most pages have assets.
            text = line(user, page, self.at + 5 - rng.choice([0, 0, 0, 4]))
            for each in [text] * rng.choice([1, 1, 1, 2]) + [line(user, "/a.css", self.at + 5)] * rng.randrange(2):
                self.files["live"].append(len(self.stream))
                self.stream.append(each)

    def pick(self):
        return self.rng.choice(sorted(self.files))

    def add(self, places, suffix=""):
        self.files[f"log{self.rng.random()}{suffix}"] = list(places)

    def cut_at(self, places):
        return self.rng.randint(len(places) // 3, 2 * len(places) // 3) if len(places) >= 24 else 0

    def rotate(self):
        self.add(self.files["live"])
        self.files["live"] = []

    def archive(self):
        self.files["archive.gz"] = self.files.get("archive.gz", []) + self.files["live"]
        self.files["live"] = []

    def copy(self):
        self.add(self.files[self.pick()], self.rng.choice(["", ".gz"]))

    def copy_part(self):
        places = self.files[self.pick()]
        at = self.cut_at(places)
        self.add(self.rng.choice([places[:at], places[at:]]))

    def compress(self):
        if (name := self.pick()) not in ("live", "archive.gz"):
            self.add(self.files.pop(name), ".gz")

    def join(self):
        first, second = self.files[self.pick()], self.files[self.pick()]
        if not set(first) & set(second):
            self.add(first + second)

    def trim(self):
        places = self.files[self.pick()]
        del places[: self.cut_at(places)]

    def lose_tail(self):
        if len(places := self.files[self.pick()]) >= 24:
            del places[-self.rng.randint(1, 3) :]

    def delete_line(self):
        if len(places := self.files[self.pick()]) >= 24:
            del places[self.rng.randrange(len(places))]

    def delete_file(self):
        if (name := self.pick()) != "live":
            del self.files[name]

    def run(self):
        for path in self.folder.iterdir():
            path.unlink()
        for name, places in self.files.items():
            write_log(self.folder / name, map(self.stream.__getitem__, places))
            self.seen.update(places)
            self.versions.add(frozenset(places))
        self.events = timeclust.parse(self.folder, append=True, to=self.events, jobs=1)

    def parted_repeats(self):
        """The double clicks that no file has shown whole, so that each half could be a copy of the other."""
        places_of = defaultdict(set)
        for place in self.seen:
            places_of[self.stream[place]].add(place)
        parted = [text for text, places in places_of.items() if not any(places <= each for each in self.versions)]
        return {view for text in parted for view in views(events_of([text]))}

    def lone_views(self):
        """Those that are all that two files have in common, which cannot be told from true repeats."""
        common = {first & second for first, second in itertools.combinations(self.versions, 2)}
        lines = [{self.stream[place] for place in places if ".css" not in self.stream[place]} for places in common]
        return {views(events_of(each))[0] for each in lines if len(each) == 1}


STEPS = "write run " * 3 + "rotate archive copy copy_part compress join trim lose_tail delete_line delete_file"
HALVES_DELETED = (
    "write archive join write compress copy delete_line delete_line write compress write delete_line delete_line"
)
LOST_TAIL_ALIKE = "write write compress copy_part lose_tail compress copy delete_file run write write lose_tail"
RUSH_AT_A_SEAM = (
    "delete_file rotate compress delete_line write rotate copy copy_part trim lose_tail compress join copy_part write"
)
JOINED_NEWEST_FIRST = "join join trim archive compress compress write join trim lose_tail write"
SLOW_AT_A_SEAM = "run run archive write run compress delete_file delete_line write trim rotate write join"
RUSH_AT_A_LOST_TAIL = "write archive copy join trim write run compress lose_tail write copy lose_tail trim"


@pytest.mark.slow
@given(st.lists(st.sampled_from(STEPS.split()), min_size=8, max_size=25), st.integers(0, 10**6))
@example(["write", "join", "write", "write", "run", "lose_tail", "copy", "write"], 1760)
@example(HALVES_DELETED.split(), 10045)
@example(LOST_TAIL_ALIKE.split(), 16330)
@example(RUSH_AT_A_SEAM.split(), 10530)
@example(JOINED_NEWEST_FIRST.split(), 12171)
@example(SLOW_AT_A_SEAM.split(), 390720)
@example(RUSH_AT_A_LOST_TAIL.split(), 46562)
def test_whatever_is_done_to_the_files_each_view_counts_once(steps, seed):
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), random.Random(seed))
        for step in ["write", "run", *steps, "run"]:
            getattr(server, step)()
        seen = [server.stream[place] for place in sorted(server.seen)]
        found, due = Counter(views(server.events)), Counter(views(events_of(seen)))
        assert set(due - found) <= server.parted_repeats()
        assert set(found - due) <= server.lone_views()
        again = timeclust.parse(folder, to=server.events)
        assert Counter(views(again)) == found
        # Where two copies differ only by a last asset, no view shows that it was counted before.
        assert 0 <= again.lines - server.events.lines <= len(server.files)
        server.events.check()


def test_two_splices_of_one_log_count_each_view_once(tmp_path):
    write_log(tmp_path / "a.log", WEEK[:400] + WEEK[700:900])
    write_log(tmp_path / "b.log", WEEK[:100] + WEEK[400:900])
    assert sorted(views(timeclust.parse(tmp_path))) == sorted(views(events_of(WEEK[:900])))


EDITS = {
    "a line deleted": WEEK[:500] + WEEK[501:],
    "the first line deleted": WEEK[1:],
    "the tail lost": WEEK[:-3],
    "most of it lost": WEEK[:40],
    "trimmed to its last line": WEEK[-1:],
    "one user removed": [text for text in WEEK if not text.startswith("198.18.0.9 ")],
    "sorted by user": sorted(WEEK),
    "saved with CRLF": [text.replace("\n", "\r\n") for text in WEEK],
    "its addresses masked": ["198.18.0.0" + text[text.index(" ") :] for text in WEEK],
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_log_adds_only_its_new_views(cli, edit):
    write_log("access.log", WEEK)
    cli("parse", "access.log", *APPEND)
    write_log("access.log", EDITS[edit] + LATER)
    assert "each is counted once" in cli("parse", "access.log", *APPEND).stderr
    assert views(timeclust.load("events.npz")) == views(events_of(WEEK + LATER))


def test_a_log_that_shrinks_and_grows_a_little_loses_nothing(cli):
    for lines in (WEEK, WEEK[:-9] + LATER[:3]):
        write_log("access.log", lines)
        cli("parse", "access.log", *APPEND)
    assert n_views("events.npz") == len(WEEK) + 3


def test_a_hosting_panels_growing_archive(cli):
    days = [audiences(day, day + 1, "garden") for day in range(4)]
    for lines in days:
        write_log("logs/ssl_log", lines[:-10])
        cli("parse", "logs", *APPEND)
        with Path("logs/ssl_log-Mar-2025.gz").open("ab") as archive:
            archive.write(gzip.compress("".join(lines).encode()))
    cli("parse", "logs", *APPEND)
    events = timeclust.load("events.npz")
    assert len(events.views) == events.lines == sum(map(len, days))


def test_stdin_and_then_the_same_files(cli):
    write_log("a.log.1", WEEK)
    write_log("a.log", LATER)
    cli("run", "-o", "out", "--fresh", stdin="".join(LATER + WEEK))
    cli("run", "a.log", "a.log.1", "-o", "out")
    assert report_in("out")["parse"] == {"lines": len(WEEK + LATER), "malformed": 0, "views": len(WEEK + LATER)}


def test_a_merge_of_a_known_log_and_another_servers(cli):
    other = audiences(0, 7, "shop")
    write_log("web1.log", WEEK)
    cli("parse", "web1.log", *APPEND)
    write_log("all.log", sorted(WEEK + other, key=lambda text: text.split()[3]))
    cli("parse", "all.log", *APPEND)
    assert n_views("events.npz") == len(WEEK + other)


@pytest.mark.parametrize("n_runs", [1, 7])
def test_two_servers_that_start_alike_and_share_a_monitor_both_count(cli, n_runs):
    monitor = [line("192.0.2.9", "/", at) for at in [*range(-5, 0), *range(0, 7 * DAY, 1800)]]
    logs = {
        name: sorted(monitor + audiences(0, 7, topic), key=lambda text: text.split()[3])
        for name, topic in (("web1.log", "garden"), ("web2.log", "forum"))
    }
    for run in range(1, n_runs + 1):
        for name, lines in logs.items():
            write_log(name, lines[: len(lines) * run // n_runs])
        cli("parse", *logs, *APPEND)
    assert n_views("events.npz") == sum(map(len, logs.values()))


def test_a_log_that_has_only_started_alike_so_far_is_judged_again(cli):
    write_log("web1.log", WEEK)
    for lines in (WEEK[:2], WEEK[:2] + audiences(0, 7, "shop")):
        write_log("web2.log", lines)
        cli("parse", "web1.log", "web2.log", *APPEND)
    assert n_views("events.npz") == len(WEEK + lines)


def test_a_true_repeat_counts_across_a_run_and_a_rotation(cli):
    for old, live in (([], WEEK), ([], [*WEEK, WEEK[-1]]), ([*WEEK, WEEK[-1]], WEEK[-1:])):
        write_log("a.log.1", old)
        write_log("a.log", live)
        cli("parse", "a.log", "a.log.1", *APPEND)
        assert n_views("events.npz") == len(old + live)


def test_a_copy_adds_no_probes(tmp_path):
    lines = [*WEEK[:50], line(7, "/.env", 3600, status=404), line(7, "/.git/config", 3601, status=404), *WEEK[50:]]
    write_log(tmp_path / "a", lines)
    write_log(tmp_path / "b", lines[1:])
    events = timeclust.parse(tmp_path)
    assert (events.evidence.probes.sum(), events.dropped) == (2, events_of(lines).dropped)


def test_events_files_that_overlap_count_each_view_once():
    summary = timeclust.summarize(events_of(WEEK), events_of(WEEK[300:] + LATER), min_views=1)
    assert (summary.counts.views.sum(), "in common" in summary.notices[-1]) == (len(WEEK + LATER), True)


def test_linked_folders_are_read_and_dead_links_are_named(cli):
    write_log("logs/access.log", WEEK)
    write_log("web2/access.log", other := audiences(0, 7, "shop"))
    for name, target in (("web2", "../web2"), ("loop", "."), ("web3", "../unmounted")):
        Path("logs", name).symlink_to(target)
    assert "web3 is a broken link" in cli("parse", "logs", "-o", "events.npz").stderr
    assert n_views("events.npz") == len(WEEK + other)


@pytest.mark.parametrize("name", ["logs.tar", "logs.tar.gz", "logs.tar.xz", "logs.zip"])
def test_a_bundle_of_logs_is_refused_by_name(cli, name):
    write_log("logs/a.log", WEEK)
    write_log("logs/a.log.1.gz", LATER)
    if name.endswith("zip"):
        with zipfile.ZipFile(name, "w") as bundle:
            bundle.write("logs/a.log")
    else:
        with tarfile.open(name, "w:" + name[9:]) as bundle:
            bundle.add("logs")
    assert f"{name} is a {name[5:8]}" in cli("parse", name, code=1).stderr
    assert "unpack it" in cli("parse", stdin=io.BytesIO(Path(name).read_bytes()), code=1).stderr
    Path(name).rename(Path("logs", name))
    assert name in timeclust.parse("logs").notices[0]


def test_a_zstd_archive_of_many_blocks_and_frames_is_read_whole(tmp_path):
    for lines in (WEEK * 20, LATER):
        with xopen.xopen(tmp_path / "a.zst", "ab", threads=0) as file:
            file.write("".join(lines).encode())
    assert len(timeclust.parse(tmp_path).views) == len(WEEK * 20 + LATER)


@pytest.mark.parametrize("mend", ["the file", "--log-format"])
@pytest.mark.parametrize("after", [[], audiences(8, 9, "garden")], ids=["for good", "for a while"])
@pytest.mark.slow
def test_lines_that_stop_parsing_are_an_error_once_and_count_when_mended(cli, mend, after):
    changed = [text.replace("/Mar/", ".Mar.") for text in LATER]
    command = ("run", "access.log", "-o", "out", "-q")
    write_log("access.log", WEEK[:-200])
    cli(*command)
    write_log("access.log", WEEK + changed[:-20] + after)
    assert "access.log has stopped parsing" in cli(*command).stderr
    write_log("access.log", WEEK + changed[:-20] + after + changed[-20:])
    assert (cli(*command).stderr, "stopped parsing" in report_in("out")["notices"][0]) == ("", True)
    if mend == "the file":
        write_log("access.log", WEEK + LATER[:-20] + after + LATER[-20:])
    else:
        command += ("--log-format", '%h %l %u [%{%d.%b.%Y:%T %z}t] "%r" %>s %b')
    for _ in range(2):
        assert cli(*command).stderr == ""
        n_lines = len(WEEK + LATER + after)
        assert report_in("out")["parse"] == {"lines": n_lines, "malformed": 0, "views": n_lines}
    assert not any("stopped" in notice for notice in report_in("out")["notices"])


def test_a_little_junk_is_no_error_but_a_new_format_at_rotation_is(cli):
    write_log("logs/access.log", ["starting up\n"] * 60 + WEEK[:9] + ["junk\n"] + WEEK[9:20])
    assert cli("parse", "logs", *APPEND, "-q").stderr == ""
    Path("logs/access.log").rename("logs/access.log.1")
    write_log("logs/access.log", ["another format\n"])
    assert "No line of logs/access.log" in cli("parse", "logs", *APPEND, "-q").stderr


def test_a_block_that_is_still_being_viewed_does_no_harm(tmp_path, monkeypatch):
    """A profiler, such as Dask's, can keep a frame alive, and with it a view of the buffer."""
    from timeclust.logs.stream import LogStream

    kept, note = [], LogStream._note
    monkeypatch.setattr(LogStream, "_note", lambda self, data, size: note(self, kept.append(data) or data, size))
    write_log(tmp_path / "a.log", WEEK * 9)
    assert len(timeclust.parse(tmp_path).views) == len(WEEK * 9)
