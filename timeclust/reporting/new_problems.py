"""The problems that are new in a digest's period, and which of them are worth a mail.

A problem is news once: in the first period in which it reaches enough people. The digest keeps no record of its mails,
so it goes over the earlier periods again.
"""

import msgspec
import numpy as np

from timeclust.changes.findings import Digest, NewProblem, Problem
from timeclust.changes.hours import LogHours, period_before
from timeclust.changes.options import day_number
from timeclust.changes.wording import with_title
from timeclust.reporting import questions, sentences
from timeclust.reporting.titles import Titles
from timeclust.runtime.messages import counted
from timeclust.store.record import Int64, distinct_rows, run_starts
from timeclust.store.summary import Summary
from timeclust.summary.shown_names import HIDDEN_PAGE

# Fewer people than this may only have mistyped a URL.
FEWEST_USERS = 3
# A large site has new dead links every week, so a 4xx must also reach this share of one period's users.
LEAST_SHARE = 0.005


def new_problems(summary: Summary, found: Digest, length: str, titles: Titles) -> list[NewProblem] | None:
    """Those worth a mail first, and then by their users. None if no errors were stored before the period.

    `length` is the option --period.
    """
    if summary.evidence_since is None:
        return None
    if not len(summary.users):
        # A site that has only ever failed has no period, and all its problems are new.
        every = questions.dated_problems(summary)
        told = [_told(each, each.users >= FEWEST_USERS and not _are_slips(each), titles) for each in every]
        return _in_order(told) or None
    if not (found.period and found.figures):
        return None
    hours = LogHours(summary)
    first, last = map(day_number, found.period)
    stored_from = day_number(summary.evidence_since) if summary.evidence_since else hours.whole_days().start
    if stored_from >= first:
        return None
    stops = _period_stops(range(first, last + 1), length, int(hours.day[0]))
    first_met, first_enough = _first_periods(summary, hours, stops)
    now = len(stops) - 1
    problems = []
    for problem, met, enough in zip(questions.dated_problems(summary), first_met, first_enough, strict=True):
        is_news = enough == now and not _are_slips(problem)
        if is_news or met == now:
            problems.append(_told(problem, is_news, titles))
    return _in_order(problems)


def _period_stops(period: range, length: str, first_day: int) -> Int64:
    """The day after each period, from the one that has the log's first day to this one."""
    stops = [period.stop]
    while period.start > first_day:
        period = period_before(period, length)
        stops.append(period.stop)
    return np.array(stops[::-1])


def _first_periods(summary: Summary, hours: LogHours, stops: Int64) -> tuple[list[int], list[int]]:
    """For each problem, the period in which it was first met, and the one in which it first reached enough people.

    A period is its place among the `stops`, and any later time is `len(stops)`.
    """
    period_of_hour = np.searchsorted(stops, hours.day, side="right")
    of_visit = period_of_hour[hours.hour_of_visit]
    n_users = np.bincount(of_visit[run_starts(summary.visits.user, of_visit)], minlength=len(stops) + 1)

    rows = summary.problems.rows
    meetings = summary.problems.meetings
    of_meeting = period_of_hour[np.clip(meetings.hour - hours.first, 0, len(hours) - 1)]
    problem, period, n_met = distinct_rows(meetings.problem, of_meeting)
    is_first = run_starts(problem)
    n_so_far = np.cumsum(n_met) - (np.cumsum(n_met) - n_met)[is_first][problem]
    is_wide = (rows.status[problem] >= 500) | (n_met >= LEAST_SHARE * n_users[period])
    is_enough = is_wide & (n_so_far >= FEWEST_USERS)
    first_enough = np.full(len(rows), len(stops))
    np.minimum.at(first_enough, problem[is_enough], period[is_enough])
    return period[is_first].tolist(), first_enough.tolist()


def _are_slips(problem: Problem) -> bool:
    """One placeholder stands for many URLs. With no link to them, their 4xx are different people's slips."""
    return HIDDEN_PAGE in problem.page and problem.status < 500 and problem.kind != "form" and not problem.linked_from


def _in_order(problems: list[NewProblem]) -> list[NewProblem]:
    return sorted(problems, key=lambda problem: (not problem.is_news, problem.is_news and problem.status < 500))


def _told(problem: Problem, is_news: bool, titles: Titles) -> NewProblem:
    text = f"For {counted(problem.users, 'user')}, {sentences.problem_in_words(problem, titles)}."
    if problem.linked_from and problem.linked_from != problem.page:
        text += f" It is linked from {with_title(problem.linked_from, titles)}."
    return NewProblem(**msgspec.structs.asdict(problem), text=text, is_news=is_news)
