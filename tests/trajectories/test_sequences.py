"""Tables and arrays of sequences, and substitution costs for those and for logs."""

import csv
import gzip
import io
import json
import re
import shlex
import sys
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from helpers import DAY, line, summary_of, write_log

import timeclust
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.trajectories import sampling
from timeclust.trajectories.metacluster import assign, assign_sequences

PERIODS = ["Sep", "Oct", "Nov", "Dec", "Jan", "Feb", "Mar", "Apr"]
STATES = {"s": "at school", "w": "work", "0": "0", "x": "<b>state 1", "-": ""}
KINDS = ["ssssssss", "sssswwww", "0000xxxx"]


def careers(n_users=45, seed=0):
    """Three kinds in turn, each with one stray or empty cell."""
    rng, rows = np.random.default_rng(seed), []
    for user in range(n_users):
        path = list(KINDS[user % 3])
        path[rng.integers(8)] = rng.choice(list(STATES))
        rows.append([f"Id {user}", *map(STATES.get, path)])
    return pd.DataFrame(rows, columns=["id", *PERIODS])


def table(cli, name, file="m.npz"):
    return list(csv.reader(io.StringIO(cli("export", name, file, "--format", "csv").stdout)))


def are_the_kinds(labels):
    return adjusted_rand_index(labels, np.arange(len(labels)) % 3) == 1


@pytest.fixture
def grouped(cli):
    frame = careers()
    frame.loc[45] = ["nobody", *[""] * 8]
    frame.loc[46] = ["odd", *["at school"] * 5, *["<b>state 1"] * 3]
    frame.to_csv("s.csv", index=False)
    cli("metacluster", "s.csv", "--costs", "transitions", "-k", 3, "-o", "m.npz")
    return frame


def test_every_form_gives_the_same(tmp_path):
    frame = careers()
    gaps = frame.replace("", None)
    gaps.to_json(tmp_path / "s.jsonl", orient="records", lines=True)
    (tmp_path / "s.tsv.gz").write_bytes(gzip.compress(frame.to_csv(sep="\t", index=False).encode()))
    first = timeclust.metacluster(frame)
    assert are_the_kinds(first.labels)
    for source in (gaps, gaps.set_index("id"), gaps.convert_dtypes(), tmp_path / "s.jsonl", tmp_path / "s.tsv.gz"):
        result = timeclust.metacluster(source)
        assert (result.digest, result.clusters.digest) == (first.digest, first.clusters.digest)
        assert (result.clusters.windows, result.clusters.state_names) == (PERIODS, first.clusters.state_names)
    cells = frame[PERIODS].to_numpy(str)
    for source in (frame[PERIODS], pd.DataFrame(cells), cells, cells.tolist(), np.ma.masked_equal(cells, "")):
        result = timeclust.metacluster(source)
        assert (result.digest, result.clusters.users[1]) == (first.digest, "1")


def test_an_array_needs_no_extra_and_its_zero_is_a_state(cli, monkeypatch):
    for name in ("duckdb", "pandas"):
        monkeypatch.setitem(sys.modules, name, None)
    result = timeclust.metacluster(np.array([[0, 0, 0], [0, np.nan, 2.5], [np.nan, 0, np.nan]]), k=2)
    assert (result.clusters.state_names, result.labels.tolist()) == ({1: "0", 2: "2.5"}, [1, 2, 0])
    Path("s.csv").write_text("id,a,b\n1,x,y\n")
    assert "timeclust[tables]" in cli("metacluster", "s.csv", code=1).stderr


def test_tables_keep_the_names(cli, grouped):
    users, names = table(cli, "users")[1:], set(STATES.values()) - {""}
    paths = [[user, *shlex.split(path)] for user, _, path, _ in users]
    assert paths == grouped.replace("", "*").to_numpy().tolist()
    assert (users[1][3], users[45][1]) == ("at school then work", "")
    cells = {(row.id, period, getattr(row, period)) for row in grouped.itertuples() for period in PERIODS}
    assert set(map(tuple, table(cli, "states")[1:])) == {cell for cell in cells if cell[2]}
    assert ["Jan", "at school", "work"] in [row[:3] for row in table(cli, "flows")]
    assert {row[1] for row in table(cli, "windows")[1:]} == names
    events = table(cli, "state-events")[1:]
    assert {row[0] for row in events} == {"Jan"}
    assert [row[1:3] for row in events] == [
        ["appears", "<b>state 1"],
        ["appears", "work"],
        ["splits", "at school"],
        ["vanishes", "0"],
    ]
    assert table(cli, "movement")[46][:3] == ["nobody", "passing", "0"]
    assert " ".join(["0"] * 4 + ["'<b>state 1'"] * 4) in [row[4] for row in table(cli, "metaclusters")]
    assert "Apr: <b>state 1 instead of at school" in next(row[3] for row in table(cli, "outliers") if row[0] == "odd")


def test_reports_keep_the_names_and_speak_of_no_log(cli, grouped):
    text, page, data = (
        cli("report", "m.npz", "--user", "odd", "--format", kind).stdout for kind in ("text", "html", "json")
    )
    assert "<b>state 1" not in page
    for words in (text, re.sub(r"<style>.*</style>|<[^>]*>", " ", page, flags=re.DOTALL), data):
        assert not re.findall(r"\b(?:pages?|views?|visits?|logs?|days?|read|audience|came in)\b", words, re.IGNORECASE)
        assert "at school then work" in words
        assert "state 1 instead of at school" in " ".join(words.split())
    found = json.loads(data)
    assert found["sequences"]["windows"] == PERIODS
    assert found["user"]["trajectory"] == grouped.iloc[46, 1:].tolist()
    assert ["at school"] * 4 + ["work"] * 4 in [group["representative"] for group in found["metaclusters"]]
    assert found["flows"][0]["source"] == "at school"
    assert "no state" in cli("report", "m.npz", "--user", "nobody", "--format", "html").stdout
    assert "has no id" in cli("report", "m.npz", "--user", "who", code=1).stderr


def test_python_gives_frames_and_a_report():
    result = timeclust.metacluster(careers(), k=3)
    assert set(timeclust.table(result, "states").state) == set(STATES.values()) - {""}
    assert timeclust.table(result, "users").metacluster.tolist() == result.labels.tolist()
    assert all("at school then work" in text for text in (repr(result), str(timeclust.report(result))))
    assert "45 rows by 8 periods" in repr(result.clusters)


def test_what_needs_a_log_is_refused(cli, grouped, sample):
    for command in (["export", "counts"], ["export", "clusters"], ["cluster"], ["digest"]):
        assert "table of sequences" in cli(*command, "m.npz", code=1).stderr
    assert "table of sequences" in cli("assign", "m.npz", sample / "events.npz", code=1).stderr
    for command in ("report", "advise"):
        assert "different runs" in cli(command, sample / "events.npz", "m.npz", code=1).stderr
    assert "share no states" in cli("metacluster", sample / "clusters.npz", "--previous", "m.npz", code=1).stderr
    assert "also an input" in cli("metacluster", "s.csv", "-o", "s.csv", code=2).stderr


@pytest.mark.parametrize(
    ("text", "code", "words"),
    [
        ("user,time,page\na,1,/\na,2,/b\n", 1, "the id 'a' 2 times"),
        ("id,a,b\n1,x,y\n,x,y\n", 1, "row 2 has no id"),
        ("id,a,a\n1,x,y\n", 1, "the period 'a' 2 times"),
        ("id,a\n1,x\n", 1, "fewer than two periods"),
        ("id,a,b\n", 1, "no rows"),
        ("id,a,b\n" + "".join(f"{row},{row},-{row}\n" for row in range(600)), 1, "1,200 distinct states"),
        ("id,a,b\n1,x,NA\n", 0, '"NA" counts as a state'),
        ("id,a,b\n1,work,Work\n", 0, "spelled almost alike"),
        ("1,x,y\n2,y,x\n", 0, "add a header"),
        ("id,sex,a,b\n1,f,x,x\n", 0, 'the values of "sex"'),
    ],
    ids=lambda value: str(value)[:20],
)
def test_doubtful_tables(cli, text, code, words):
    Path("s.csv").write_text(text)
    assert words in cli("metacluster", "s.csv", "-o", "m.npz", code=code).stderr


@pytest.mark.parametrize("algorithm", ["k-means", "k-medoids"])
def test_previous_and_assign_go_by_names(cli, algorithm):
    options = {"k": 3, "costs": "transitions", "meta_algorithm": algorithm}
    model = timeclust.metacluster(careers(), **options)
    assert np.array_equal(assign_sequences(model, careers()).labels, model.labels)
    # The last kind now comes first and is the largest, and there is a new period with a new state.
    kinds = np.array([2] * 15 + [1] * 4 + [0] * 2)
    later = careers(66, seed=1).iloc[3 * np.arange(len(kinds)) + kinds].assign(May="retired")
    placed = assign_sequences(model, later.drop(columns="Sep"))
    assert np.array_equal(placed.labels, model.labels[kinds])
    assert f"{21 / len(placed.clusters.states):.1%} of their cells" in placed.clusters.notices[-1]
    carried = timeclust.metacluster(later.drop(columns="May"), previous=model, **options)
    assert (carried.labels.tolist(), carried.notices) == (model.labels[kinds].tolist(), [])
    timeclust.save(model, "m.npz")
    careers().rename(columns=str.upper).to_csv("other.csv", index=False)
    assert "none of the model's periods" in cli("assign", "m.npz", "other.csv", code=1).stderr


def lasting(columns, states):
    """A frame of careers with one change each."""
    rng = np.random.default_rng(0)
    first, then = rng.choice(states, (2, 60, 1))
    changed = np.arange(len(columns)) >= rng.integers(1, len(columns), (60, 1))
    return pd.DataFrame(np.where(changed, then, first), columns=columns).rename_axis("id")


def drawn(columns, values):
    return pd.DataFrame(np.random.default_rng(1).choice(values, (60, len(columns))), columns=columns)


MONTHS = [f"{month}.93" for month in PERIODS]
AGES = [f"a{age}" for age in range(15, 31)]
WORDS = ["school", "work", "NA"]


@pytest.mark.parametrize(
    ("periods", "states", "before", "values"),
    [
        (MONTHS, WORDS, [*"abcdefghi", "gcse5eq"], ["yes", "no", "NA"]),
        (AGES, range(8), ["sex", "p02r01", "p02r04"], ["man", "woman"]),
        (["baseline", *AGES, "exit"], range(8), ["born"], range(1940, 1960)),
        (["first", "then", "later", "last"], WORDS, ["sex"], ["f", "m"]),
    ],
)
def test_covariates_are_left_out(periods, states, before, values):
    alone = lasting(periods, states)
    frame = pd.concat([drawn(before, values), alone], axis=1).assign(weight=np.arange(60) / 7).rename_axis("id")
    result = timeclust.metacluster(frame, k=2)
    assert (result.clusters.windows, result.digest) == (periods, timeclust.metacluster(alone, k=2).digest)
    assert f'"{before[0]}"' in result.clusters.notices[-1]


@pytest.mark.parametrize(("before", "values"), [(["sex"], [1, 2]), ([f"q{n}" for n in range(9)], ["yes", "no"])])
def test_a_column_in_doubt_is_named_and_periods_settles_it(cli, before, values):
    pd.concat([drawn(before, values), lasting(AGES, range(8))], axis=1).to_csv("s.csv", index_label="id")
    said = cli("metacluster", "s.csv", "-o", "m.npz", code=1).stderr
    assert f"{before[0]!r} could be a period or a covariate" in said
    cli("metacluster", "s.csv", "--periods", "a15..a30", "-k", 2, "-o", "m.npz")
    assert timeclust.assign("m.npz", "s.csv").clusters.windows == AGES
    assert "FIRST..LAST" in cli("metacluster", "s.csv", "--periods", "a30..a15", "-o", "m.npz", code=2).stderr


def test_a_long_questionnaire_is_not_taken_for_the_periods():
    frame = pd.concat([drawn([f"q{n}" for n in range(40)], ["yes", "no"]), lasting(AGES, range(8))], axis=1)
    with pytest.raises(timeclust.DataError, match="'a15' could be a period"):
        timeclust.metacluster(frame.rename_axis("id"))


def test_medoids_of_a_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MOST_PAIRED", 20)
    one, two = (timeclust.metacluster(careers(150), k=3, costs="similarity", jobs=jobs) for jobs in (1, 2))
    assert are_the_kinds(one.labels)
    assert one.digest == two.digest
    assert one.notices == ["There are so many distinct paths that medoids were sought in a sample of 20."]


def test_transition_costs():
    # After a come a, b, and two absences; after b come a twice and b once.
    rows = [["a", None, "b", "a"], ["a", "a", "b", "b"], ["b", "a", None, "a"]]
    costs = timeclust.metacluster(rows, k=1, costs="transitions", distance="edit").exemplars.costs
    swap = 2 - 1 / 4 - 2 / 3
    assert costs.substitution.tolist() == pytest.approx([0, 2, 2, 2, 0, swap, 2, swap, 0])


def test_a_file_of_costs_gives_the_distances(cli, grouped):
    Path("c.csv").write_text("state;work;0;at school;<b>state 1\n0;2\nat school;0,25;1\nwork\n<b>state 1;3;0,5;1,5\n")
    options = ["--distance", "edit", "--indel", "1.25", "-k", 3, "-o", "m.npz"]
    assert "See --indel" in cli("metacluster", "s.csv", "--costs", "c.csv", *options).stderr
    code = {name: place for place, name in enumerate(["work", "0", "at school", "<b>state 1", ""])}
    costs = [[0, 2, 0.25, 3, 3], [2, 0, 1, 0.5, 3], [0.25, 1, 0, 1.5, 3], [3, 0.5, 1.5, 0, 3], [3, 3, 3, 3, 0]]
    paths, found = grouped[PERIODS].drop(45).map(code.get).to_numpy(), table(cli, "distances")
    assert list(map(float, found[2][1:])) == [naive.optimal_matching(paths[1], path, costs, 1.25) for path in paths]
    cli("export", "costs", "m.npz", "-o", "again.csv")
    cli("metacluster", "s.csv", "--costs", "again.csv", *options)
    assert table(cli, "distances") == found
    assert "similarity" in cli("metacluster", "s.csv", "--costs", "simlarity", code=2).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("s,x,y\nx,0,1\ny,2,0", "differs from the cost back"),
        ("s,x,y\nx,1,1\ny,1,0", "must be 0"),
        ("s,x,y\nx,0,\ny,,0", "is missing"),
        ("s,x,y\nx,0,-1\ny,-1,0", "got '-1'"),
        ("s;x;y\nx;0;1,234\ny;;0", "got '1,234'"),
        ("s,x,y\nx,0,1\nz,1,0", "'y' is not"),
        ("s,x,z\nx,0,1\nz,1,0", "no costs for 'y'"),
    ],
)
def test_bad_costs(tmp_path, text, words):
    (tmp_path / "c.csv").write_text(text)
    with pytest.raises(timeclust.DataError, match=words):
        timeclust.metacluster([["x", "y"]], costs=tmp_path / "c.csv")


def three_interests():
    """Two of them share one of their two pages."""
    pages = [["/a", "/both"], ["/b", "/both"], ["/c", "/d"]]
    return [line(user, page, day * DAY) for user in range(60) for day in range(4) for page in pages[user % 3]]


def test_a_logs_states_cost_by_their_pages_unless_the_distance_is_the_papers():
    clusters = timeclust.cluster(summary_of(three_interests()), k=1, window_k=3, window_algorithm="pages")
    model = timeclust.metacluster(clusters, k=2)
    costs = model.exemplars.costs.among(np.arange(1, 4))
    assert sorted(costs[np.triu_indices(3, 1)]) == pytest.approx([0.5**0.5, 1, 1], abs=1 / 512)
    assert sorted(np.bincount(model.labels)) == [0, 20, 40]
    assert np.array_equal(assign(model, clusters).labels, model.labels)
    assert timeclust.metacluster(clusters, distance="edit").exemplars.costs.are_unit


def test_run_takes_costs_from_its_settings_and_sees_them_change(cli):
    write_log("a.log", three_interests())
    Path("out").mkdir()
    Path("out/timeclust.toml").write_text('costs = "c.csv"\nindel = 2\nwindow-k = 3\nwindow-algorithm = "pages"\n')
    Path("out/c.csv").write_text("state,A,2\nA,0,0.5\n2,0.5,0\n")
    assert "c.csv has no costs for" in cli("run", "a.log", "-o", "out").stderr
    assert json.loads(Path("out/report.json").read_text())["options"]["metacluster"]["costs"] == "c.csv"
    assert "nothing new" in cli("run", "a.log", "-o", "out").stderr
    Path("out/c.csv").write_text("state,A,2\nA,0,0.75\n2,0.75,0\n")
    assert "--costs changed" in cli("run", "a.log", "-o", "out").stderr
    Path("s.toml").write_text('costs = "transitions"\nmeta-algorithm = "k-medoids"\n')
    cli("metacluster", "out/clusters.npz", "--config", "s.toml", "-o", "m.npz")
    assert timeclust.load("m.npz").options["costs"] == "transitions"
