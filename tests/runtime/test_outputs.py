"""An output's suffix is honoured or refused."""

import bz2
import gzip
import json
import lzma
import os
import sys
from pathlib import Path

import duckdb
import pytest
from xopen import xopen

import timeclust


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("export users none.npz -o u.xlsx", "only as .tsv, .csv, .jsonl, .json or .parquet"),
        ("export users none.npz -o u.XLSX.gz", "as .xlsx"),
        ("export users none.npz -o u.csv.zip", "as .zip"),
        ("export users none.npz -o u.parquet.gz", "leave .gz off"),
        ("export users none.npz -o u.csv.gz --format tsv", "contradicts"),
        ("export users none.npz -o u.txt --format parquet", "contradicts"),
        ("report none.npz -o r.pdf", "only as .txt, .json or .html"),
        ("report none.npz -o r.html --format json", "contradicts"),
        ("digest none.npz -o d.html", "only as .txt or .json"),
        ("sweep none.npz -o s.npz", "as .npz"),
        ("synth log -o a.csv", "only as .log"),
        ("synth paper -o a.log", "only as .npz"),
        ("synth paper -o a.npz --labels a.xlsx", "as .xlsx"),
        ("parse none.log -o e.parquet", "only as .npz"),
        ("parse none.log -o e.npz.gz", "leave .gz off"),
        *((f"{command} none.npz -o x.csv", "`export`") for command in ("summarize", "cluster", "metacluster")),
        *((f"{command} none.npz none.npz -o x.json", "only as .npz") for command in ("assign", "advise")),
    ],
)
def test_refused_before_any_input_is_read(cli, arguments, message):
    assert message in cli(*arguments.split(), code=2).stderr
    assert not os.listdir()


def test_save_refuses_too(sample, tmp_path):
    with pytest.raises(timeclust.OptionError, match=r"only as \.npz"):
        timeclust.save(timeclust.load(sample / "summary.npz"), tmp_path / "summary.csv")


@pytest.mark.parametrize("name", ["users", "u.txt", "u.out", "u.csv.tmp", "u.2025-03-01", ".csv"])
def test_a_name_that_promises_no_format_takes_any(cli, sample, name):
    for flags in ([], ["--format", "jsonl"]):
        cli("export", "flows", sample, "-o", name, *flags)
        assert Path(name).read_text() == cli("export", "flows", sample, *flags).stdout


@pytest.mark.parametrize(
    ("suffix", "opener"), [("gz", gzip.open), ("bz2", bz2.open), ("xz", lzma.open), ("zst", xopen)]
)
def test_compressed(cli, sample, suffix, opener):
    first, second = Path(f"a.csv.{suffix}"), Path(f"b.CSV.{suffix.upper()}")
    for path in (first, first, second):
        cli("export", "users", sample, "-o", path)
    with opener(first, "rb") as file:
        assert file.read() == cli("export", "users", sample, "--format", "csv").stdout_bytes != first.read_bytes()
    assert first.read_bytes() == second.read_bytes()
    assert first.stat().st_mode & 0o077 == 0


def test_gzip_holds_no_time_and_a_failure_loses_nothing(cli, sample):
    cli("export", "users", sample, "-o", "u.tsv.gz")
    before = Path("u.tsv.gz").read_bytes()
    assert before[4:8] == bytes(4)
    timeclust.save(timeclust.cluster(timeclust.summarize(sample / "events.npz", window="none"), k=2), "c.npz")
    cli("export", "states", "c.npz", "-o", "u.tsv.gz", code=1)
    assert (Path("u.tsv.gz").read_bytes(), sorted(os.listdir())) == (before, ["c.npz", "u.tsv.gz"])


def test_parquet_has_types(cli, sample):
    for _ in range(2):
        cli("export", "visits", sample, "-o", "v.parquet")
    assert Path("v.parquet").read_bytes() == cli("export", "visits", sample, "--format", "parquet").stdout_bytes
    assert Path("v.parquet").stat().st_mode & 0o077 == 0
    table, frame = duckdb.read_parquet("v.parquet"), timeclust.table(sample, "visits")
    assert list(map(str, table.types[:3])) == ["VARCHAR", "TIMESTAMP WITH TIME ZONE", "BIGINT"]
    rows = table.project("user, epoch(start), seconds").fetchall()
    assert rows == [(row.user, row.start.timestamp(), row.seconds) for row in frame.itertuples()]


def test_an_empty_table_is_still_its_format(cli, sample):
    timeclust.save(timeclust.cluster(sample / "summary.npz", k=1), "c.npz")
    for name in ("m.json", "m.parquet"):
        cli("export", "moved", "c.npz", "-o", name)
    assert json.loads(Path("m.json").read_text()) == []
    assert list(map(str, duckdb.read_parquet("m.parquet").types)) == ["VARCHAR", "BIGINT", "BIGINT"]


@pytest.mark.parametrize("module", ["duckdb", "pandas"])
def test_parquet_names_the_extra_first(cli, monkeypatch, module):
    monkeypatch.setitem(sys.modules, module, None)
    assert "timeclust[tables]" in cli("export", "users", "none.npz", "-o", "u.parquet", code=1).stderr


def test_the_other_commands(cli, sample):
    for _ in range(2):
        cli("synth", "log", "-n", 20, "--days", 2, "-o", "a.log.gz", "--labels", "truth.csv")
    assert gzip.decompress(Path("a.log.gz").read_bytes()) == cli("synth", "log", "-n", 20, "--days", 2).stdout_bytes
    assert Path("truth.csv").read_text().startswith("user,")
    cli("sweep", sample / "summary.npz", "-k", 2, "--algorithm", "pages", "-o", "s.json")
    assert [score["k"] for score in json.loads(Path("s.json").read_text())] == [2]
    for command in ("report", "digest"):
        cli(command, sample / "summary.npz", "-o", "r.json.gz")
        assert "schema_version" in json.loads(gzip.decompress(Path("r.json.gz").read_bytes()))
