"""What the charts show, whichever painter draws them."""

from datetime import date, timedelta

import pytest
from helpers import DAY, audiences, events_of, line

import timeclust
from timeclust.charts import data, svg
from timeclust.charts.colours import COLOURS, ink_on
from timeclust.charts.time_axis import MOST_COLUMNS, TimeAxis
from timeclust.reporting.findings import GoalFindings
from timeclust.reporting.trials import Trials
from timeclust.runtime.rates import multiple


def findings_of(days, window="1d"):
    """Ten users come on each of these days. Day 0 is a Monday."""
    lines = [line(user, "/a", day * DAY + user) for day in days for user in range(10)]
    return timeclust.report(timeclust.summarize(events_of(lines), window=window)).findings


def test_a_missing_day_keeps_its_column_in_bars_and_in_paths():
    axis = TimeAxis(findings_of([0, 1, 3, 4, 5, 6]))
    assert (axis.missing, axis.weekend) == ([2], [5, 6])
    assert axis.states([[1, 2, 3, 0, 5, 6]]).tolist() == [[1, 2, 0, 3, 0, 5, 6]]
    drawn = svg.stacked_bars(axis, [axis.heights([389, 63, 60, 365, 0, 1])])
    assert [bar.value for bar in drawn.bars] == ["389", "63", "", "60", "365", "0", "1"]
    assert (drawn.scale, [bar.height for bar in drawn.bars[-2:]]) == (["400", "200", "0"], [0, 1])


@pytest.mark.parametrize(("window", "weekend"), [("12h", [10, 11, 12, 13]), ("2d", []), ("1w", [])])
def test_only_columns_of_a_day_or_less_are_weekends(window, weekend):
    assert TimeAxis(findings_of(range(9), window)).weekend == weekend


def test_many_days_share_columns_that_say_what_they_hold():
    axis = TimeAxis(findings_of(range(-700, 300)))
    first = date(2025, 3, 3) - timedelta(days=700)
    assert (axis.width <= MOST_COLUMNS, axis.per_column, axis.weekend) == (True, 9, [])
    assert axis.labels()[0] == f"{first} to {first + timedelta(days=8)}"
    assert set(axis.heights([10] * 1000)) == {10}
    assert sum(tick.n_columns for tick in axis.ticks()) == axis.width


def test_a_scale_has_a_whole_half_and_wastes_little_room():
    for highest in [*range(2000), 0.3, 123_456]:
        top = svg.round_top(highest)
        assert (highest <= top <= 1.5 * highest + 2, top % 2) == (True, 0)


def test_figures_are_short_and_never_look_like_none():
    assert list(map(svg.compact, (0, 0.04, 9999, 12_345, 999_999))) == ["0", "0.04", "9,999", "12.3k", "1M"]
    assert list(map(multiple, (0, 0.01, 0.26))) == ["0", "<0.1", "0.3"]


def test_goal_rates_are_sorted_and_a_handful_cannot_win():
    findings = findings_of([0])
    counts = {"search": (10, 500), "email": (1, 2), "ads": (6, 20), "social": (0, 1), "direct": (0, 40)}
    by_source = {source: Trials.of_users(*pair).rate() for source, pair in counts.items()}
    goal = GoalFindings(users=17, rate=0.03, interval=[0.02, 0.05], visits=17, differences=[], by_source=by_source)
    findings.goals = {"buy": goal}
    (chart,) = data.goal_rates(findings, "buy")
    assert [found.out_of for _, found in chart.rows] == [20, 500, 40]
    assert [found.out_of for _, found in chart.too_few] == [2, 1]


def test_a_goals_rows_by_group_hold_everyone_though_some_groups_do_not_recur():
    summary = timeclust.summarize(events_of(audiences(0, 4, "garden", "forum", "shop")), goal="talk=/forum/*")
    findings = timeclust.report(timeclust.cluster(summary, k=3)).findings
    for cluster in findings.clusters:
        cluster.recurs = not cluster.goals["talk"].count
    rows = data.goal_rates(findings, "talk")[-1].rows
    assert (rows[0][0], rows[0][1].count) == ("groups too unsure to name", findings.goals["talk"].users)
    assert sum(found.out_of for _, found in rows) == findings.audience.users


def test_ink_is_the_one_that_stands_out():
    assert list(map(ink_on, ("#757575", "#777777", COLOURS[0], COLOURS[1]))) == ["#fff", "#000", "#fff", "#000"]
