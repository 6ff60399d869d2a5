"""A digest from stored results, and its text: a few plain lines, fit for a mail."""

import msgspec

from timeclust.changes.digest import digest
from timeclust.changes.findings import Change, Digest, NewProblem
from timeclust.changes.options import DigestOptions
from timeclust.reporting.inputs import Records
from timeclust.reporting.names import read_names
from timeclust.reporting.new_problems import new_problems
from timeclust.reporting.text import Lines, wrap
from timeclust.reporting.titles import group_names, titles_of
from timeclust.runtime.messages import counted
from timeclust.store.npz import Stored, load_as
from timeclust.store.summary import Summary

MOST_LINES = 8
MOST_PROBLEMS = 3


def digest_of(record: Stored, options: DigestOptions) -> Digest:
    """The digest of a summary, or of a later stage's result."""
    given = read_names(options.names)
    records = Records.of([record])
    summary = records.summary or load_as(Summary, record)
    titles = titles_of(summary, options.titles)
    found = digest(summary, records.clusters, options, group_names(records.clusters, given, titles), titles)
    found.new_problems = new_problems(summary, found, options.period, titles)
    return found


def render_digest(found: Digest, digest_format: str, *, quiet: bool) -> bytes:
    """The digest as text or JSON. With nothing to tell, the quiet text is empty, so that cron sends no mail."""
    if digest_format == "json":
        return msgspec.json.format(msgspec.json.encode(found)) + b"\n"
    if quiet and not (found.changes or any(problem.is_news for problem in found.new_problems or [])):
        return b""
    lines = [
        *_opening(found),
        *wrap(f"{found.note} {found.outcome}".rstrip()),
        *_listed(found.changes, "change"),
        *_earlier(found),
    ]
    return "".join(line + "\n" for line in lines).encode()


def _opening(found: Digest) -> Lines:
    """The plain figures and the new problems, each with a blank line after it."""
    if found.figures:
        yield from (*wrap(found.figures.in_words()), "")
    if found.figures or found.new_problems:
        yield from (*_problems(found.new_problems), "")


def _problems(problems: list[NewProblem] | None) -> Lines:
    if problems is None:
        yield from wrap("New problems are not known, since no errors were stored before this period.")
        return
    told = [problem for problem in problems if problem.is_news][:MOST_PROBLEMS]
    n_others = len(problems) - len(told)
    if told:
        yield "New problems that people met:"
        yield from (line for problem in told for line in ("", *wrap(problem.text, 2, "-")))
        if n_others:
            yield from ("", f"--format json has {counted(n_others, 'more new problem')}.")
    elif n_others:
        yield from wrap(f"People met {counted(n_others, 'minor new problem')}, which --format json lists.")
    else:
        yield "People met no new problem."


def _listed(changes: list[Change], noun: str) -> Lines:
    for change in changes[:MOST_LINES]:
        yield from ("", *wrap(change.text, 2, "-"))
    if rest := changes[MOST_LINES:]:
        yield from ("", f"--format json has {counted(len(rest), f'more {noun}')}.")


def _earlier(found: Digest) -> Lines:
    """What is no news, but is needed to read the period's figures."""
    told = [part for change in found.changes for part in change.parts()]
    if trends := [trend for trend in found.trends if not trend.is_among(told)]:
        yield from ("", "Over the whole log:", *_listed(trends, "trend"))
    elif found.trends_outcome and not found.baseline:
        yield from ("", *wrap(found.trends_outcome))
    first_day = found.baseline[0] if found.baseline else ""
    incidents = {"gap": found.earlier_gaps, "spike": found.earlier_spikes}
    counts = {noun: sum(str(each.end) > first_day for each in alike) for noun, alike in incidents.items()}
    if had := [counted(count, noun) for noun, count in counts.items() if count]:
        yield from ("", *wrap(f"The earlier days had {' and '.join(had)}, which --format json lists."))
