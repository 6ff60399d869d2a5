"""The .npz files."""

import gzip
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import as_bytes, line, table, views

import timeclust
from timeclust import DataError
from timeclust.runtime.files import replacing
from timeclust.store.advice import Advice
from timeclust.store.npz import load_as
from timeclust.store.record import Strings
from timeclust.store.summary import Summary

KINDS = ["events", "summary", "clusters", "metaclusters", "advice"]
STORED = Path(__file__).parents[1] / "stored"
VERSION_1, VERSION_2, VERSION_3 = STORED / "1", STORED / "2", STORED / "3"
GOALS = {VERSION_2: "signup=POST /signup", VERSION_3: "buy=/basket > /checkout > POST /checkout"}
since_version_2 = pytest.mark.parametrize("folder", GOALS, ids=["2", "3"])


def holds(new, old):
    """Whether `new` is `old` with, at most, more keys."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def rewritten(source, target, **changes):
    with np.load(source) as archive:
        np.savez(target, **(dict(archive) | changes))
    return target


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file_opens_whole(path):
    """Every array and every value comes back. These files are never made again."""
    with np.load(path) as old, np.load(io.BytesIO(as_bytes(timeclust.load(path)))) as new:
        assert old["version"] == int(path.parent.name)
        assert all(np.array_equal(old[name], new[name]) for name in set(old.files) - {"meta", "version"})
        old_meta, new_meta = (json.loads(archive["meta"].tobytes()) for archive in (old, new))
        assert holds(new_meta, old_meta)
        assert (new_meta["made_by"], new_meta["parents"]) == (old_meta.get("made_by"), old_meta.get("parents", {}))


@pytest.mark.slow
@since_version_2
def test_a_later_version_serves_every_command(cli, folder):
    events, *_, model, advice = files = [folder / f"{kind}.npz" for kind in KINDS]
    # This also checks each file's digest against the one that its children hold.
    assert f'reached "{GOALS[folder].partition("=")[0]}"' in cli("report", *files).stdout
    assert "The week of 2025-03-24" in cli("digest", model).stdout
    assert timeclust.assign(model, events).labels.tolist() == timeclust.load(model).labels.tolist()
    assert timeclust.advise(events, model).users.tolist() == timeclust.load(advice).users.tolist()
    assert table(cli("export", "users", folder / "sequences.npz").stdout)[2]["trajectory"] == "school work work work"


@pytest.mark.slow
@since_version_2
def test_a_later_versions_folder_carries_on_with_each_view_once_and_its_ids(cli, folder):
    shutil.copytree(folder, "out")
    lines = gzip.decompress((folder / "access.log.gz").read_bytes()).splitlines(keepends=True)
    Path("access.log").write_bytes(b"".join([*lines[100:], line("198.18.0.1", "/", 32 * 86_400).encode()]))
    cli("run", "access.log", "-o", "out", "--goal", GOALS[folder])
    assert views(timeclust.load("out/events.npz"))[:-1] == views(timeclust.load(folder / "events.npz"))
    old, new = (table(cli("export", "users", Path(place, "metaclusters.npz")).stdout) for place in (folder, "out"))
    now = {row["user"]: row["cluster"] for row in new}
    assert sum(now[row["user"]] == row["cluster"] for row in old) >= 0.95 * len(old)


def test_version_3_holds_problems_robots_and_steps(cli):
    problems, robots, steps = (table(cli("export", name, VERSION_3).stdout) for name in ("problems", "robots", "steps"))
    assert ("500", "/contact") in {(row["status"], row["page"]) for row in problems}
    assert all(int(row["bytes"]) > 0 for row in robots)
    n_users = [int(row["users"]) for row in steps if not row["cluster"]]
    assert n_users[0] > n_users[1] > n_users[2] > 0


@pytest.mark.parametrize("folder", [VERSION_1, VERSION_2], ids=["1", "2"])
def test_old_metaclusters_are_given_the_stability_that_they_lack(cli, folder):
    path = folder / "metaclusters.npz"
    assert timeclust.load(path).trust is None
    rows = table(cli("export", "metaclusters", path).stdout)
    assert min(float(row["stability"]) for row in rows) > 0
    assert rows[0]["recurs"] == "1"


@since_version_2
def test_a_stored_sample_keeps_its_users(folder):
    stored, log = timeclust.load(folder / "sampled.npz"), folder / "access.log.gz"
    assert timeclust.parse(log, sample=0.25).users.tolist() == stored.users.tolist()
    assert timeclust.parse(log, sample=0.25, to=stored).lines == stored.lines


@pytest.mark.slow
def test_version_1_serves_every_command(cli):
    assert len(table(cli("export", "views", VERSION_1 / "events.npz").stdout)) == len(
        timeclust.load(VERSION_1 / "events.npz").views
    )
    assert "Metaclusters" in cli("report", "--full", *VERSION_1.glob("*.npz")).stdout
    summary, old = timeclust.summarize(VERSION_1 / "events.npz", min_views=2), VERSION_1 / "metaclusters.npz"
    clusters = timeclust.cluster(summary, algorithm="balanced", window_algorithm="pages", previous=old)
    result = timeclust.metacluster(clusters, distance="relative", previous=old)
    assert (clusters.notices, result.notices) == ([], [])
    assert timeclust.assign(old, VERSION_1 / "events.npz").labels.tolist() == result.labels.tolist()
    assert timeclust.advise(VERSION_1 / "events.npz", old).users.tolist() == summary.users.tolist()
    assert {row["probability"] for row in table(cli("export", "users", old).stdout)} == {""}
    assert result.labels.tolist() == timeclust.load(VERSION_1 / "metaclusters.npz").labels.tolist()


def test_version_1_results_lose_their_private_pages_when_a_command_takes_them_in():
    secret = "/reset/ann@example.com"
    summary, advice = (timeclust.load(VERSION_1 / f"{kind}.npz") for kind in ("summary", "advice"))
    summary = summary.replace(pages=Strings.of([secret, *summary.pages[1:]]))
    assert load_as(Summary, summary).shown_pages.tolist() == ["/reset/:email", *summary.pages[1:]]
    offered = advice.for_users.page[0]
    pages = advice.pages[:]
    pages[offered] = secret
    shared = load_as(Advice, advice.replace(pages=Strings.of(pages)))
    assert shared.for_users.page.tolist() == [page for page in advice.for_users.page if page != offered]
    assert offered not in [*shared.prefetch.subject, *shared.prefetch.page, *shared.cache.page]


def test_version_1_positions_still_hold():
    stored = timeclust.load(VERSION_1 / "events.npz")
    assert timeclust.parse(VERSION_1 / "access.log.gz", to=stored).lines == stored.lines


def test_a_version_1_folder_carries_on_with_each_view_once_and_its_ids(cli):
    shutil.copytree(VERSION_1, "out", ignore=shutil.ignore_patterns("*.gz"))
    lines = gzip.decompress((VERSION_1 / "access.log.gz").read_bytes()).splitlines(keepends=True)
    later = line("198.18.0.1", "/", 29 * 86_400).encode()
    Path("access.log").write_bytes(b"".join([*lines[100:700], *lines[701:], later]))
    cli("run", "access.log", "-o", "out")
    assert views(timeclust.load("out/events.npz"))[:-1] == views(timeclust.load(VERSION_1 / "events.npz"))
    old, new = (table(cli("export", "users", Path(place, "metaclusters.npz")).stdout) for place in (VERSION_1, "out"))
    now = {row["user"]: row for row in new}
    for kind in ("cluster", "metacluster"):
        assert sum(now[row["user"]][kind] == row[kind] for row in old) >= 0.85 * len(old)


def test_each_file_records_its_version_and_its_parents(sample):
    records = [timeclust.load(sample / f"{kind}.npz") for kind in KINDS]
    for place, record in enumerate(records):
        assert record.made_by == timeclust.__version__
        assert record.parents == {earlier.kind: earlier.digest for earlier in records[:place]}


def test_files_that_do_not_belong_together_are_refused(cli, sample, sample_logs):
    cli("cluster", sample / "summary.npz", "-k", 2, "-o", "two.npz")
    cli("metacluster", sample / "clusters.npz", "-k", 2, "-o", "paths.npz")
    cli("parse", *sample_logs.glob("access.log.*"), "-o", "fewer.npz")
    for mine, other, kind in [
        ("two.npz", sample / "advice.npz", "clusters"),
        ("two.npz", sample / "clusters.npz", "clusters"),
        ("paths.npz", sample / "advice.npz", "metaclusters"),
        ("fewer.npz", sample / "metaclusters.npz", "events"),
        (VERSION_1 / "advice.npz", sample / "summary.npz", "summary"),
    ]:
        assert f"do not share their {kind}" in cli("report", mine, other, code=1).stderr
    assert "different runs" in cli("advise", "fewer.npz", "two.npz", code=1).stderr
    cli("report", *sample.iterdir(), sample / "clusters.npz")


def test_logs_have_one_digest_whether_parsed_together_or_apart(sample, sample_logs):
    summary = timeclust.summarize([timeclust.parse(path) for path in sample_logs.iterdir()])
    assert summary.parents == {"events": timeclust.load(sample / "events.npz").digest}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_any_damage_is_refused_by_name_or_harmless(sample, tmp_path, kind):
    whole, path = (sample / f"{kind}.npz").read_bytes(), tmp_path / "bad.npz"
    for place in [
        1,
        30,
        *np.random.default_rng(0).integers(0, len(whole), 40),
        *range(len(whole) - 200, len(whole), 3),
    ]:
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            try:
                outcome = as_bytes(timeclust.load(path)) == whole
            except DataError as error:
                outcome = "bad.npz" in str(error)
            assert outcome


def test_newer_foreign_and_inconsistent_files_are_refused(sample, tmp_path):
    with pytest.raises(DataError, match="version 4"):
        timeclust.load(rewritten(sample / "events.npz", tmp_path / "a.npz", version=np.array(4)))
    pages = timeclust.load(sample / "summary.npz").counts.page + 1
    with pytest.raises(DataError, match=r"Counts\.page"):
        timeclust.load(rewritten(sample / "summary.npz", tmp_path / "b.npz", **{"counts.page": pages}))
    np.savez(tmp_path / "c.npz", x=np.arange(3))
    with pytest.raises(DataError, match="not one that timeclust wrote"):
        timeclust.load(tmp_path / "c.npz")


@pytest.mark.parametrize("kind", KINDS)
def test_no_column_of_ids_may_point_outside_what_it_refers_to(sample, tmp_path, kind):
    ids = [
        "user",
        "page",
        "agent",
        "referrer",
        "referrer_path",
        "url",
        "window",
        "frame",
        "entry",
        "exit",
        "step",
        "visit",
        "goal",
        "state",
        "labels",
    ]
    with np.load(sample / f"{kind}.npz") as archive:
        # The earlier stages' columns, which this file carries, have their own turn.
        own = (name for name in archive.files if not name.startswith(("summary.", "clusters.")))
        columns = {name: archive[name] for name in own if name.rpartition(".")[2] in ids and archive[name].size}
    assert columns
    columns.pop("exemplars.labels", None)
    for name, column in columns.items():
        damaged = np.append(column[:-1], 1 << 30).astype(np.int32)
        with pytest.raises(DataError, match="damaged"):
            timeclust.load(rewritten(sample / f"{kind}.npz", tmp_path / "bad.npz", **{name: damaged}))


def test_a_damaged_name_in_an_old_file_does_not_pass_for_a_field_that_came_later(tmp_path):
    before, _, after = (VERSION_2 / "events.npz").read_bytes().rpartition(b"views.page.npy")
    (tmp_path / "bad.npz").write_bytes(before + b"views.pagx.npy" + after)
    with pytest.raises(DataError, match="damaged"):
        timeclust.load(tmp_path / "bad.npz")


def test_files_with_users_are_private(sample):
    assert {path.stat().st_mode & 0o777 for path in sample.iterdir()} == {0o600}


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (target := tmp_path / "out").write_text("old")
    (tmp_path / ".out.0123abcd.draft").write_text("left by a killed run")
    with pytest.raises(ZeroDivisionError), replacing(target, private=False) as file:
        file.write(bytes(1 // 0))
    assert (os.listdir(tmp_path), target.read_text()) == (["out"], "old")


def test_replacing_keeps_links_and_the_operators_mode(tmp_path):
    (target := tmp_path / "out").touch()
    target.chmod(0o644)
    (tmp_path / "link").symlink_to(target)
    with replacing(tmp_path / "link", private=True) as file:
        file.write(b"new")
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)
