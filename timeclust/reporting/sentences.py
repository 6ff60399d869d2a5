"""The sentences that the text and HTML reports share. They claim no more than the scores support.

What each step of the funnel means, in plain words.
"""

import itertools
import re
from typing import Any

from timeclust.clustering.ids import letter_of
from timeclust.clustering.options import MIXTURE
from timeclust.errors import flag
from timeclust.people.robots import RULES
from timeclust.reporting.findings import (
    LEAST_PREFETCH_CHANCE,
    AdviceFindings,
    Findings,
    Metacluster,
    Outlier,
    Trouble,
    User,
)
from timeclust.runtime.messages import counted
from timeclust.runtime.options import SETTINGS_FILE
from timeclust.runtime.rates import percent
from timeclust.runtime.rates import rate as rate
from timeclust.store.clusters import ABSENT
from timeclust.store.summary import Hint, Step
from timeclust.trajectories.movement import StateEvent
from timeclust.trajectories.options import FILLING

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
_MOVEMENTS_OF_SEQUENCES = {
    "stable": "present early and late, mostly in one state",
    "switching": "present early and late, in different states",
    "arriving": "present late, but not in the first third",
    "leaving": "present early, but not in the last third",
    "passing": "present in one period at most, or only mid-way",
}
_COSTS = {
    "unit": "Swapping two states costs 1",
    "similarity": "Swapping two states costs less the more alike they are",
    "transitions": "Swapping two states costs less the more often one follows the other",
}
EMBEDDED = {
    "frame": "loads at once with another page",
    "script": "is called by a script",
    "poll": "is asked for at steady intervals",
}
ABOUT_EMBEDDED = "These URLs are asked for by pages themselves, so they are not views. --keep-page overrules that."
DAY_PARTS = {"night": "00-06", "morning": "06-12", "afternoon": "12-18", "evening": "18-24"}
_WINDOW_NOUNS = {"1h": "hour", "1d": "day", "1w": "week", "1mo": "month"}


def listed(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def user_noun(findings: Findings) -> str:
    return "sequence" if findings.sequences else "user"


def window_noun(findings: Findings) -> str:
    if findings.sequences:
        return "period"
    return _WINDOW_NOUNS.get(findings.audience.window if findings.audience else "", "window")


def movements(findings: Findings) -> dict[str, str]:
    return _MOVEMENTS_OF_SEQUENCES if findings.sequences else MOVEMENTS


def period(findings: Findings) -> str:
    if findings.sequences:
        return f"periods {findings.windows[0]} to {findings.windows[-1]}"
    return " to ".join(dict.fromkeys(findings.audience.period)) if findings.audience else ""


def title(findings: Findings) -> str:
    if findings.sequences:
        groups = f" in {counted(len(findings.metaclusters), 'group')}" if findings.metaclusters else ""
        return counted(findings.sequences.users, "sequence") + groups
    if not findings.audience:
        return f"{counted(findings.parse.views, 'view')} in the log" if findings.parse else "Advice"
    users = counted(findings.audience.users, "sampled user" if findings.sample else "user")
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
    if not (sample := findings.sample):
        return _counted_from(findings)
    if not sample.users:
        return f"Nobody who counts fell in the sample of {100 * sample.fraction:g}% of users. Take a larger one."
    return (
        f"{_counted_from(findings)} This is a sample of {100 * sample.fraction:g}% of users: the whole site had an "
        f"estimated {sample.users:,} users and {sample.views:,} views. Counts of users, visits and views below are the "
        "sample's, and shares and rates are estimates. Lines, errors and floods of robots are counted in full."
    )


def _counted_from(findings: Findings) -> str:
    if table := findings.sequences:
        empty = 1 - sum(table.by_window) / table.users / len(table.windows)
        return (
            f"They pass through {counted(len(findings.states or []), 'state')} in {len(table.windows):,} periods"
            + f", and are absent from {percent(empty)} of those" * (empty > 0)
            + "."
        )
    if not (findings.parse and findings.funnel):
        return ""
    lines = counted(findings.parse.lines, "line")
    audience = findings.audience
    if not audience:
        return f"Of {lines} read, {findings.parse.views:,} were views. `timeclust summarize` counts their users."
    if not audience.users:
        return f"The site was quiet: of {lines} read, none came from a person with enough views."
    text = f"These users made {counted(audience.views, 'view')}, found in {lines}."
    if audience.left_out:
        text += f" Robot rules and your options left out {counted(audience.left_out, 'other')}."
    return text


def trust(findings: Findings) -> str:
    if not (findings.trust and findings.clusters):
        return ""
    if len(findings.clusters) == 1:
        return "All users are in it, so there is nothing to tell apart."
    steady = findings.trust.steady
    some = "All" if steady == len(findings.clusters) else f"{steady or 'None'} of the"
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
    meta = findings.metaclustering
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
    ) + (f" For the metaclusters, R² is {meta.explained:.2f} and the silhouette {meta.silhouette:.2f}." if meta else "")


def k_measure(findings: Findings, stage: str) -> str:
    """What the stage chose its k by."""
    options = findings.options[stage]
    on_vectors = findings.metaclustering and findings.metaclustering.algorithm == "k-means"
    by_likelihood = options.get("algorithm") == MIXTURE or (on_vectors and options.get("distance") in FILLING)
    return f"held-out bits a {user_noun(findings)}" if by_likelihood else "silhouette"


def moved(findings: Findings, user: User) -> str:
    """Where a user was before the last step of the fit, and how sure their cluster is."""
    if findings.objective and findings.objective.algorithm == MIXTURE:
        return f", with a probability of {percent(user.probability or 0)}"
    return f", moved there by reassignment from cluster {user.initial_cluster}" * (user.cluster != user.initial_cluster)


def paths(findings: Findings) -> str:
    meta = findings.metaclustering
    if not (meta and findings.metaclusters):
        return ""
    noun = window_noun(findings)
    least = findings.options["metacluster"]["min_windows"]
    groups = counted(len(findings.metaclusters), "metacluster")
    if findings.sequences:
        text = f"{counted(meta.users, 'sequence')} form {groups}." + " These overlap a lot." * (meta.silhouette < 0.25)
        text += f" Left out, with a state in under {counted(least, noun)}: {meta.left_out:,}." * bool(meta.left_out)
    else:
        text = (
            f"{counted(meta.users, 'user')} came in at least {counted(least, noun)}, and their paths between states "
            f"form {groups}."
        )
        if meta.silhouette < 0.25:
            by_attendance = findings.options["metacluster"]["distance"] not in FILLING
            text += " These overlap a lot"
            text += ", and may follow when people came more than what they read" * by_attendance + "."
        text += f" The other {meta.left_out:,} came too seldom to have a path." * bool(meta.left_out)
    if meta.landmarks:
        text += f" There are so many distinct paths that distances were taken to {meta.landmarks} sampled landmarks."
    return text


def matching(findings: Findings) -> str:
    """How sequences were compared and grouped, and how well."""
    if not (findings.sequences and (meta := findings.metaclustering)):
        return ""
    options = findings.options["metacluster"]
    table = findings.sequences
    swaps = _COSTS.get(options["costs"] or "unit", f"Swapping two states costs what {options['costs']} says")
    absences = "are filled in from the states beside them" if options["distance"] in FILLING else "count as a state"
    return (
        f"{swaps}, and inserting or deleting one costs {options['indel']:g}."
        + f" Absences {absences}." * (min(table.by_window) < table.users)
        + f" The groups are from {meta.algorithm}, and explain {percent(meta.explained)} of the differences (R²). "
        f"The silhouette is {meta.silhouette:.2f}, where 0 means no gap between groups and 0.5 a clear one."
        + f" Their number was chosen by {k_measure(findings, 'metacluster')}; -k sets it."
        * bool(meta.k_scores)
    )


def reading(findings: Findings, metacluster: Metacluster) -> str:
    movement = max(metacluster.movement, key=lambda kind: metacluster.movement[kind])
    present = f"{metacluster.active_windows:.1f} {window_noun(findings)}s on average"
    return (
        f"A member {'has a state' if findings.sequences else 'came'} in {present}, spread over "
        f"{metacluster.breadth:.1f} states ({metacluster.theme}). "
        f"{metacluster.movement[movement]:,} are {movement}."
    )


def state(findings: Findings, id_: int) -> str:
    return next(f'{each.letter} "{each.name}"'.lstrip() for each in findings.states or [] if each.id == id_)


def trajectory(findings: Findings, states: list[int], most: int = 3) -> str:
    """For example: 2 days in A "/news" from 2025-03-04, then 1 day in C "/shop" on 2025-03-20."""
    active = [pair for pair in zip(states, findings.windows, strict=True) if pair[0] != ABSENT]
    stays = [(id_, [window for _, window in run]) for id_, run in itertools.groupby(active, lambda pair: pair[0])]
    words = [
        f"{counted(len(windows), window_noun(findings))} in {state(findings, id_)}"
        + (f" (from {windows[0]})" if windows[1:] else f" ({windows[0]})")
        for id_, windows in stays[:most]
    ]
    return (", then ".join(words) or "no state") + f", and {counted(len(stays) - most, 'more change')}" * (
        len(stays) > most
    )


def edits(findings: Findings, outlier: Outlier | User, most: int = 4) -> str:
    steps = outlier.edits or []
    if not findings.sequences:
        steps = [re.sub(r"state (\d+)", lambda found: f"state {letter_of(int(found[1]))}", step) for step in steps]
    more = f"; and {len(steps) - most} more" if len(steps) > most else ""
    return f"{counted(len(steps), 'edit')} from the representative" + (
        f" ({'; '.join(steps[:most])}{more})" if steps else ""
    )


def state_event(findings: Findings, event: StateEvent) -> str:
    own = state(findings, event.state)
    others = " and ".join(state(findings, id_) for id_ in event.others)
    if event.event == "merges":
        return f"{event.window}: states {others} merge into {own}"
    return f"{event.window}: state {own} {event.event}" + (f" into {others}" if others else "")


def frame(name: str) -> str:
    return f"{name} {DAY_PARTS[name]}" if name in DAY_PARTS else name


def clock(findings: Findings) -> str:
    timeline = findings.audience and findings.audience.timeline
    return f"Times are in {timeline.zone}." if timeline else "Times are as logged."


def in_groups(findings: Findings) -> str:
    """The funnel's last line."""
    if not (audience := findings.audience):
        return ""
    lead = "In the groups" if findings.clusters else "Counted"
    return f"{lead}: {counted(audience.users, 'user')}, with {counted(audience.views, 'view')}."


def cut(shown: int, whole: int, where: str = "the JSON report") -> str:
    return f"The first {shown:,} of {whole:,} are shown; {where} has them all." if whole > shown else ""


def hint(found: Hint) -> str:
    """The words before a hint's line of settings."""
    see = f" See {found.option}." if found.option and found.option not in found.text else ""
    return found.text + see + f" In {SETTINGS_FILE}:" * bool(found.setting)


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
    if not advice.prefetch:
        return f"No page follows another {percent(LEAST_PREFETCH_CHANCE)} of the time, so none is worth prefetching."
    text = f"These pages come next at least {percent(LEAST_PREFETCH_CHANCE)} of the time."
    if advice.prefetch_hit_rate is None:
        return f"{text} The log is too small to test that."
    return (
        f"{text} On the last part of the log, fetching the likeliest page after every page would have been right in "
        f"{percent(advice.prefetch_hit_rate)} of steps."
    )


def caching(advice: AdviceFindings) -> str:
    if not (test := advice.cache_backtest):
        return "The advice is the most viewed pages. The log is too small to test it."
    rates = test.hit_rate
    chosen = "a list for each frame" if test.chosen == "frame" else "one list"
    return (
        f"On the last part of the log, a cache of {counted(test.budget, 'page')} would have served "
        f"{rates['frame']:.1%} of views with a list for each frame, {rates['popularity']:.1%} with one list of "
        f"popular pages, and {rates['lru']:.1%} under LRU. The advice is {chosen}, as chosen on an earlier part."
    )


def trouble(found: Trouble) -> str:
    share = percent(found.share)
    usual = percent(found.usual)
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


_REASONS = {
    "blank lines and headers": "lines that log no request",
    "too long": "lines over 1 MiB",
    "malformed": "lines that could not be read",
    "outside --sample": "lines of the users who were not sampled",
    "declared robots": "crawlers that say what they are",
    "other methods": "neither GET nor POST",
    "other statuses": "redirects, errors and part downloads",
    "static assets": "images, styles, scripts, fonts and media",
    "robots.txt": "the file of rules for crawlers",
    "not a path": "requests that name no page",
    "asked for by a page": "prefetches and frames, as the log marks them",
    "outside --since and --until": "outside the period that you gave",
    "wrongly dated": "dated far from the rest of the log",
    "other sites": "not on the site that you chose",
    "machine endpoints": "feeds, APIs and other URLs for programs",
    "embedded in pages": "frames, polls and calls that pages make",
    "prefetched and not opened": "links that a browser fetched at once, and never showed",
    "shown without a request": "opened from a prefetch, a cache or a script",
    "counted under another address": "loaded only the assets of another user's page",
    **{rule.name: rule.explanation for rule in RULES},
}
_OPENINGS = {"lines": "Lines in the logs", "views": "Requests for pages", "users": "Users who made them"}


def reason(step: Step) -> str:
    if step.opens:
        return _OPENINGS[step.unit]
    if "--" in step.name or step.name.startswith("fewer than"):
        return _REASONS.get(step.name, "by your options")
    return _REASONS.get(step.name, "a robot rule of an earlier release")
