"""The library as an analyst meets it: keywords, records, DataFrames and reports."""

import datetime
import html
import inspect
import json
import re
import subprocess
import sys
import typing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from helpers import DAY, fullest_file, line
from hypothesis import given, settings
from hypothesis import strategies as st

import timeclust
from timeclust import DataError, OptionError
from timeclust.clustering.options import ClusterOptions
from timeclust.export import writers
from timeclust.export.tables import TABLES
from timeclust.reporting.options import TABLE_NAMES
from timeclust.store.npz import load_as
from timeclust.store.record import Strings

FUNCTIONS = [each for name in timeclust.__all__ if inspect.isfunction(each := getattr(timeclust, name))]


@pytest.fixture(scope="module")
def paths(sample):
    return timeclust.load(sample / "metaclusters.npz")


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_keywords_are_typed_and_checked(function):
    parameters = inspect.signature(function).parameters
    assert typing.get_type_hints(function).keys() == {*parameters, "return"}
    assert all(each.kind is not each.VAR_KEYWORD for each in parameters.values())
    with pytest.raises(OptionError, match="no option 'nonsense'"):
        function(nonsense=1)
    for name in re.findall(r"^    (\w+): ", function.__doc__, re.MULTILINE):
        for wrong in (object(), [[1]], np.ones((2, 2))):
            with pytest.raises(OptionError, match=f"^{name} must be"):
                function(**{name: wrong})


def test_each_option_has_its_default_type_and_help():
    parameters = inspect.signature(timeclust.cluster).parameters
    for name, option in ClusterOptions.declared().items():
        assert parameters[name].default == option.default
        assert f"{name}: {option.help}" in " ".join(timeclust.cluster.__doc__.split())
    assert typing.get_type_hints(timeclust.cluster)["k"] == int | typing.Literal["auto"]


@pytest.mark.slow
def test_the_stub_is_current():
    printed = subprocess.run([sys.executable, ROOT / "docs/stub.py"], capture_output=True, check=True, text=True)
    assert printed.stdout == (ROOT / "timeclust/__init__.pyi").read_text(), "run `make docs`"


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("cluster", {"k": "7"}, "k must be a whole number or 'auto'; got '7'"),
        ("cluster", {"k": True}, "k must be a whole number or 'auto'; got True"),
        ("cluster", {"alpha": [1]}, "alpha must be a number or 'auto'; got [1]"),
        ("cluster", {"seed": None}, "seed must be a whole number; got None"),
        ("cluster", {"window_k": 0}, "window_k must be a whole number of at least 1; got 0"),
        ("cluster", {"init": "--seed"}, "init must be one of k-means++, random; got '--seed'"),
        ("cluster", {"restart": 2}, "cluster() has no option 'restart'; did you mean restarts?"),
        ("cluster", {"n_clusters": 2}, "cluster() has no option 'n_clusters'; did you mean k?"),
        ("cluster", {"previous": 3}, "expected a stage's result or its file's path; got a value of type int"),
        ("summarize", {"goal": 3}, "goal must be a string, a list of strings or a dict; got 3"),
        ("summarize", {"keep_robots": "no"}, "keep_robots must be True or False; got 'no'"),
        ("parse", {"append": "no"}, "append must be True or False; got 'no'"),
        ("table", {"name": "user"}, "the second argument names a table: views, counts,"),
    ],
)
def test_a_wrong_option_is_named_as_it_was_typed(paths, function, options, message):
    with pytest.raises(OptionError) as raised:
        getattr(timeclust, function)(paths, **options)
    assert str(raised.value).startswith(message)


def test_the_command_still_names_the_flag(cli, sample):
    assert "error: --window-k must be" in cli("cluster", sample / "summary.npz", "--window-k", 0, code=2).stderr


def test_values_come_as_python_has_them(sample, paths):
    users, events = paths.clusters.summary.users, sample / "events.npz"
    plain = timeclust.summarize(events, min_views=2, since="2025-03-05", exclude_user=users.tolist()[:2], goal="a=/")
    for some in (users[:2], pd.Series(users[:2]), np.array(users[:2], str), iter(users[:2])):
        since = datetime.date(2025, 3, 5)
        other = timeclust.summarize(events, min_views=np.int8(2), since=since, exclude_user=some, goal={"a": "/"})
        assert (other.options, other.digest) == (plain.options, plain.digest)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(st.text(max_size=4), min_size=1, max_size=6), st.data())
def test_strings_index_as_an_array_does(texts, data):
    strings, array, n = Strings.of(texts), np.array(texts, object), len(texts)
    place = st.integers(-n, n - 1)
    index = data.draw(place | st.slices(n) | st.lists(place) | st.lists(st.booleans(), min_size=n, max_size=n))
    assert np.array_equal(np.array(strings[index], object), np.array(array[index], object))
    assert list(strings) == np.asarray(strings).tolist() == texts
    with pytest.raises(IndexError):
        strings[n]


def test_strings_are_a_pandas_index(paths):
    users, labels = paths.clusters.summary.users, paths.clusters.labels
    assert pd.Index(users).tolist() == pd.DataFrame({"user": users}).user.tolist() == users.tolist()
    assert pd.Series(labels, index=users)[users[-1]] == labels[-1]
    assert timeclust.table(paths, "users").set_index("user").loc[users, "cluster"].tolist() == labels.tolist()
    assert np.flatnonzero(users == users[7]).tolist() == np.flatnonzero(~(users != users[7])).tolist() == [7]
    assert users.index(users[7]) == 7


def test_the_matrix_holds_the_counts(paths):
    summary = paths.clusters.summary
    counts = timeclust.table(summary, "counts").pivot_table("views", "user", "page", "sum", fill_value=0)
    assert np.array_equal(summary.matrix().toarray(), counts.loc[summary.users, summary.pages])


@pytest.mark.parametrize("kind", ["events", "summary", "clusters", "metaclusters", "advice"])
def test_a_record_prints_a_short_summary(sample, kind):
    for folder in (sample, ROOT / "tests/stored/1"):
        lines = repr(timeclust.load(folder / f"{kind}.npz")).split("\n")
        assert re.match(rf"{kind.title()}: .*\d+ users", lines[0])
        assert len(lines) < 20
        assert all(each.isprintable() and len(each) <= 100 for each in lines)


def test_clusters_print_their_sizes_and_names(paths):
    for group in timeclust.table(paths, "clusters").itertuples():
        assert re.search(rf"^ +{group.cluster} +{group.size}  {re.escape(group.name)}$", repr(paths.clusters), re.M)
    assert all(group["name"] in repr(paths) for group in timeclust.report(paths).json()["metaclusters"])


@pytest.mark.parametrize("name", TABLE_NAMES)
def test_a_frame_is_the_export_with_types(cli, sample, name):
    frame, (rows, kinds) = timeclust.table(sample, name), TABLES[name]
    records = json.loads(cli("export", name, sample, "--format", "json").stdout)
    assert len(frame) == len(records)
    for column in list(frame)[:20]:
        expected = [record[column] for record in records]
        if column in ("time", "start"):
            expected = pd.to_datetime(expected).tolist()
        elif column == "id":
            expected = list(map(str, expected))
        assert [None if pd.isna(value) else value for value in frame[column]] == expected
    if name not in ("distances", "costs"):
        empty = writers.frame_of(iter([next(iter(rows(load_as(kinds, fullest_file(sample, kinds)))))]))
        assert [kind.kind for kind in empty.dtypes] == [kind.kind for kind in frame.dtypes]


def test_types_hold_across_chunks(monkeypatch):
    monkeypatch.setattr(writers, "_CHUNK_CELLS", 1)
    frame = writers.frame_of(iter([("a", "b", "c", "d"), (None, 1, 1, None), (2, 0.5, "007", "x")]))
    assert [kind.kind for kind in frame.dtypes] == ["i", "f", "O", "O"]
    assert (frame.a.isna().tolist(), frame.b.tolist(), frame.c.tolist()) == ([True, False], [1, 0.5], ["1", "007"])
    assert frame.d.isna().tolist() == [True, False]


def test_text_in_a_frame_is_exact(tmp_path):
    log = tmp_path / "a.log"
    log.write_text(line().replace(" - - ", " - =1+1 ") + line(at=DAY).replace(" - - ", " - 007 "))
    assert timeclust.table(timeclust.parse(log, user_by="auth"), "views").user.tolist() == ["=1+1", "007"]


def test_a_frame_names_the_extra(paths, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(DataError, match=r"timeclust\[tables\]"):
        timeclust.table(paths, "users")


def test_a_report_is_the_commands(cli, sample, paths):
    report = timeclust.report(paths, sample / "advice.npz")
    assert f"{report}\n" == cli("report", sample).stdout
    assert report.json() == json.loads(cli("report", sample, "--format", "json").stdout)
    timeclust.save(report, "report.html")
    (framed,) = re.findall(r'^<iframe [^<>]*sandbox[^<>]* srcdoc="([^"<>]*)"></iframe>$', report._repr_html_())
    assert html.unescape(framed).replace('<base href="about:srcdoc">\n', "") == Path("report.html").read_text()
    with pytest.raises(OptionError, match=r"\.pdf"):
        report.save("report.pdf")


def test_a_folders_settings_count(cli, sample):
    Path("summary.npz").symlink_to(sample / "summary.npz")
    Path("timeclust.toml").write_text('show-users = true\nperiod = "1d"')
    timeclust.report(".").save("report.txt")
    assert Path("report.txt").stat().st_mode & 0o077 == 0
    assert not timeclust.report(".", show_users=False).names_users
    digest = timeclust.digest(".")
    assert digest.period[0] == digest.period[1]
    assert f"{digest}\n" == cli("digest", ".").stdout
    assert digest.json() == json.loads(cli("digest", ".", "--format", "json").stdout)
    digest.note = "<b>"
    assert "&lt;b&gt;" in digest._repr_html_()
