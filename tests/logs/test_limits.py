"""Outsized input is refused by name and limit, or read in memory that fits the job. Limits are lowered to be quick."""

import gzip
import json
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from helpers import line

import timeclust
from timeclust import DataError, OptionError
from timeclust.logs import stream
from timeclust.reporting.sections import clusters
from timeclust.runtime import table_reader
from timeclust.unattended.settings import read_settings

RECORD = '{"user": "a", "time": 1741964645, "page": "/a"}'
TABLE = "user,time,page\na,1741964645,/a\n"


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(gzip.compress(text.encode(), 1))
        return tmp_path / name

    return save


def test_short_lines_come_in_small_blocks(saved):
    text = f"{line()}\n" * 20_000 + "x\n" * 500_000 + f"{line()}\n"
    with stream.open_log(str(saved("a.gz", text)), b"") as log:
        log.identify()
        blocks = [bytes(block[: -stream.PADDING]) for block in log.blocks(stream.BLOCK_SIZE)]
    assert b"".join(blocks) == text.encode()
    assert max(block.count(b"\n") for block in blocks) < 70_000


@pytest.mark.parametrize(("before", "junk"), [(line(), "x\n"), ("", "\n"), (TABLE, "x\n"), (RECORD, "\n")])
def test_too_many_short_lines_are_refused(saved, monkeypatch, before, junk):
    monkeypatch.setattr(stream, "MOST_SHORT_LINES", 1000)
    monkeypatch.setattr(table_reader, "MOST_SHORT_ROWS", 1000)
    with pytest.raises(DataError, match=r"a\.gz has more than the limit of 1,000 blank or very short lines"):
        timeclust.parse(saved("a.gz", f"{before}\n{junk * 20_000}"))


@pytest.mark.parametrize("cell", ["x" * 1000, '"' + "xxxxxxxxx\n" * 50 + '"'], ids=["line", "lines"])
def test_a_long_row_is_refused(saved, monkeypatch, cell):
    monkeypatch.setattr(table_reader, "LONGEST_ROW", 200)
    with pytest.raises(DataError, match=r"t\.csv\.gz has a row that is longer than the limit"):
        timeclust.parse(saved("t.csv.gz", f"{TABLE}b,1741964645,{cell}\n"))


@pytest.mark.parametrize("stage", [timeclust.parse, timeclust.metacluster])
def test_too_many_columns_are_refused(saved, stage):
    record = json.loads(RECORD) | dict.fromkeys(map(str, range(table_reader.MOST_COLUMNS)), "x")
    as_csv = ",".join(record) + "\n" + ",".join(map(str, record.values()))
    for path in (saved("t.csv.gz", as_csv), saved("t.jsonl.gz", json.dumps(record))):
        with pytest.raises(DataError, match=rf"{path.name} has 10,003 columns, and the limit is 10,000"):
            stage(path)


def test_a_wide_table_is_read_some_columns_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(table_reader, "_COLUMNS_AT_ONCE", 2)
    frame = pd.DataFrame([list("abcde"), ["f", "", "", "", "g"]], columns=list("vwxyz"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_json(tmp_path / "t.json", orient="records")
    for source in (frame, tmp_path / "t.csv", tmp_path / "t.json"):
        assert table_reader.read_cells(source) == (list(frame), frame.to_numpy().tolist())


@pytest.mark.parametrize("value", ["[" * 20_000 + "]" * 20_000, '{"a":' * 20_000 + "1" + "}" * 20_000], ids=["[", "{"])
def test_a_deeply_nested_value_is_passed_over(saved, value):
    deep = f'{RECORD[:-1]}, "extra": {value}}}'
    for text in (f"{RECORD}\n{deep}\n", f"[{RECORD}, {deep}]"):
        assert len(timeclust.parse(saved("t.json.gz", text)).views) == 2
    with pytest.raises(DataError, match=r"t\.json\.gz has fields that are nested deeper than the limit"):
        timeclust.parse(saved("t.json.gz", deep))


@pytest.mark.parametrize("text", ["goal = " + "[" * 5000, "a = " + "{a = " * 5000, "a." * 5000 + "a = 1"], ids=len)
def test_a_deeply_nested_settings_file_is_refused(tmp_path, text):
    path = Path(tmp_path, "s.toml")
    path.write_text(text)
    with pytest.raises(OptionError, match=r"s\.toml is nested deeper than the limit of 20 levels"):
        read_settings(path)
    path.write_text(f"exclude-page = '{'[a].' * 50}'  # {'[' * 50}")
    assert read_settings(path)


def test_a_deep_path_has_few_folders_in_a_report():
    cluster = SimpleNamespace(top_pages=[SimpleNamespace(page="/a" * 3000, share=1.0)])
    assert len(clusters._folders(cluster)) < 10
