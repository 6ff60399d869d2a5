"""synth, sweep and the experiments' Makefile."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from helpers import table

from timeclust.report.charts import andrews_curves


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
    assert all(
        float(row["improvement"]) == 0 for row in rows if (row["algorithm"], row["frame"]) == ("binding", "parts:1")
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


def test_andrews_curves_follow_the_formula():
    t, (curve,) = andrews_curves(np.array([[1.0, 2, 3, 4, 5]]), 9)
    assert curve == pytest.approx(
        1 / np.sqrt(2) + 2 * np.sin(t) + 3 * np.cos(t) + 4 * np.sin(2 * t) + 5 * np.cos(2 * t)
    )


def test_make_experiments(program, tmp_path):
    command = [program("make"), "-f", ROOT / "docs/experiments.mk", "-j", "2", f"LOGS={ROOT}/sample_logs/access.log*"]
    command.append("SIGMAS=experiments/sigma-1.npz")  # One rule makes all five.
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert len(list(tmp_path.glob("experiments/*.png"))) == 8
    assert len(table((tmp_path / "experiments/table-4.tsv").read_text())) == 45
    assert (
        np.median([float(row["ari"]) for row in table((tmp_path / "experiments/figures-3b-4b.tsv").read_text())])
        >= 0.95
    )
    assert "timeclust" not in subprocess.run(
        command, cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout.replace(str(ROOT), "")
