"""The sentences that the text and HTML reports share. They claim no more than the scores support."""

import itertools
from typing import Any

from timeclust.errors import flag
from timeclust.model.options import MIXTURE
from timeclust.report.findings import AdviceFindings, Findings, Metacluster, Outlier, User
from timeclust.runtime.messages import counted
from timeclust.store.advice import Trouble
from timeclust.store.clusters import ABSENT
from timeclust.store.summary import Hint
from timeclust.trajectories.options import FILLING
from timeclust.trajectories.readings import StateEvent

VERDICTS = {
    "none": "No real structure",
    "weak": "Weak structure",
    "moderate": "Moderate structure",
    "strong": "Strong structure",
}
METHODS = {
    "popularity": "most popular pages",
    "next_page": "next-page counts",
    "co_visitation": "pages read together",
    "cluster": "the cluster's top pages",
    "metacluster": "where the metacluster moved on to",
    "blend": "a blend of the methods",
}
MOVEMENTS = {
    "stable": "came early and late in the log, mostly in one state",
    "switching": "came early and late, in different states",
    "arriving": "came late, but not in the first third",
    "leaving": "came early, but not in the last third",
    "passing": "came in one window, or only in the middle third",
}
EMBEDDED = {
    "frame": "loads at once with another page",
    "script": "is posted to again and again",
    "poll": "is asked for at steady intervals",
}
ABOUT_EMBEDDED = "These URLs are asked for by pages themselves, so they are not views. --keep-page overrules that."
_WINDOW_NOUNS = {"1h": "hour", "1d": "day", "1w": "week", "1mo": "month"}


def percent(share: float) -> str:
    return "<1%" if 1e-9 < share <= 0.005 else ">99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def window_noun(findings: Findings) -> str:
    return _WINDOW_NOUNS.get(findings.audience.window if findings.audience else "", "window")


def period(findings: Findings) -> str:
    return " to ".join(dict.fromkeys(findings.audience.period)) if findings.audience else ""


def title(findings: Findings) -> str:
    if not findings.audience:
        return f"{counted(findings.parse.views, 'view')} in the log" if findings.parse else "Advice"
    users = counted(findings.audience.users, "user")
    if not findings.audience.users:
        return "No users to group"
    if not findings.clusters or not findings.trust or len(findings.clusters) == 1:
        return users
    return (
        f"{users}, with no distinct groups"
        if findings.trust.verdict == "none"
        else f"{users} in {len(findings.clusters)} groups"
    )


def coverage(findings: Findings) -> str:
    if not (findings.parse and findings.funnel):
        return ""
    lines, audience = counted(findings.parse.lines, "line"), findings.audience
    if not audience:
        return f"Of {lines} read, {findings.parse.views:,} were views. `timeclust summarize` counts their users."
    if not audience.users:
        return f"The site was quiet: of {lines} read, none came from a person with enough views."
    text = f"These users made {counted(audience.views, 'view')}, found in {lines}."
    seen = next(step.remaining for step in findings.funnel if step.unit == "users")
    brief = sum(step.removed for step in findings.funnel if step.name.startswith("fewer than"))
    reasons = {"with too few views": brief, "dropped as robots or by your filters": seen - brief - audience.users}
    if left_out := " and ".join(f"{count:,} {why}" for why, count in reasons.items() if count):
        text += f" They are {percent(audience.users / seen)} of the {seen:,} users seen, leaving out {left_out}."
    return text


def who(findings: Findings) -> str:
    if not findings.clusters or not findings.trust or findings.trust.verdict == "none":
        return ""
    largest = sorted(findings.clusters, key=lambda cluster: -cluster.size)[:3]
    names = [f'"{cluster.name}" ({percent(cluster.share)})' for cluster in largest]
    lead = "The largest are" if len(findings.clusters) > len(largest) else "The groups are"
    return f"{lead} {', '.join(names[:-1])} and {names[-1]}."


def trust(findings: Findings) -> str:
    if not (findings.trust and findings.clusters):
        return ""
    if len(findings.clusters) == 1:
        return "All users are in it, so there is nothing to tell apart."
    steady = sum(cluster.stability >= 0.75 for cluster in findings.clusters)
    some = "All" if steady == len(findings.clusters) else f"{steady} of the"
    resampled = f"{some} {len(findings.clusters)} held together when the users were resampled."
    return {
        "none": "The clusters say nothing about users held out from the fit. They are arbitrary: do not act on them.",
        "weak": f"The groups overlap or shift, so read them as tendencies, not as kinds of people. {resampled}",
        "moderate": f"The groups are real, but many users lie between them. {resampled}",
        "strong": f"The groups are well apart. {resampled}",
    }[findings.trust.verdict]


def verdict(findings: Findings) -> str:
    return VERDICTS[findings.trust.verdict] if findings.trust and len(findings.clusters or []) > 1 else "One cluster"


def scores(findings: Findings) -> str:
    if not (findings.explained and findings.trust):
        return ""
    gain = findings.trust.gain
    predicted = "Too few users could be held out to test the clusters on."
    if gain:
        predicted = (
            "The verdict rests on users who were held out from the fit. The cluster of half their views predicts the "
            f"other half better than popularity does, by {gain.pages:.2f} bits a page and {gain.time:.2f} bits for the "
            "time of a visit, where one bit is twice as likely."
        )
    return (
        f"{predicted} The clusters explain {percent(findings.explained.pages)} of the differences in what users read "
        f"and {percent(findings.explained.time)} in when they come (R²). The silhouette is {findings.silhouette:.2f}, "
        "where 0 means no gap between clusters and 0.5 a clear one."
    )


def k_measure(findings: Findings, stage: str) -> str:
    """What the stage chose its k by."""
    options = findings.options[stage]
    by_likelihood = options.get("algorithm") == MIXTURE or options.get("distance") in FILLING
    return "held-out bits a user" if by_likelihood else "silhouette"


def moved(findings: Findings, user: User) -> str:
    """Where a user was before the last step of the fit, and how sure their cluster is."""
    if findings.objective and findings.objective.algorithm == MIXTURE:
        return f", with a probability of {percent(user.probability or 0)}"
    return f", moved there by reassignment from cluster {user.initial_cluster}" * (user.cluster != user.initial_cluster)


def paths(findings: Findings) -> str:
    meta = findings.metaclustering
    if not (meta and findings.metaclusters):
        return ""
    noun, least = window_noun(findings), findings.options["metacluster"]["min_windows"]
    text = (
        f"{counted(meta.users, 'user')} came in at least {counted(least, noun)}, and their paths between states "
        f"form {counted(len(findings.metaclusters), 'metacluster')} "
        f"(R² {meta.explained:.2f}, silhouette {meta.silhouette:.2f})."
    )
    if meta.silhouette < 0.25:
        by_attendance = findings.options["metacluster"]["distance"] not in FILLING
        text += (
            " These overlap a lot" + ", and may follow when people came more than what they read" * by_attendance + "."
        )
    if meta.left_out:
        text += f" The other {meta.left_out:,} came too seldom to have a path."
    if meta.landmarks:
        text += f" There are so many distinct paths that distances were taken to {meta.landmarks} sampled landmarks."
    return text


def reading(findings: Findings, metacluster: Metacluster) -> str:
    movement = max(metacluster.movement, key=lambda kind: metacluster.movement[kind])
    return (
        f"{metacluster.theme.capitalize()}: a member's time is spread over {metacluster.breadth:.1f} states, in "
        f"{metacluster.active_windows:.1f} active {window_noun(findings)}s on average. "
        f"{percent(metacluster.movement[movement] / metacluster.size)} are {movement}."
    )


def trajectory(states: list[int]) -> str:
    """For example "1 x3, - x2, 4", with "-" for absent."""
    runs = [("-" if state == ABSENT else str(state), len(list(run))) for state, run in itertools.groupby(states)]
    if len(states) <= 20:
        return " ".join(name for name, length in runs for _ in range(length))
    return ", ".join(name if length == 1 else f"{name} x{length}" for name, length in runs)


def edits(outlier: Outlier | User, most: int = 4) -> str:
    steps = outlier.edits or []
    more = f"; and {len(steps) - most} more" if len(steps) > most else ""
    return f"{counted(len(steps), 'edit')} from the representative" + (
        f" ({'; '.join(steps[:most])}{more})" if steps else ""
    )


def state_event(findings: Findings, event: StateEvent) -> str:
    names = {state.id: f"{state.id} ({state.name})" for state in findings.states or []}
    others = " and ".join(names[state] for state in event.others)
    if event.event == "merges":
        return f"{event.window}: states {others} merge into {names[event.state]}"
    return f"{event.window}: state {names[event.state]} {event.event}" + (f" into {others}" if others else "")


def hint(found: Hint) -> str:
    return f"{found.text} See {found.option}." if found.option else found.text


def backtest(advice: AdviceFindings) -> str:
    if not (test := advice.backtest):
        return "The log is too small to tell which method works, so recommendations use next-page counts, untested."
    text = (
        f"Recommendations use {METHODS[test.chosen]}, as chosen on an earlier part of the log. On the last part, "
        f"the new page that a user went to next was among its five suggestions {percent(test.hit_rate['chosen'])} "
        f"of the time ({counted(test.cases, 'case')})."
    )
    if test.named_hit_rate < test.hit_rate["chosen"] - 0.01:
        text += f" Naming only pages with enough users, as this advice does, brings that to {test.named_hit_rate:.0%}."
    if test.interval["chosen"][0] <= test.interval["popularity"][1]:
        text += " That is not clearly better than suggesting the most popular pages."
    return text


def prefetching(advice: AdviceFindings) -> str:
    text = "Each share is how often that page came next."
    if (rate := advice.prefetch_hit_rate) is not None:
        text += f" On the last part of the log, the first choice was the next page in {percent(rate)} of steps."
    return text


def caching(advice: AdviceFindings) -> str:
    if not (test := advice.cache_backtest):
        return "The advice is the most viewed pages. The log is too small to test it."
    rates, chosen = test.hit_rate, "a list for each frame" if test.chosen == "frame" else "one list"
    return (
        f"On the last part of the log, a cache of {counted(test.budget, 'page')} would have served "
        f"{rates['frame']:.1%} of views with a list for each frame, {rates['popularity']:.1%} with one list of "
        f"popular pages, and {rates['lru']:.1%} under LRU. The advice is {chosen}, as chosen on an earlier part."
    )


def trouble(found: Trouble) -> str:
    share, usual = percent(found.count / found.out_of), percent(found.usual)
    if found.reason == "outliers":
        return f"read by {found.count:,} of {found.out_of:,} outlying users ({share}, against {usual} expected)"
    return f"{found.count:,} of {found.out_of:,} users went straight back ({share}, against {usual} on the site)"


def options(values: dict[str, Any]) -> list[str]:
    """One stage's options as they would be typed."""
    words = []
    for name, value in values.items():
        if value is True:
            words.append(flag(name))
        elif value is not None and value is not False:
            words += [f"{flag(name)} {each}" for each in (value if isinstance(value, list) else [value])]
    return words
