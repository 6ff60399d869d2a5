"""The text report: 80 columns of plain text, for a terminal or cron's mail."""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate
from wcwidth import wcswidth

from timeclust.report import prose
from timeclust.report.findings import MOST_DRAWN, AdviceFindings, Cluster, Findings, Metacluster, State, User
from timeclust.report.prose import percent
from timeclust.runtime.messages import counted, printable, shortened

WIDTH = 80
Lines = Iterator[str]


def render_text(findings: Findings) -> str:
    sections = [_overview(findings)]
    if findings.user:
        sections.append(_user(findings, findings.user))
    sections += [_clusters(findings), _trust(findings), _states(findings), _metaclusters(findings)]
    if findings.advice:
        sections.append(_advice(findings.advice))
    sections.append(_funnel(findings))
    return "\n\n".join(filter(None, ("\n".join(section).strip("\n") for section in sections))) + "\n"


def _fitted(text: str, width: int) -> str:
    text = printable(text)
    return next(short for length in range(width, 4, -1) if wcswidth(short := shortened(text, length)) <= width)


def _wrap(text: str, indent: int = 0, lead: str = "") -> Lines:
    """Cron's mail may be labelled ASCII, so the report's own words stay within it."""
    line = lead.ljust(indent)
    for word in printable(text).replace("R²", "R^2").split():
        word = _fitted(word, WIDTH - len(line) if len(line) <= max(indent, len(lead)) else WIDTH - indent)
        if wcswidth(line + word) > WIDTH:
            yield line.rstrip()
            line = " " * indent
        line += word + " "
    if line.strip():
        yield line.rstrip()


def _heading(title: str) -> Lines:
    yield from (title, "-" * len(title))


def _table(rows: Iterable[Sequence[str]], headers: Sequence[str], indent: int = 2) -> Lines:
    """A first column of text, cut to fit, then figures."""
    rows = list(rows)
    if rows:
        figures = [max(len(header) + 2, *(len(row[place]) for row in rows)) + 2 for place, header in enumerate(headers)]
        room = WIDTH - indent - sum(figures[1:])
        cells = [(_fitted(row[0], room), *row[1:]) for row in rows]
        align = ["left", *["right"] * (len(headers) - 1)]
        for line in tabulate(cells, headers, "plain", disable_numparse=True, colalign=align).splitlines():
            yield (" " * indent + line).rstrip()


def _overview(findings: Findings) -> Lines:
    title = ", ".join(filter(None, [prose.title(findings), prose.period(findings)]))
    yield from (title, "=" * len(title))
    yield from _wrap(prose.coverage(findings))
    if who := prose.who(findings):
        yield from ("", *_wrap(who))
    if findings.trust:
        yield from ("", *_wrap(f"{prose.verdict(findings)}. {prose.trust(findings)}"))
    for notice in findings.notices:
        yield from ("", *_wrap(notice, 8, "Notice:"))
    for hint in findings.hints:
        yield from ("", *_wrap(prose.hint(hint), 8, "Hint:"))


def _user(findings: Findings, user: User) -> Lines:
    yield from _heading("One user")
    if user.dropped:
        yield from _wrap(f'{user.name} is not counted: their last view went at the step "{user.dropped}".')
        return
    yield from _wrap(f"{user.name} made {counted(user.views, 'view')}.")
    if user.cluster:
        yield from _wrap(f"Cluster {user.cluster}{prose.moved(findings, user)}.")
    if user.trajectory:
        yield from _wrap(f"{prose.trajectory(user.trajectory)} ({user.movement})", 6, "Path:")
    if user.metacluster:
        yield from _wrap(f"Metacluster {user.metacluster}, {prose.edits(user, 10)}.")
    yield from _table(((page, f"{views:,}") for page, views in user.pages.items()), ["page", "views"])
    yield from _table(((frame, f"{views:,}") for frame, views in user.frames.items() if views), ["time", "views"])


def _clusters(findings: Findings) -> Lines:
    if findings.clusters:
        yield from _heading("Clusters")
        yield from _wrap(
            "Members is the share of a cluster who read a page; lift is how many times the share of all users that is. "
            "A name with * or a word after a colon stands for several pages."
        )
        for cluster in findings.clusters[:MOST_DRAWN]:
            yield from ("", *_cluster(cluster))
        yield from _more(len(findings.clusters))
    elif findings.audience and findings.audience.users:
        yield from _heading("Most read pages")
        yield from _table(
            ((page, f"{users:,}") for page, users in findings.audience.top_pages.items()), ["page", "users"]
        )


def _more(n_groups: int) -> Lines:
    if n_groups > MOST_DRAWN:
        yield from ("", f"{n_groups - MOST_DRAWN} more are in the JSON report.")


def _cluster(cluster: Cluster) -> Lines:
    yield from _wrap(cluster.name, 4, f"{cluster.id}. ")
    yield from _wrap(
        f"{counted(cluster.size, 'user')} ({percent(cluster.share)}), {percent(cluster.view_share)} of views, "
        f"stability {cluster.stability:.2f}",
        4,
    )
    busiest = sorted(cluster.frames.items(), key=lambda item: -item[1])[:4]
    yield from _wrap(", ".join(f"{frame} {percent(share)}" for frame, share in busiest if share), 10, "    When:")
    yield from _pages(cluster, 3)
    yield from _users(cluster.users)


def _pages(group: Cluster | State, most: int) -> Lines:
    """The most read pages, and then any others that set the group apart."""
    telling = [mark for mark in group.pages[:most] if mark not in group.top_pages[:most]]
    rows = [(mark.page, percent(mark.share), f"{mark.lift:.1f}x") for mark in (*group.top_pages[:most], *telling)]
    yield from _table(rows, ["most read, then most telling", "members", "lift"], 4)


def _users(users: list[str] | None) -> Lines:
    if users:
        yield from _wrap(", ".join(users[:20]) + f" and {len(users) - 20:,} more" * (len(users) > 20), 11, "    Users:")


def _trust(findings: Findings) -> Lines:
    if trust := findings.trust:
        yield from _heading("How far to trust them")
        yield from _wrap(prose.scores(findings))
        rows = {
            "on a sample of users": trust.observed,
            "on the same, shuffled": trust.shuffled,
            "on visits held out": trust.held_out,
        }
        yield from _table(
            ((name, f"{r2.pages:.2f}", f"{r2.time:.2f}") for name, r2 in rows.items() if r2), ["R^2", "pages", "time"]
        )


def _states(findings: Findings) -> Lines:
    if not (findings.states and findings.movement):
        return
    yield from _heading("Over time")
    yield from _wrap(f"A state is what a user read within one {prose.window_noun(findings)}.")
    for state in findings.states[:MOST_DRAWN]:
        yield from ("", *_wrap(f"{state.name} ({percent(state.share)})", 4, f"{state.id}. "), *_pages(state, 2))
    yield from _more(len(findings.states))
    yield ""
    yield from _table(
        ((f"{kind}: {prose.MOVEMENTS[kind]}", f"{users:,}") for kind, users in findings.movement.items()),
        ["movement", "users"],
    )
    if changes := [flow for flow in findings.flows or [] if flow.source != flow.target][:3]:
        flows = ", ".join(f"{flow.source} to {flow.target} ({flow.users:,})" for flow in changes)
        yield from ("", *_wrap(f"The commonest changes of state: {flows}."))
    for event in (findings.state_events or [])[-10:]:
        yield from _wrap(prose.state_event(findings, event), 2, "-")


def _metaclusters(findings: Findings) -> Lines:
    if findings.metaclusters:
        yield from _heading("Metaclusters")
        yield from _wrap(
            f'{prose.paths(findings)} A path has a state for each {prose.window_noun(findings)}, or "-" for absent.'
        )
        for metacluster in findings.metaclusters[:MOST_DRAWN]:
            yield from ("", *_metacluster(findings, metacluster))
        yield from _more(len(findings.metaclusters))


def _metacluster(findings: Findings, metacluster: Metacluster) -> Lines:
    yield from _wrap(metacluster.name, 4, f"{metacluster.id}. ")
    yield from _wrap(
        f"{counted(metacluster.size, 'user')} ({percent(metacluster.share)}). {prose.reading(findings, metacluster)}", 4
    )
    who = f" ({metacluster.representative_user})" if metacluster.representative_user else ""
    yield from _wrap(f"Representative{who}: {prose.trajectory(metacluster.representative)}", 4)
    yield from _users(metacluster.users)


def _advice(advice: AdviceFindings) -> Lines:
    yield from _heading("Advice")
    yield from _wrap(prose.backtest(advice))
    if test := advice.backtest:
        rows = [
            (prose.METHODS[name], f"{rate:.1%}", "{:.1%} to {:.1%}".format(*test.interval[name]))
            for name, rate in test.hit_rate.items()
            if name != "chosen"
        ]
        yield from _table(rows, ["method", "hit rate", "95% interval"])
    yield ""
    for suggestion in advice.clusters[:MOST_DRAWN]:
        yield from _wrap(", ".join(list(suggestion.pages)[:2]), 4, f"For cluster {suggestion.subject}: ")
    if advice.prefetch:
        yield from ("", *_wrap(f"Prefetch. {prose.prefetching(advice)}"))
    for suggestion in advice.prefetch[:3]:
        page, share = next(iter(suggestion.pages.items()))
        yield from _wrap(f"after {suggestion.subject}, {page} ({percent(share)})", 2, "-")
    yield from ("", *_wrap(f"Cache. {prose.caching(advice)}"))
    if advice.restructure:
        yield from ("", "Pages to look at:")
    for trouble in advice.restructure[:5]:
        yield from _wrap(f"{trouble.page}: {prose.trouble(trouble)}", 2, "-")
    yield from ("", *_wrap("`timeclust export` lists it all: recommendations, prefetch, cache, restructure."))


def _funnel(findings: Findings) -> Lines:
    if findings.funnel:
        yield from _heading("From lines to people")
        rows = [
            (f"- {step.name}", f"{step.removed:,}", f"{step.remaining:,}")
            if step.removed
            else (step.name, "", f"{step.remaining:,}")
            for step in findings.funnel
            if step.removed or step.opens
        ]
        yield from _table(rows, ["step", "removed", "remaining"])
    if findings.embedded:
        yield from ("", *_wrap(prose.ABOUT_EMBEDDED))
        for each in findings.embedded[:MOST_DRAWN]:
            yield from _wrap(f"{each.page} {prose.EMBEDDED[each.kind]} ({counted(each.views, 'request')})", 2, "-")
        yield from _more(len(findings.embedded))
