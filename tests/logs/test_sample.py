"""--sample, the check on memory, and assigning everyone else."""

import gzip
import json
import re
import shutil
import sys
from pathlib import Path

import fsspec
import numpy as np
import pytest
from helpers import agreement, as_bytes, events_of, line, planted, views, write_log

import timeclust
from timeclust import DataError, OptionError
from timeclust.logs import parse
from timeclust.runtime import memory
from timeclust.runtime.memory import memory_allowed

CRAWLER = "ExampleBot/1.0 (+http://bot.example)"


def busy_lines(n=4000):
    return [
        line(user, f"/p{n % 9}", 40 * n, status=500 if n % 50 == 0 else 200, **{"agent": CRAWLER} if n % 7 == 0 else {})
        for n, user in enumerate(np.random.default_rng(0).integers(0, 600, n).tolist())
    ]


def test_a_sample_is_whole_users_and_counts_every_line():
    whole, sample, smaller = (events_of(busy_lines(), sample=each) for each in (None, 0.3, 0.1))
    kept = set(sample.users.tolist())
    assert 150 < len(kept) < 210
    assert set(smaller.users.tolist()) < kept
    assert views(sample) == [view for view in views(whole) if view[0] in kept]
    assert sample.lines == whole.lines
    assert sample.dropped["outside --sample"] > 2500
    assert "outside --sample" not in whole.dropped
    assert sample.hourly.names.tolist() == whole.hourly.names.tolist()
    assert all(map(np.array_equal, sample.hourly.rows.columns(), whole.hourly.rows.columns()))
    assert as_bytes(events_of(busy_lines(9), sample=1).replace(sources=[])) == as_bytes(
        events_of(busy_lines(9)).replace(sources=[])
    )


def test_the_same_users_are_kept_however_they_are_logged(tmp_path):
    addresses = [f"198.51.100.{n}" for n in range(1, 41)]
    direct = events_of([line(each) for each in addresses], sample=0.2).users.tolist()
    # Stored samples depend on this choice, so it must never change.
    assert direct == [f"198.51.100.{n}" for n in [1, 4, 7, 17, 19, 23, 32, 33, 38]]
    proxied = [line("10.0.0.1").replace("\n", f' "{each}"\n') for each in addresses]
    assert events_of(proxied, sample=0.2).users.tolist() == direct
    assert events_of([line(f"::ffff:{each}") for each in addresses], sample=0.2).users.tolist() == direct
    (tmp_path / "key").write_text("k" * 32)
    assert len(events_of(map(line, addresses), sample=0.2, pseudonymize=tmp_path / "key").users) == len(direct)


def test_a_sample_counts_each_line_once_across_copies_and_runs(cli):
    lines = busy_lines()
    for name, part in (("a.log", lines[:2500]), ("b.log.gz", lines[1500:])):
        write_log(name, part)
        cli("parse", name, "--sample", 0.02, "--append", "-o", "e.npz")
    events = timeclust.load("e.npz")
    assert views(events) == views(events_of(lines, sample=0.02))
    assert events.lines == pytest.approx(len(lines), rel=0.05)
    assert "--sample is not given" in cli("parse", "a.log", "--append", "-o", "e.npz", code=2).stderr
    with pytest.raises(DataError, match="different --sample"):
        timeclust.summarize(events, events_of([line()]))


def test_a_few_bad_lines_do_not_stall_a_sampled_log(cli):
    lines = busy_lines()
    lines[2000::25] = ["junk\n"] * 80
    for end in (2000, 4000):
        write_log("a.log", lines[:end])
        assert "stopped parsing" not in cli("parse", "a.log", "--sample", 0.01, "--append", "-o", "e.npz").stderr


@pytest.mark.parametrize("fraction", [0, -1, 5, "nan"])
def test_a_sample_is_a_fraction(cli, fraction):
    assert "above 0 and at most 1" in cli("parse", "x", "--sample", fraction, code=2).stderr


def test_a_samples_model_labels_everyone_and_its_report_says_what_is_estimated(cli):
    log, truth = planted(users=1500, visits=4, drift=0)
    Path("a.log").write_bytes(log)
    cli("run", "a.log", "--sample", 0.2, "-o", "out")
    report, text = json.loads(Path("out/report.json").read_bytes()), Path("out/report.txt").read_text()
    assert report["sample"]["users"] == pytest.approx(1500, rel=0.15)
    assert f"{report['audience']['users']} sampled users" in text
    assert f"an estimated {report['sample']['users']:,} users" in " ".join(text.split())
    assert "sample of 20%" in " ".join(cli("digest", "out").stdout.split())
    everyone = timeclust.assign("out/clusters.npz", "a.log")
    assert len(everyone.labels) == 1500
    assert agreement(everyone.labels, everyone.summary, truth) > 0.95


def test_assign_takes_a_file_at_a_time(cli, sample, sample_logs):
    model, logs = sample / "clusters.npz", sorted(sample_logs.iterdir())[:2]
    logs = [Path(shutil.copy(log, Path.cwd())) for log in logs]
    Path("quiet.log").write_text(line(agent=CRAWLER))
    assert "quiet.log has no users" in cli("assign", model, *logs, "quiet.log", "-o", "each/").stderr
    for log in logs:
        alone = timeclust.assign(model, timeclust.parse(log))
        assert Path("each", f"{log.name}.clusters.npz").read_bytes() == as_bytes(alone)
    assert "two inputs" in cli("assign", model, logs[0], logs[0], "-o", "each", code=2).stderr
    assert "no file has users" in cli("assign", model, "quiet.log", "-o", "each", code=1).stderr


def test_assign_keeps_servers_folders_apart_and_takes_a_run_folder(cli, sample):
    for number in (1, 2):
        write_log(f"logs/web{number}/access.log", [line(f"198.18.0.{number}")])
    cli("assign", sample, "logs", "-o", "each/")
    for number in (1, 2):
        placed = timeclust.load(f"each/web{number}/access.log.metaclusters.npz")
        assert placed.clusters.summary.users.tolist() == [f"198.18.0.{number}"]


def test_a_proxy_outside_the_sample_is_noticed_and_the_site_not_called_quiet(cli):
    write_log("a.log", [line("10.0.0.1", f"/{day}", day * 86_400) for day in range(30)])
    cli("run", "a.log", "--sample", 0.0001, "--retain", "7d", "-o", "out")
    text = " ".join(Path("out/report.txt").read_text().split())
    assert "far less than its share of the lines" in text
    assert "Nobody who counts fell in the sample" in text
    assert "quiet" not in text
    assert timeclust.load("out/events.npz").hourly.rows.lines.sum() == 8
    assert "outside --sample" in cli("report", "out", "--user", "10.0.0.1", code=1).stderr


def test_a_crawler_outside_the_sample_is_not_noticed():
    crawled = [line("192.0.2.1", agent=CRAWLER)] * 40_000
    events = events_of(busy_lines() + crawled, sample=0.2)
    assert events.dropped["outside --sample"] > 40_000
    assert events.notices == []


def test_assign_keeps_a_models_users_pseudonymous(tmp_path, sample_logs):
    (key := tmp_path / "key").write_text("k" * 32)
    summary = timeclust.summarize(timeclust.parse(sample_logs, pseudonymize=key), window="none")
    model = timeclust.cluster(summary, k=2)
    with pytest.raises(OptionError, match="pseudonyms"):
        timeclust.assign(model, sample_logs)
    assert timeclust.assign(model, sample_logs, pseudonymize=key).summary.users.tolist() == summary.users.tolist()


@pytest.fixture
def little_memory(monkeypatch):
    """As if each view took a megabyte, on a machine with a gigabyte."""
    for module in (memory, parse):
        monkeypatch.setattr(module, "memory_allowed", lambda: 1e9)
    monkeypatch.setattr(memory.Cost, "of", lambda cost, size: size.views * (1e6 if cost != memory.PARSE else 1e4))


@pytest.mark.parametrize("name", ["a.log", "a.log.gz"])
def test_a_run_that_cannot_fit_names_a_sample_that_does(cli, little_memory, name):
    write_log(name, busy_lines())
    said = cli("run", name, "-o", "out", code=1).stderr
    assert re.search(r"run would need about 3\.\d GB for 3,3\d\d views, and 1.0 GB is available", said)
    assert not Path("out/events.npz").exists()
    cli("run", name, "-o", "out", *re.search(r"--sample [\d.]*\d", said)[0].split())


def test_assign_refuses_a_file_that_cannot_fit_and_names_its_own_remedy(cli, sample, little_memory):
    write_log("logs/a.log", busy_lines())
    said = cli("assign", sample, "logs", "-o", "each/", code=1).stderr
    assert "assign would need" in said
    assert "--sample" not in said


def test_a_folder_that_outgrows_its_memory_still_keeps_its_lines(cli, little_memory):
    write_log("a.log", busy_lines()[:5])
    cli("run", "a.log", "-o", "out")
    write_log("a.log", busy_lines())
    assert "Start afresh with --sample 0.1," in cli("run", "a.log", "-o", "out", code=1).stderr
    assert timeclust.load("out/events.npz").lines == 4000


def test_memory_is_the_least_that_the_machine_and_its_groups_allow(tmp_path):
    files = {
        "proc/meminfo": "MemAvailable:  8000 kB\nSwapFree: 1000 kB\n",
        "proc/self/status": "VmRSS:\t 100 kB\nVmSize: 0 kB\nVmData: 0 kB\n",
        "proc/self/cgroup": "0::/a/b\n",
    }
    for group, limit in (("a", "5000000"), ("a/b", "max")):
        own = {"memory.max": limit, "memory.current": "3000000", "memory.stat": "anon 5\ninactive_file 700000\n"}
        files |= {f"sys/fs/cgroup/{group}/{name}": text for name, text in own.items()}
    for name, text in files.items():
        write_log(tmp_path / name, [text])
    assert memory_allowed(tmp_path) == 2_700_000 + 102_400
    (tmp_path / "sys/fs/cgroup/a/memory.max").write_text("max")
    assert memory_allowed(tmp_path) == 9100 * 1024
    assert memory_allowed(tmp_path / "nowhere") == np.inf


def test_a_url_may_be_a_folder():
    files = {"a.log": line(1).encode(), "old/b.gz": gzip.compress(line(2).encode()), ".c": b"x", "notes": b"hello\n"}
    fsspec.filesystem("memory").pipe({f"/folder-test/{name}": content for name, content in files.items()})
    for url in ("memory://folder-test", "memory://folder-test/", "memory://folder-t*"):
        events = timeclust.parse(url)
        assert (len(events.views), events.malformed, len(events.notices)) == (2, 0, 1)


def test_a_missing_back_end_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "s3fs", None)
    with pytest.raises(OptionError, match="Install s3fs") as refusal:
        timeclust.parse("s3://bucket/logs")
    assert "timeclust[distributed]" not in str(refusal.value)
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(OptionError, match=r"needs fsspec: install timeclust\[distributed\]"):
        timeclust.parse("s3://bucket/logs")
