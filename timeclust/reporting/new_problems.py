"""The problems that people first met in a digest's period, and which of them are worth a mail."""

import msgspec
import numpy as np

from timeclust.changes.findings import Digest, NewProblem
from timeclust.changes.hours import LogHours
from timeclust.changes.options import day_number
from timeclust.changes.wording import with_title
from timeclust.reporting import questions, sentences
from timeclust.reporting.findings import Problem
from timeclust.reporting.titles import Titles
from timeclust.runtime.messages import counted
from timeclust.store.summary import Summary
from timeclust.summary.shown_names import HIDDEN_PAGE

# Fewer people than this may only have mistyped a URL.
FEWEST_USERS = 3
# A large site has new dead links every week, so a 4xx must also reach this share of the period's users.
LEAST_SHARE = 0.005


def new_problems(summary: Summary, found: Digest, titles: Titles) -> list[NewProblem] | None:
    """Those worth a mail first, and then by their users. None if no errors were stored before the period."""
    if not (found.period and found.figures) or summary.evidence_since is None:
        return None
    hours = LogHours(summary)
    first, last = map(day_number, found.period)
    stored_from = day_number(summary.evidence_since) if summary.evidence_since else hours.whole_days().start
    if stored_from >= first:
        return None
    days = hours.day[np.clip(hours.place(summary.problems.rows.first), 0, len(hours) - 1)].tolist()
    rows = zip(questions.problem_rows(summary), days, strict=True)
    problems = [_told(Problem(*row), found.figures.users.count, titles) for row, day in rows if first <= day <= last]
    return sorted(problems, key=lambda problem: (not problem.is_news, problem.is_news and problem.status < 500))


def _is_news(problem: Problem, n_users: int) -> bool:
    if problem.users < FEWEST_USERS:
        return False
    # One placeholder stands for many URLs. With no link to them, they are different people's slips.
    are_slips = HIDDEN_PAGE in problem.page and problem.kind != "form" and not problem.linked_from
    return problem.status >= 500 or (problem.users >= LEAST_SHARE * n_users and not are_slips)


def _told(problem: Problem, n_users: int, titles: Titles) -> NewProblem:
    text = f"For {counted(problem.users, 'user')}, {sentences.problem_in_words(problem, titles)}."
    if problem.linked_from and problem.linked_from != problem.page:
        text += f" It is linked from {with_title(problem.linked_from, titles)}."
    return NewProblem(**msgspec.structs.asdict(problem), text=text, is_news=_is_news(problem, n_users))
