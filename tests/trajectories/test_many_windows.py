"""Long trajectories: the choice of a kernel, the samples that their cost allows, and the limit."""

import json
from pathlib import Path

import Levenshtein
import naive
import numpy as np
import pytest
from helpers import DAY, line, write_log

from timeclust.clustering.sampling import FitSettings
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.store.clusters import Costs, Sequences, States
from timeclust.store.record import Strings
from timeclust.trajectories import distance
from timeclust.trajectories.metacluster import assign, metacluster
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.trajectories.runs import runs_of
from timeclust.trajectories.sampling import FEWEST_LANDMARKS, MOST_LANDMARKS, Sampling

YEAR = 8760


def sequences_of(table):
    users, windows = (list(map(str, range(size))) for size in table.shape)
    names = {state: f"s{state}" for state in range(1, table.max() + 1)}
    return Sequences("", [], Strings.of(users), windows, names, States.of(table))


def journeys(n_users, n_windows, n_visits, seed=0, astray=0.0):
    """Users in turn stay in state 1, move from 1 to 2 halfway, and stay in 3. Each comes at regular intervals."""
    rng, table = np.random.default_rng(seed), np.zeros((n_users, n_windows), np.uint8)
    user, gap = np.arange(n_users)[:, None], n_windows // n_visits
    window = gap * np.arange(n_visits) + rng.integers(0, gap, (n_users, n_visits))
    state = np.array([[1, 1], [1, 2], [3, 3]])[user % 3, 2 * window // n_windows]
    table[user, window] = np.where(rng.random(state.shape) < astray, rng.integers(1, 4, state.shape), state)
    return table


@pytest.mark.slow
@pytest.mark.parametrize("jobs", [1, 2])
def test_rare_and_busy_users_together_are_compared_exactly(jobs):
    # The rarest users are too many for one tile.
    table = np.concatenate([journeys(n, 300, n_visits, astray=0.5) for n, n_visits in ((1100, 1), (12, 4), (12, 150))])
    runs = runs_of(States.of(table), np.arange(len(table)), 300, "edit")
    costs = 1.3 * np.abs(np.arange(4) - np.c_[:4]) / 3
    some = np.r_[0:1100:100, 1100:1124]
    paths = table[some].tolist()
    edits = np.array([[Levenshtein.distance(row, column) for column in paths] for row in paths])
    assert np.array_equal(distance.Distance("edit").edits(runs, runs, jobs)[np.ix_(some, some)], edits)
    visits = np.count_nonzero(table[some], axis=1)
    relative = distance.Distance("relative").between(runs, runs.take(some), jobs)
    assert relative[some] == pytest.approx(edits / (visits + visits[:, None]))
    weighted = distance.Distance("edit", Costs(np.arange(4), costs.ravel(), 0.8))
    matrix = weighted.edits(runs, runs, jobs)
    assert np.array_equal(weighted.edits(runs.take([5, 0]), runs, jobs), matrix[[5, 0]])
    rare, busy = runs.n_runs.argmin(), runs.n_runs.argmax()
    assert matrix[rare, busy] == pytest.approx(naive.optimal_matching(table[rare], table[busy], costs, 0.8))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["k-means", "k-medoids"])
def test_a_year_of_hours_is_grouped_and_placed(algorithm):
    options = MetaclusterOptions(k=3, costs="similarity", meta_algorithm=algorithm)
    old, new = (sequences_of(journeys(300, YEAR, 20, seed, astray=0.05)) for seed in (0, 1))
    model = metacluster(old, options, most_exact=100)
    assert adjusted_rand_index(model.labels, np.arange(300) % 3) == 1
    assert assign(model, new).labels.tolist() == model.labels.tolist()
    assert metacluster(old, options, jobs=2, most_exact=100).digest == model.digest


def test_samples_shrink_as_distances_grow_dearer():
    def sampling(n_windows, n_visits):
        paths = sequences_of(journeys(1000, n_windows, n_visits, astray=0.5))
        return Sampling(paths, np.arange(1000), distance.Distance("nearest", Costs.unit(0.9)), FitSettings())

    short, rare, busy = sampling(52, 26), sampling(YEAR, 5), sampling(YEAR, 300)
    assert [sampled.exact for sampled in (short, rare, busy)] == [True, True, False]
    assert [sampled.n_landmarks for sampled in (short, rare, busy)] == [
        MOST_LANDMARKS,
        MOST_LANDMARKS,
        FEWEST_LANDMARKS,
    ]
    assert busy.n_paired < 400 < 1000 < rare.n_paired


@pytest.mark.slow
def test_past_the_limit_it_is_refused_and_run_carries_on(cli, monkeypatch):
    visits = [(user, day) for user in range(40) for day in range(6)]
    write_log("a.log", [line(user, f"/{'ab'[user >> day & 1]}/{n}", day * DAY) for user, day in visits for n in (0, 1)])
    cli("run", "a.log", "-o", "whole")
    monkeypatch.setattr(distance, "MOST_WORK", 1)
    for command in (
        ["metacluster", "whole/clusters.npz", "-o", "m.npz"],
        ["assign", "whole/metaclusters.npz", "whole/events.npz", "-o", "m.npz"],
        ["export", "distances", "whole/metaclusters.npz"],
    ):
        refusal = cli(*command, code=1)
        assert ("paths over 6 windows would take" in refusal.stderr, refusal.stdout) == (True, "")
    assert "skipped metacluster: comparing" in cli("run", "a.log", "-o", "part").stderr
    whole, part = (json.loads(Path(folder, "report.json").read_text()) for folder in ("whole", "part"))
    assert (bool(whole["metaclusters"]), part.get("metaclusters"), part["clusters"]) == (True, None, whole["clusters"])
