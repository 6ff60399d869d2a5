"""The .npz files."""

import io
import json
import os
from pathlib import Path

import numpy as np
import pytest
from helpers import as_bytes, table

import timeclust
from timeclust import DataError
from timeclust.runtime.files import replacing

KINDS = ["events", "summary", "clusters", "metaclusters", "advice"]
VERSION_1 = Path(__file__).parent / "stored" / "1"


def rewritten(source, target, **changes):
    with np.load(source) as archive:
        np.savez(target, **(dict(archive) | changes))
    return target


@pytest.mark.parametrize("kind", KINDS)
def test_version_1_opens_whole(kind):
    """Every array and every value of the released format comes back. These files are never made again."""
    with np.load(VERSION_1 / f"{kind}.npz") as old, np.load(io.BytesIO(as_bytes(timeclust.load(old.fid.name)))) as new:
        assert (old["kind"], old["version"]) == (kind, 1)
        assert all(np.array_equal(old[name], new[name]) for name in set(old.files) - {"meta", "version"})
        old_meta, new_meta = (json.loads(archive["meta"].tobytes()) for archive in (old, new))
        assert old_meta == {name: new_meta[name] for name in old_meta}


def test_version_1_serves_every_command(cli):
    assert len(table(cli("export", "views", VERSION_1 / "events.npz").stdout)) == len(
        timeclust.load(VERSION_1 / "events.npz").views
    )
    assert "Metaclusters" in cli("report", *VERSION_1.glob("*.npz")).stdout
    clusters = timeclust.cluster(timeclust.summarize(VERSION_1 / "events.npz"), previous=VERSION_1 / "clusters.npz")
    result = timeclust.metacluster(clusters, previous=VERSION_1 / "metaclusters.npz")
    assert result.labels.tolist() == timeclust.load(VERSION_1 / "metaclusters.npz").labels.tolist()


def test_version_1_positions_still_hold():
    stored = timeclust.load(VERSION_1 / "events.npz")
    assert timeclust.parse(VERSION_1 / "access.log.gz", to=stored).lines == stored.lines


@pytest.mark.parametrize("kind", KINDS)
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
    with pytest.raises(DataError, match="version 2"):
        timeclust.load(rewritten(sample / "events.npz", tmp_path / "a.npz", version=np.array(2)))
    pages = timeclust.load(sample / "summary.npz").counts.page + 1
    with pytest.raises(DataError, match="a page is out of range"):
        timeclust.load(rewritten(sample / "summary.npz", tmp_path / "b.npz", **{"counts.page": pages}))
    np.savez(tmp_path / "c.npz", x=np.arange(3))
    with pytest.raises(DataError, match="not one that timeclust wrote"):
        timeclust.load(tmp_path / "c.npz")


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
