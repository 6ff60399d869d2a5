"""Metaclusters' stability and verdict, and their representatives."""

import random

import numpy as np
import pytest
from helpers import DAY, as_bytes, line, summary_of

import timeclust
from timeclust.store.clusters import FEWEST_MEMBERS


def drawn(n_rows=400, n_periods=12, chances=(0.25,) * 4, fidelity=0.0, absent=0.0, drift=0.0):
    """Random states. With the chance `fidelity` a cell has its row's own state, of three; with `drift`, the first."""
    rng, shape = np.random.default_rng(1), (n_rows, n_periods)
    table = rng.choice(len(chances), shape, p=chances)
    table = np.where(rng.random(shape) < fidelity, np.arange(n_rows)[:, None] % 3, table)
    table = np.where(rng.random(shape) < np.linspace(0, drift, n_periods), 0, table)
    return np.ma.array(table, mask=rng.random(shape) < absent)


def opening(report):
    return " ".join(str(report).partition("\n---")[0].split())


@pytest.mark.parametrize("options", [{}, {"meta_algorithm": "k-means", "k": 3}, {"distance": "edit"}], ids=str)
@pytest.mark.parametrize(
    "shape",
    [
        {},
        {"n_rows": 40},
        {"n_periods": 3, "chances": (0.5, 0.5)},
        {"chances": (0.8, 0.15, 0.05)},
        {"absent": 0.6},
        {"drift": 0.9},
    ],
    ids=str,
)
def test_random_rows_give_no_named_group(shape, options):
    result = timeclust.metacluster(drawn(**shape), **options)
    report = timeclust.report(result)
    assert (result.trust.verdict, result.recurring) == ("none", set())
    assert "No real structure" in opening(report)
    assert "Who:" not in opening(report)
    assert 'id="metacluster-' not in report.html()


@pytest.mark.parametrize("algorithm", ["k-medoids", "k-means"])
@pytest.mark.parametrize(
    "shape", [{"fidelity": 0.8}, {"fidelity": 0.5}, {"fidelity": 0.8, "n_rows": 45}, {"fidelity": 0.8, "absent": 0.6}]
)
def test_planted_groups_are_named(shape, algorithm):
    result = timeclust.metacluster(drawn(**shape), k=3, meta_algorithm=algorithm)
    report = timeclust.report(result)
    assert result.trust.verdict in ("moderate", "strong")
    assert all(f'"{group["name"]}"' in opening(report) for group in report.json()["metaclusters"])


def test_real_groups_recur_and_the_spare_ones_beside_them_do_not():
    result = timeclust.metacluster(drawn(fidelity=0.7), k=5)
    assert np.bincount(result.labels)[1:].min() >= FEWEST_MEMBERS
    assert result.recurring == {1, 2, 3}
    assert "The reliable groups are" in opening(timeclust.report(result))


def test_groups_that_differ_in_attendance_are_real_where_absences_count():
    table = drawn(chances=(1,))
    table.mask = np.random.default_rng(0).random(table.shape) < np.resize([0.1, 0.7], len(table))[:, None]
    assert timeclust.metacluster(table, k=2, distance="edit", meta_algorithm="k-means").recurring == {1, 2}


def test_new_rows_take_their_models_trust_and_threads_change_nothing():
    model = timeclust.metacluster(drawn(fidelity=0.6), jobs=1)
    assert as_bytes(timeclust.metacluster(drawn(fidelity=0.6), jobs=3)) == as_bytes(model)
    assert timeclust.assign(model, drawn(60, fidelity=0.6)).trust == model.trust


@pytest.mark.parametrize("options", [{}, {"distance": "filled"}, {"meta_algorithm": "k-medoids"}], ids=str)
@pytest.mark.parametrize("strays", [0, 0.3])
@pytest.mark.slow
def test_a_representative_came_about_as_often_as_most_members(strays, options):
    rng, lines = random.Random(1), []
    for user in range(240):
        for day in rng.sample(range(28), 28 if user < 3 else rng.choice([2, 3, 3, 4, 9])):
            section = rng.randrange(3) if rng.random() < strays and user >= 3 else user % 3
            lines += [line(user, f"/{section}/p{page}", day * DAY + page) for page in rng.sample(range(6), 3)]
    result = timeclust.metacluster(timeclust.cluster(summary_of(lines), window_k=3), k=3, **options)
    n_days = np.bincount(result.clusters.states.user)
    assert len(result.representatives) == 3
    assert all(2 <= n_days[user] <= 4 for user in result.representatives.values())
