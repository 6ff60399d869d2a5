"""synth, sweep and the experiments' Makefile."""

import inspect
import itertools
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from conftest import ROOT
from helpers import audiences, table, write_log

import timeclust
from timeclust.charts.data import andrews_curves
from timeclust.cli.main import cli as main
from timeclust.clustering.options import ClusterOptions
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.summary.options import SummaryOptions


def test_sweep_scores_every_point_alike_on_any_number_of_threads(cli, sample):
    grid = (
        "sweep",
        sample / "events.npz",
        "--algorithm",
        "binding,balanced",
        "-k",
        "2,3",
        "--alpha",
        "0.3,0.7",
        "--frame",
        "1d,parts:1",
    )
    text = cli(*grid, "-j", 1).stdout
    rows = table(text)
    assert (len(rows), list(rows[0])[:5]) == (16, ["algorithm", "k", "alpha", "frame", "improvement"])
    points = {(row["algorithm"], row["k"], row["alpha"], row["frame"]) for row in rows}
    assert points == set(itertools.product(("binding", "balanced"), "23", ("0.3", "0.7"), ("1d", "parts:1")))
    one_frame = [row for row in rows if (row["algorithm"], row["frame"]) == ("binding", "parts:1")]
    assert [float(row["improvement"]) for row in one_frame] == [0] * 4
    assert all(
        float(two["r2_pages"]) < float(three["r2_pages"])
        for two, three in zip(one_frame[::2], one_frame[1::2], strict=True)
    )
    assert cli(*grid, "-j", 2).stdout == text


def test_synth_is_seeded_and_its_labels_score_a_sweep(cli):
    for name in ("a.log", "b.log"):
        cli("synth", "log", "--users", 100, "--drift", 0, "-o", name)
    assert (
        Path("a.log").read_bytes()
        == Path("b.log").read_bytes()
        != cli("synth", "log", "--users", 100, "--seed", 1).stdout_bytes
    )
    (row,) = table(cli("sweep", "--labels", "a.labels.tsv", stdin=cli("parse", "a.log").stdout_bytes).stdout)
    assert (row["k"], row["ari"], row["truth_objective"]) == ("4", "1", row["final_objective"])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("paper -k 3", "an even -k"),
        ("paper -n 3", "--users must be a whole number of at least 4"),
        ("paper --sigma nan", "--sigma must be from 0"),
        ("log --drift 0.6", "--drift must be from 0 to 0.5"),
        ("log --sparse --habits 5", "--habits must be from 0 to 4"),
        ("log --once 0.5", "--once needs --sparse"),
    ],
)
def test_synth_refuses_what_it_cannot_plant(cli, arguments, cause):
    assert cause in cli("synth", *arguments.split(), "-o", "out", code=2).stderr


def test_labels_have_one_separator_and_may_be_quoted(cli):
    cli("synth", "paper", "-n", 20, "-p", 5, "-o", "m.npz")
    labels = {row["user"]: row["cluster"] for row in table(Path("m.labels.tsv").read_text())}
    expected = timeclust.sweep("m.npz", labels=labels, algorithm="pages")
    for form in ('"{}", "kind, {}"', "{};{};more", "{}   {}"):
        Path("labels").write_text("\n".join(["# A comment.", *itertools.starmap(form.format, labels.items())]))
        assert timeclust.sweep("m.npz", labels="labels", algorithm="pages") == expected
    Path("labels").write_text("user01,1\nuser02;2\n")
    with pytest.raises(timeclust.DataError, match="labels:2: expected a user and a label"):
        timeclust.sweep("m.npz", labels="labels")


def test_andrews_curves_follow_the_formula():
    t, (curve,) = andrews_curves(np.array([[1.0, 2, 3, 4, 5]]), 9)
    assert curve == pytest.approx(
        1 / np.sqrt(2) + 2 * np.sin(t) + 3 * np.cos(t) + 4 * np.sin(2 * t) + 5 * np.cos(2 * t)
    )


def test_each_seed_scores_as_it_does_alone_and_agrees_as_its_clusters_do(cli, sample):
    grid = ("sweep", sample / "summary.npz", "--algorithm", "pages", "-k", "7,9", "--init", "random", "--restarts", 1)
    rows, alone = table(cli(*grid, "--seed", "3,1,2,1").stdout), table(cli(*grid, "--seed", 1).stdout)
    assert [(row["k"], row["seed"]) for row in rows] == list(itertools.product("79", "312"))
    assert list(rows[0]) == [*alone[0], "seed", "seed_agreement", "auto"]
    assert [{name: row[name] for name in alone[0]} for row in rows[1::3]] == alone
    options = {"algorithm": "pages", "k": 9, "init": "random", "restarts": 1}
    summary = timeclust.summarize(sample / "events.npz", window="none")
    first, *others = (timeclust.cluster(summary, seed=seed, **options).labels for seed in (3, 1, 2))
    agreement = np.mean([adjusted_rand_index(first, other) for other in others])
    assert float(rows[3]["seed_agreement"]) == pytest.approx(agreement, 1e-5)
    assert agreement < 0.99


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--seed", "0,x"), "not a valid integer"),
        (("--seed", "0,-1"), "at least 0"),
        (("--plot", "a.jpg"), ".png, .svg or .pdf"),
        (("--table", "a.png"), ".txt or .md"),
        (("--table", "-"), "a file of their own"),
    ],
)
def test_sweep_refuses_before_it_reads(cli, options, cause):
    assert cause in cli("sweep", "missing.npz", *options, code=2).stderr


def test_inputs_with_one_stem_stay_apart(cli):
    for folder in "ab":
        Path(folder).mkdir()
        cli("synth", "paper", "-n", 20, "-p", 5, "-o", f"{folder}/model.npz")
    rows = table(cli("sweep", "a/model.npz", "b/model.npz", "--algorithm", "pages", "-k", 2).stdout)
    assert [(row["data"], row["sigma"]) for row in rows] == [("a/model.npz", "1"), ("b/model.npz", "1")]


def test_python_sweeps_as_the_command_does(cli):
    parameters = inspect.signature(timeclust.sweep).parameters
    flags = {each.name for each in main.commands["sweep"].params if each.expose_value}
    assert parameters.keys() - {"inputs"} == flags - {"files", "output", "plot", "table"}
    assert (parameters["algorithm"].default, parameters["frame"].default) == (
        ClusterOptions.algorithm,
        SummaryOptions.frame,
    )
    cli("synth", "paper", "-n", 40, "-p", 5, "-o", "m.npz")
    cli("sweep", "m.npz", "--labels", "m.labels.tsv", "--algorithm", "pages,binding", "--seed", "0,1", "-o", "s.jsonl")
    grid = {"algorithm": ["pages", "binding"], "seed": np.arange(2)}
    rows = timeclust.sweep("m.npz", labels="m.labels.tsv", **grid)
    assert rows == list(map(json.loads, Path("s.jsonl").read_text().splitlines()))
    labels = pd.read_csv("m.labels.tsv", sep="\t", index_col="user").cluster
    frame = pd.DataFrame(timeclust.sweep(timeclust.load("m.npz"), labels=labels, **grid))
    assert frame.equals(pd.DataFrame(rows).assign(data="input 1"))
    for wrong in ({"k": []}, {"k": [2, "3"]}, {"seed": None}, {"algorithm": "x"}, {"frame": [1]}, {"labels": [1, 2]}):
        with pytest.raises(timeclust.OptionError, match=f"^{next(iter(wrong))} "):
            timeclust.sweep("m.npz", **wrong)


# Hands its arguments to the test's process, which has the imports that would take most of each command's time.
RELAY = """#!/bin/sh
set -e
call=calls/$$; mkdir $call; mkfifo $call/done
printf '%s\\0' "$@" > $call/arguments
if [ -p /dev/stdin ]; then cat; fi > $call/in
echo $call > calls/queue
read code < $call/done
cat $call/out; cat $call/error >&2; rm -r $call
exit $code
"""


@pytest.fixture
def make(program, tmp_path, monkeypatch):
    """Runs the Makefile, and gives the timeclust commands that it ran."""
    monkeypatch.chdir(tmp_path)
    Path("relay").write_text(RELAY)
    Path("calls").mkdir()
    os.mkfifo("calls/queue")

    def run(*arguments):
        command = [program("make"), "-s", "-j", "2", "-f", ROOT / "docs/experiments.mk", "TIMECLUST=sh relay"]
        ran, script = [], '"$@"; code=$?; echo > calls/queue; exit $code'
        with (
            open(os.open("calls/queue", os.O_RDWR)) as queue,
            subprocess.Popen(["sh", "-c", script, "sh", *command, *arguments], stdin=subprocess.DEVNULL) as process,
        ):
            for call in map(Path, iter(lambda: queue.readline().strip(), "")):
                ran.append((call / "arguments").read_text().split("\0")[:-1])
                result = CliRunner().invoke(main, ran[-1], input=(call / "in").read_bytes())
                (call / "out").write_bytes(result.stdout_bytes)
                (call / "error").write_bytes(result.stderr_bytes)
                (call / "done").write_text(f"{result.exit_code}\n")
        assert process.returncode == 0
        return ran

    return run


@pytest.mark.end_to_end
def test_make_experiments(make):
    small = [f"LOGS={ROOT}/sample_logs/access.log*", "SEEDS=0,1", "ALPHAS=0.5", "SHAPE=--top-users 100"]
    small += ["MODEL=-n 160 -p 20", "SIGMAS=experiments/sigma-1.npz"]  # One rule makes all five.
    make(*small)
    out = Path("experiments")
    assert len(list(out.glob("*.png"))) == 11
    assert len(table((out / "table-4.tsv").read_text())) == 30
    assert np.median([float(row["ari"]) for row in table((out / "figures-3b-4b.tsv").read_text())]) >= 0.95
    windows = {row["window"] for row in table((out / "table-1.tsv").read_text())}
    assert sorted(windows) == [f"2025-03-{day:02}" for day in range(1, 26, 6)]
    assert " ".join((out / "one-user.txt").read_text().split("Path:")[1].split()).count(", then ") >= 2
    assert make(*small) == []
    deleted = {out / name: (out / name).read_bytes() for name in ("figure-9.png", "table-4.png")}
    for path in deleted:
        path.unlink()
    assert [command[0] for command in make(*small)] == ["plot"] * 2
    assert {path: path.read_bytes() for path in deleted} == deleted


@pytest.mark.slow
@pytest.mark.parametrize(("days", "length"), [(3, "9h"), (5, "1d"), (14, "2d")])
def test_a_short_log_has_five_shorter_windows(make, days, length):
    write_log("a.log", audiences(0, days, "garden", "forum", "shop", "jobs"))
    make("LOGS=a.log", "experiments/windows.npz")
    summary = timeclust.load("experiments/windows.npz")
    assert (len(summary.windows), summary.window_length) == (5, length)
