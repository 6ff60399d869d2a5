"""`query`: SQL on the tables of `export`."""

import gzip
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from helpers import line, table

import timeclust
from timeclust.export.results import Results
from timeclust.reporting.options import TABLE_NAMES

HUGE = 2**100
# SQL, its cell in TSV, and its value in JSON.
VALUES = [
    ("1.50", "1.50", 1.5),
    ("0.000000001::decimal(18, 9)", "0.000000001", 1e-9),
    ("1234567.891::double", "1234567.891", 1234567.891),
    ("0.1::float", "0.1", 0.1),
    ("-3", "-3", -3),
    (f"{HUGE}::hugeint", str(HUGE), HUGE),
    ("sum(3)", "3", 3),
    ("null", "", None),
    ("true", "true", True),
    ("date '2025-03-01'", "2025-03-01", "2025-03-01"),
    ("time '12:00'", "12:00:00", "12:00:00"),
    ("timestamp '2025-03-01 01:02:03.5'", "2025-03-01T01:02:03.5", "2025-03-01T01:02:03.5"),
    ("timestamptz '2025-03-01 03:00:00+02'", "2025-03-01T01:00:00Z", "2025-03-01T01:00:00Z"),
    ("interval 3 day", "3 days", "3 days"),
    ("[1, null]", "[1,null]", [1, None]),
    ("{'day': [date '2025-03-01']}", '{"day":["2025-03-01"]}', {"day": ["2025-03-01"]}),
    ("map {'a': 0.5}", '{"a":0.5}', {"a": 0.5}),
    ("'=1+1'", "'=1+1", "=1+1"),
    ("'a' || chr(9) || 'b' || chr(10)", r"a\tb\n", "a\tb\n"),
]
ALL_VALUES = "select " + ", ".join(f"{sql} as c{place}" for place, (sql, _, _) in enumerate(VALUES))


@pytest.fixture
def built(monkeypatch):
    """The tables that have been built."""
    names = []
    build = Results.table
    monkeypatch.setattr(Results, "table", lambda self, name: names.append(name) or build(self, name))
    return names


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_a_view_is_its_export(cli, sample, name):
    assert cli("query", sample, f'from "{name}"').stdout == cli("export", name, sample).stdout


def test_a_frame_has_the_types_of_its_table(sample):
    for name in ("users", "views"):
        pd.testing.assert_frame_equal(timeclust.query(sample, f"from {name}"), timeclust.table(sample, name))


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select users, views, 'counts' from PAGES -- visits", {"pages"}),
        ("from (from main.Moved) where user in (select user from dropped)", {"moved", "dropped"}),
        ("with views as (select 1) from views;", set()),
        ("with users as (from users limit 1) from users", {"users"}),
        ('from state_events union all from "State-Events"', {"state-events"}),
        ('pivot periods on cluster using sum(users) group by "window";', {"periods"}),
        ("describe flows", {"flows"}),
    ],
)
def test_only_the_tables_that_are_read_are_built(sample, built, sql, expected):
    timeclust.query(sample, sql)
    assert sorted(built) == sorted(expected)


def test_show_tables_lists_them_all(sample):
    assert set(timeclust.query(sample, "show tables").name) == {*TABLE_NAMES, "state_events"}


def test_joining_a_file_of_labels(cli, sample):
    users = timeclust.table(sample, "users")
    users["plan"] = ["paid" if place % 3 else "free" for place in range(len(users))]
    users[["user", "plan"]].to_csv("crm.csv", index=False)
    sql = "select plan, cluster, count(*) from users u join 'crm.csv' c on u.user = c.user group by all"
    rows = table(cli("query", sample, sql).stdout)
    found = {(row["plan"], int(row["cluster"])): int(row["count_star()"]) for row in rows}
    assert found == Counter(zip(users.plan, users.cluster, strict=True))
    assert "also an input" in cli("query", sample, sql, "-o", "crm.csv", code=2).stderr


def test_stdin_is_read_once_for_several_tables(cli, sample):
    sql = "select count(distinct user) as n from users join counts using (user)"
    result = cli("query", "-", sql, stdin=(sample / "clusters.npz").read_bytes())
    assert table(result.stdout) == [{"n": str(len(timeclust.table(sample, "users")))}]


def test_every_type_in_text(cli, sample):
    (row,) = table(cli("query", sample, ALL_VALUES).stdout)
    assert list(row.values()) == [cell for _, cell, _ in VALUES]
    (record,) = json.loads(cli("query", sample, ALL_VALUES, "--format", "json").stdout)
    assert list(record.values()) == [value for _, _, value in VALUES]


def test_whole_numbers_stay_exact_in_frames_and_parquet(cli, sample):
    frame = timeclust.query(sample, ALL_VALUES)
    assert (frame.c5[0], frame.c6.dtype, frame.c12[0]) == (HUGE, "int64", pd.Timestamp("2025-03-01T01:00Z"))
    cli("query", sample, ALL_VALUES, "-o", "a.parquet")
    assert duckdb.sql("select c5, c6, typeof(c6), c14 from 'a.parquet'").fetchall() == [
        (str(HUGE), 3, "BIGINT", [1, None])
    ]


def test_repeated_names_lose_no_column(cli, sample):
    sql = "select 1 as a, 2 as a"
    assert json.loads(cli("query", sample, sql, "--format", "jsonl").stdout) == {"a": 1, "a_1": 2}
    assert list(timeclust.query(sample, sql)) == ["a", "a_1"]


def test_no_rows_give_a_header(cli, sample):
    assert cli("query", sample, "select page from pages where false").stdout == "page\n"


def test_files_are_compressed_and_private_as_exports_are(cli, sample):
    Path("crm.csv").write_text("user\nann\n")
    umask = os.umask(0o022)
    try:
        for sql, mode in {"from periods": 0o644, "from users": 0o600, "from 'crm.csv'": 0o600}.items():
            Path("a.csv.gz").unlink(missing_ok=True)
            cli("query", sample, sql, "-o", "a.csv.gz")
            assert Path("a.csv.gz").stat().st_mode & 0o777 == mode
    finally:
        os.umask(umask)
    assert gzip.decompress(Path("a.csv.gz").read_bytes()) == b"user\nann\n"


def test_a_log_is_not_overwritten(cli, sample):
    Path("access.log").write_text(line())
    cli("query", sample, "select 1", "-o", "access.log", code=2)
    for sql in ("copy users to 'access.log'", "copy (pivot periods on cluster) to 'access.log'"):
        assert "one query" in cli("query", sample, sql, code=2).stderr
    assert Path("access.log").read_text() == line()


@pytest.mark.parametrize(
    ("sql", "code", "words"),
    [
        ("selec 1", 2, "syntax error"),
        ("", 2, "one query"),
        ("select 1; select 2", 2, "one query"),
        ("load json", 2, "one query"),
        ("from sql", 2, "there is no table sql; the tables are views, counts"),
        ("select usr from users", 2, '"usr" not found'),
        ("from state-events", 2, "state_events"),
        ("from 'nowhere.csv'", 1, "nowhere.csv"),
        ("select page::int from pages", 1, "Could not convert"),
        ("select st_point(1, 2)", 1, "extension spatial, and query fetches none"),
    ],
)
def test_an_error_is_one_line(cli, sample, sql, code, words):
    result = cli("query", sample, sql, "-o", "a.tsv", code=code)
    assert words in result.stderr
    assert (result.stderr.count("\n"), "\\n" in result.stderr, os.listdir()) == (1, False, [])


def test_a_table_that_the_results_lack(cli, sample):
    said = cli("query", sample / "summary.npz", "from users", code=1).stderr
    assert "cannot make the table users" in said
    assert "summary.npz holds summary, not clusters" in said
    shutil.copy(sample / "summary.npz", ".")
    with pytest.raises(timeclust.DataError, match=r"no events\.npz"):
        timeclust.query(".", "from views")
