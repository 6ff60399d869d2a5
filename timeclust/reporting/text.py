"""The text report: 80 columns of plain text, for a terminal or cron's mail.

Paragraphs and tables in 80 columns of a terminal.
"""

from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate
from wcwidth import wcswidth

from timeclust.reporting import headlines, sentences
from timeclust.reporting.findings import MOST_DRAWN, AdviceFindings, Cluster, Findings, Metacluster, Rate, State, User
from timeclust.reporting.sentences import percent, reason
from timeclust.runtime.messages import counted, printable, shortened

WIDTH = 80
Lines = Iterator[str]


def _fitted(text: str, width: int) -> str:
    text = printable(text)
    return next(short for length in range(width, 4, -1) if wcswidth(short := shortened(text, length)) <= width)


def wrap(text: str, indent: int = 0, lead: str = "") -> Lines:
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


def heading(title: str) -> Lines:
    yield from (title, "-" * len(title))


def table(rows: Iterable[Sequence[str]], headers: Sequence[str], indent: int = 2) -> Lines:
    """A first column of text, cut to fit, then figures."""
    rows = list(rows)
    if rows:
        figures = [max(len(header) + 2, *(len(row[place]) for row in rows)) + 2 for place, header in enumerate(headers)]
        room = WIDTH - indent - sum(figures[1:])
        cells = [(_fitted(row[0], room), *row[1:]) for row in rows]
        align = ["left", *["right"] * (len(headers) - 1)]
        for line in tabulate(cells, headers, "plain", disable_numparse=True, colalign=align).splitlines():
            yield (" " * indent + line).rstrip()


def render_text(findings: Findings) -> str:
    sections = [_overview(findings)]
    if findings.user:
        sections.append(_user(findings, findings.user))
    sections += [_clusters(findings), _goals(findings), _changes(findings), _states(findings), _metaclusters(findings)]
    if findings.advice:
        sections.append(_advice(findings.advice))
    sections += [_funnel(findings), _trust(findings)]
    return "\n\n".join(filter(None, ("\n".join(section).strip("\n") for section in sections))) + "\n"


def _overview(findings: Findings) -> Lines:
    title = shortened(
        printable(", ".join(filter(None, [sentences.title(findings), sentences.period(findings)]))), WIDTH
    )
    yield from (title, "=" * len(title))
    yield from wrap(sentences.coverage(findings))
    for lead, text in headlines.headlines(findings).items():
        yield from ("", *wrap(text, 2, f"{lead}: "))
    if findings.trust:
        yield from ("", *wrap(f"{sentences.verdict(findings)}. {sentences.trust(findings)}"))
    if findings.sequences:
        yield from ("", *wrap(sentences.matching(findings)))
    for notice in findings.notices:
        yield from ("", *wrap(notice, 8, "Notice:"))
    for hint in findings.hints:
        yield from ("", *wrap(sentences.hint(hint), 8, "Hint:"))
        if hint.setting:
            # Never wrapped or cut, so that it can be pasted.
            yield " " * 10 + hint.setting


def _user(findings: Findings, user: User) -> Lines:
    yield from heading(f"One {sentences.user_noun(findings)}")
    if user.dropped:
        yield from wrap(f'{user.name} is not counted: their last view went at the step "{user.dropped}".')
        return
    yield from wrap(f"{user.name} made {counted(user.views, 'view')}." if user.views else f"Id: {user.name}")
    if user.cluster:
        yield from wrap(f"Cluster {user.cluster}{sentences.moved(findings, user)}.")
    if user.trajectory:
        yield from wrap(f"{sentences.trajectory(findings, user.trajectory, 10)} ({user.movement})", 6, "Path:")
    if user.metacluster:
        yield from wrap(f"Metacluster {user.metacluster}, {sentences.edits(findings, user, 10)}.")
    yield from table(((page, f"{views:,}") for page, views in (user.pages or {}).items()), ["page", "views"])
    yield from table(
        ((sentences.frame(frame), f"{views:,}") for frame, views in (user.frames or {}).items() if views),
        ["time", "views"],
    )


def _clusters(findings: Findings) -> Lines:
    if findings.clusters:
        yield from heading("Clusters")
        yield from wrap(
            "Members is the share of a cluster who read a page; lift is how many times the share of all users that is. "
            f"A name with * or a word after a colon stands for several pages. {sentences.clock(findings)}"
        )
        for cluster in findings.drawn_clusters():
            yield from ("", *_cluster(cluster))
        yield from _more(len(findings.clusters))
    elif findings.audience and findings.audience.users:
        yield from heading("Most read pages")
        yield from table(
            ((page, f"{users:,}") for page, users in findings.audience.top_pages.items()), ["page", "users"]
        )


def _more(n_groups: int) -> Lines:
    if n_groups > MOST_DRAWN:
        yield from ("", sentences.cut(MOST_DRAWN, n_groups))


def _cluster(cluster: Cluster) -> Lines:
    yield from wrap(cluster.name, 4, f"{cluster.id}. ")
    yield from wrap(
        f"{counted(cluster.size, 'user')} ({percent(cluster.share)}), {percent(cluster.view_share)} of views"
        + (f", {cluster.depth:.1f} views a visit" if cluster.depth else ""),
        4,
    )
    busiest = sorted(cluster.frames.items(), key=lambda item: -item[1])[:4]
    yield from wrap(
        ", ".join(f"{sentences.frame(name)} {percent(share)}" for name, share in busiest if share), 12, "    When:"
    )
    for lead, text in headlines.visiting(cluster).items():
        yield from wrap(text, 12, f"    {lead}: ")
    yield from _reached(cluster.goals)
    yield from _pages(cluster, 3)
    yield from _users(cluster.users)


def _reached(goals: dict[str, Rate] | None) -> Lines:
    for name, found in (goals or {}).items():
        yield from wrap(f"{name}, {headlines.reached(found)}", 12, "    Goal:")


def _goals(findings: Findings) -> Lines:
    if not findings.goals:
        return
    yield from heading("Goals")
    for name, goal in findings.goals.items():
        yield from wrap(headlines.goal(findings, name, goal, 3))
        for kind, rates in (("source", goal.by_source), ("device", goal.by_device)):
            rows = [
                (value, f"{each.out_of:,}", f"{each.count:,}", sentences.rate(each.rate), headlines.interval(each))
                for value, each in (rates or {}).items()
            ]
            yield from table(rows, [kind, "visits", "reached", "rate", "95% interval"])
        yield ""


def _changes(findings: Findings) -> Lines:
    if not (findings.audience and findings.audience.by_window):
        return
    windows = findings.audience.windows
    noun = sentences.window_noun(findings)
    yield from heading("Clusters over time")
    yield from wrap(" ".join([headlines.trends(findings), headlines.part_windows(findings), headlines.gaps(findings)]))
    part = findings.audience.timeline.part if findings.audience.timeline else []
    latest = range(len(windows))[-3:]
    totals = findings.audience.by_window
    rows = [
        (f"{cluster.id}. {cluster.name}", *(f"{users[at]:,} ({percent(shares[at])})" for at in latest))
        for cluster in findings.drawn_clusters()
        if (users := cluster.by_window) and (shares := cluster.share_by_window)
    ]
    rows.append(("all", *(f"{totals[at]:,}" for at in latest)))
    headers = [windows[at] + "*" * (windows[at] in part) for at in latest]
    yield from ("", *table(rows, [f"users, by {noun}", *headers]))
    yield from wrap(f"* Part of the {noun}. " * any("*" in header for header in headers), 2)
    yield from wrap(f"The last 3 of {len(windows):,} are shown; the JSON report has them all." * (len(windows) > 3), 2)


def _pages(group: Cluster | State, most: int) -> Lines:
    """The most read pages, and then any others that set the group apart."""
    read = (group.top_pages or [])[:most]
    telling = [mark for mark in (group.pages or [])[:most] if mark not in read]
    rows = [(mark.page, percent(mark.share), f"{mark.lift:.1f}x") for mark in (*read, *telling)]
    yield from table(rows, ["most read, then most telling", "members", "lift"], 4)


def _users(users: list[str] | None) -> Lines:
    if users:
        yield from wrap(", ".join(users[:20]) + f" and {len(users) - 20:,} more" * (len(users) > 20), 11, "    Users:")


def _trust(findings: Findings) -> Lines:
    if trust := findings.trust:
        yield from heading("How far to trust them")
        yield from wrap(sentences.scores(findings))
        stability = ", ".join(
            f"{cluster.id}: {cluster.stability:.2f}" for cluster in (findings.clusters or [])[:MOST_DRAWN]
        )
        yield from wrap(f"Stability, which is steady above 0.75, by cluster: {stability}.")
        rows = {
            "on a sample of users": trust.observed,
            "on the same, shuffled": trust.shuffled,
            "on visits held out": trust.held_out,
        }
        yield from table(
            ((name, f"{r2.pages:.2f}", f"{r2.time:.2f}") for name, r2 in rows.items() if r2), ["R^2", "pages", "time"]
        )


def _states(findings: Findings) -> Lines:
    if not (findings.states and findings.movement):
        return
    noun = sentences.user_noun(findings)
    yield from heading(f"States: how {noun}s move")
    if findings.sequences:
        shares = [(state.name, f"{state.size:,}", percent(state.share)) for state in findings.states[:MOST_DRAWN]]
        yield from table(shares, ["state", "periods", "share"])
    else:
        yield from wrap(f"A state is what a user read within one {sentences.window_noun(findings)}.")
        for state in findings.states[:MOST_DRAWN]:
            yield from ("", *wrap(f"{state.name} ({percent(state.share)})", 4, f"{state.letter}. "), *_pages(state, 2))
    yield from _more(len(findings.states))
    yield ""
    yield from table(
        ((f"{kind}: {sentences.movements(findings)[kind]}", f"{users:,}") for kind, users in findings.movement.items()),
        ["movement", f"{noun}s"],
    )
    yield from ("", *wrap(headlines.largest_move(findings)))
    moves = headlines.moves(findings)
    short = {each.id: each.letter or f'"{each.name}"' for each in findings.states}
    rows = [
        (f"{short[flow.source]} to {sentences.state(findings, flow.target)}", f"{flow.users:,}", percent(flow.share))
        for flow in moves[:5]
    ]
    yield from table(rows, ["move", "times", f"of {headlines.steps(findings)}"])
    yield from wrap(sentences.cut(5, len(moves)), 2)
    for event in (findings.state_events or [])[:10]:
        yield from wrap(sentences.state_event(findings, event), 2, "-")
    yield from wrap(sentences.cut(10, len(findings.state_events or [])), 2)


def _metaclusters(findings: Findings) -> Lines:
    if findings.metaclusters:
        yield from heading("Metaclusters")
        yield from wrap(f"{sentences.paths(findings)} The representative has the most typical path.")
        for metacluster in findings.metaclusters[:MOST_DRAWN]:
            yield from ("", *_metacluster(findings, metacluster))
        yield from _more(len(findings.metaclusters))


def _metacluster(findings: Findings, metacluster: Metacluster) -> Lines:
    yield from wrap(metacluster.name, 4, f"M{metacluster.id}. ")
    size = counted(metacluster.size, sentences.user_noun(findings))
    yield from wrap(f"{size} ({percent(metacluster.share)}). {sentences.reading(findings, metacluster)}", 4)
    who = f" ({metacluster.representative_user})" if metacluster.representative_user else ""
    yield from wrap(f"Representative{who}: {sentences.trajectory(findings, metacluster.representative)}", 4)
    yield from _reached(metacluster.goals)
    yield from _users(metacluster.users)


def _advice(advice: AdviceFindings) -> Lines:
    yield from heading("Advice")
    yield from wrap(sentences.backtest(advice))
    if test := advice.backtest:
        rows = [
            (sentences.METHODS[name], f"{rate:.1%}", "{:.1%} to {:.1%}".format(*test.interval[name]))
            for name, rate in test.hit_rate.items()
            if name != "chosen"
        ]
        yield from table(rows, ["method", "hit rate", "95% interval"])
    yield ""
    yield from wrap("The two pages suggested to most members:" * bool(advice.clusters))
    for suggestion in advice.clusters[:MOST_DRAWN]:
        yield from wrap(", ".join(list(suggestion.pages)[:2]), 4, f"For cluster {suggestion.subject}: ")
    yield from _more(len(advice.clusters))
    yield from ("", *wrap(f"Prefetch. {sentences.prefetching(advice)}"))
    for suggestion in advice.prefetch[:3]:
        page, share = next(iter(suggestion.pages.items()))
        yield from wrap(f"after {suggestion.subject}, {page} ({percent(share)})", 2, "-")
    yield from wrap(sentences.cut(3, advice.prefetch_pages, "`export prefetch`"))
    yield from ("", *wrap(f"Cache. {sentences.caching(advice)}"))
    if advice.restructure:
        yield from ("", "Pages to look at (not tested):")
    for trouble in advice.restructure[:5]:
        yield from wrap(f"{trouble.page}: {sentences.trouble(trouble)}", 2, "-")
    yield from wrap(sentences.cut(5, len(advice.restructure)))
    yield from ("", *wrap("`timeclust export` lists it all: recommendations, prefetch, cache, restructure."))


def _funnel(findings: Findings) -> Lines:
    if findings.funnel:
        yield from heading("From lines to people")
        for step in findings.funnel:
            if step.opens:
                yield f"{step.remaining:>12,}  {reason(step)}"
            elif step.removed:
                yield from wrap(f"{reason(step)} ({step.name})", 14, f"{-step.removed:>+12,}")
        yield from wrap(sentences.in_groups(findings))
    if findings.embedded:
        yield from ("", *wrap(sentences.ABOUT_EMBEDDED))
        for each in findings.embedded[:MOST_DRAWN]:
            yield from wrap(f"{each.page} {sentences.EMBEDDED[each.kind]} ({counted(each.views, 'request')})", 2, "-")
        yield from _more(len(findings.embedded))
