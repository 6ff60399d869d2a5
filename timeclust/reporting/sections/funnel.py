"""The section that leads from the logs' lines to the people who are counted."""

from timeclust.reporting import sentences
from timeclust.reporting.findings import MOST_DRAWN, Findings, Found, ParseCounts
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, more_groups, wrap
from timeclust.runtime.messages import counted
from timeclust.store.summary import Step, line_steps

EMBEDDED = {
    "frame": "loads at once with another page",
    "script": "is called by a script",
    "poll": "is asked for at steady intervals",
}
ABOUT_EMBEDDED = "These URLs are asked for by pages themselves, so they are not views. --keep-page overrules that."


def find(inputs: Inputs) -> Found:
    if summary := inputs.summary:
        origin = summary.origin
        return {
            "parse": ParseCounts(lines=origin.lines, malformed=origin.malformed, views=origin.views),
            "funnel": summary.funnel,
            "embedded": [url for url in summary.embedded if url.public],
        }
    if events := inputs.events:
        return {
            "parse": ParseCounts(lines=events.lines, malformed=events.malformed, views=len(events.views)),
            "funnel": line_steps(events.lines, events.dropped),
        }
    return {}


def is_shown(findings: Findings) -> bool:
    return bool(findings.funnel)


def text(findings: Findings) -> Lines:
    yield from heading("From lines to people")
    for step, n_views in with_views(findings):
        if step.opens:
            yield f"{step.remaining:>12,}  {sentences.reason(step)}"
        elif step.removed:
            views = f", with {counted(n_views, 'view')}" if n_views else ""
            yield from wrap(f"{sentences.reason(step)} ({step.name}){views}", 14, f"{-step.removed:>+12,}")
        elif n_views:
            views = f"{counted(n_views, 'view')} by users who have others"
            yield from wrap(f"{sentences.reason(step)} ({step.name}): {views}", 14, f"{0:>12}")
    yield from wrap(in_groups(findings))
    if findings.embedded:
        yield from ("", *wrap(ABOUT_EMBEDDED))
        for url in findings.embedded[:MOST_DRAWN]:
            yield from wrap(f"{url.page} {EMBEDDED[url.kind]} ({counted(url.views, 'request')})", 2, "-")
        yield from more_groups(len(findings.embedded))


def with_views(findings: Findings) -> list[tuple[Step, int]]:
    """Each step and, if it counts users, the views that it took."""
    steps = findings.funnel or []
    pairs = zip([*steps[:1], *steps], steps, strict=False)
    return [(step, before.lines - step.lines if step.unit == "users" else 0) for before, step in pairs]


def in_groups(findings: Findings) -> str:
    """The funnel's last line."""
    if not (audience := findings.audience):
        return ""
    lead = "In the groups" if findings.clusters else "Counted"
    return f"{lead}: {counted(audience.users, 'user')}, with {counted(audience.views, 'view')}."
