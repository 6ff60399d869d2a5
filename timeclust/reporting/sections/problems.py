"""The section on what is broken: the errors that people met."""

import itertools

from timeclust.changes.findings import Problem
from timeclust.reporting import questions, sentences
from timeclust.reporting.findings import MOST_DRAWN, Findings, Found, ProblemFindings
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, wrap
from timeclust.runtime.messages import counted


def find(inputs: Inputs) -> Found:
    summary = inputs.summary
    if not summary or summary.evidence_since is None:
        return {}
    stored = summary.problems
    found = ProblemFindings(
        users=stored.n_users,
        requests=int(stored.rows.requests.sum()),
        errors=stored.n_errors,
        count=len(stored.rows),
        rows=list(itertools.islice(questions.dated_problems(summary), MOST_DRAWN)),
        since=summary.evidence_since or None,
    )
    return {"problems": found}


def is_shown(findings: Findings) -> bool:
    """With no problem to list, the opening says so."""
    return bool(findings.problems and findings.problems.rows)


def text(findings: Findings, most: int = MOST_DRAWN) -> Lines:
    assert findings.problems
    yield from heading("What is broken")
    rows = findings.problems.rows[:most]
    width = len(counted(rows[0].users, "user"))
    for problem in rows:
        words = f"{sentences.problem(findings, problem)}{origin(findings, problem)}, {when(problem)}"
        yield from wrap(words, width + 2, counted(problem.users, "user").rjust(width))
    yield from wrap(sentences.cut(most, findings.problems.count, "`timeclust export problems`"))


def origin(findings: Findings, problem: Problem) -> str:
    """What led people to a problem, as the end of a sentence."""
    if not problem.linked_from or problem.linked_from == problem.page:
        return ""
    where = sentences.page(findings, problem.linked_from)
    return f", linked from {where}" if problem.kind == "page" else f", on {where}"


def when(problem: Problem) -> str:
    """The first and last day on which someone met a problem."""
    first, last = problem.days
    return f"on {first}" if first == last else f"from {first} to {last}"
