"""The sentences that several sections, or the charts, share. They claim no more than the scores support."""

import itertools
import re
from collections.abc import Sequence

from timeclust.changes.findings import Problem
from timeclust.changes.wording import with_title
from timeclust.clustering.ids import letter_of
from timeclust.clustering.options import MIXTURE
from timeclust.clustering.topics import NAMED_SHARE
from timeclust.people.robots import RULES
from timeclust.reporting.findings import (
    Cluster,
    Findings,
    Metacluster,
    Outlier,
    PageMark,
    State,
    Together,
    User,
    recurring,
)
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent
from timeclust.store.clusters import ABSENT, FEWEST_MEMBERS
from timeclust.store.summary import Step
from timeclust.summary.shown_names import HIDDEN_PAGE
from timeclust.trajectories.options import FILLING

VERDICTS = {
    "none": "No real structure",
    "weak": "Weak structure",
    "moderate": "Moderate structure",
    "strong": "Strong structure",
}
DAY_PARTS = {"night": "00-06", "morning": "06-12", "afternoon": "12-18", "evening": "18-24"}
# What each step of the funnel means.
REASONS = {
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
_OUTCOMES = {401: "asked for a login", 404: "was not found", 410: "is gone", 504: "timed out"}
_OPENINGS = {"lines": "Lines in the logs", "views": "Requests for pages", "users": "Users who made them"}


def listed(items: list[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def period(findings: Findings) -> str:
    """The first and last day, or period, that the report covers."""
    if findings.sequences:
        return f"periods {findings.windows[0]} to {findings.windows[-1]}"
    return " to ".join(dict.fromkeys(findings.audience.period)) if findings.audience else ""


def title(findings: Findings) -> str:
    """Such as "2,700 users in 10 groups"."""
    if findings.sequences:
        return counted(findings.sequences.users, "sequence") + _in_groups(findings.groups)
    if not findings.audience:
        return f"{counted(findings.parse.views, 'view')} in the log" if findings.parse else "Advice"
    users = counted(findings.audience.users, "sampled user" if findings.sample else "user")
    if not findings.audience.users:
        return "No users to group"
    return users + _in_groups(findings.groups)


def _in_groups(groups: Sequence[Cluster | Metacluster]) -> str:
    n_recurring = len(recurring(groups))
    if len(groups) < 2:
        return ""
    if n_recurring == len(groups):
        return f" in {n_recurring} groups"
    return f", with {counted(n_recurring, 'reliable group')}" if n_recurring else ", with no distinct groups"


def verdict(findings: Findings) -> str:
    """How clear the clusters are, in a few words."""
    return VERDICTS[findings.trust.verdict] if findings.trust and len(findings.clusters or []) > 1 else "One cluster"


def meaning(verdict: str, groups: Sequence[Cluster | Metacluster], noun: str) -> str:
    """What the verdict on several groups means for a reader. `noun` is what they are made of."""
    n_recurring = len(recurring(groups))
    again = f"{'Each' if n_recurring else 'None'} of the {len(groups)} is found again in each half of the {noun}s."
    if 0 < n_recurring < len(groups):
        share = percent(sum(group.share for group in recurring(groups)))
        are, they_are, hold = ("are", "they are", "They hold") if n_recurring > 1 else ("is", "it is", "It holds")
        again = (
            f"{n_recurring} of the {len(groups)} {are} reliable: {they_are} found again in each half of the {noun}s. "
            f"{hold} {share} of all {noun}s."
        )
    return {
        "none": f"The groups say nothing about other {noun}s. They may be arbitrary: do not act on them.",
        "weak": f"The groups overlap or shift, so read them as tendencies, not as kinds of people. {again}",
        "moderate": f"The groups are real, but many {noun}s lie between them. {again}",
        "strong": f"The groups differ clearly from each other. {again}",
    }[verdict]


def path_verdict(findings: Findings) -> tuple[str, str] | None:
    """The verdict on the metaclusters in a few words, and what it means. None unless there are several."""
    if not (findings.metaclustering and findings.metaclusters and findings.metaclusters[1:]):
        return None
    found = findings.metaclustering.verdict
    return VERDICTS[found], meaning(found, findings.metaclusters, findings.nouns.member)


def together(findings: Findings, others: Together, kind: str) -> str:
    """What is said of the clusters, or the metaclusters, that do not recur."""
    noun = findings.nouns.member
    return (
        f"Not shown one by one: {counted(len(others.ids), kind)}, with {counted(others.size, noun)} "
        f"({percent(others.share)}). A group is shown only if it is more than chance, has {FEWEST_MEMBERS} {noun}s or "
        f"more, and is found again in each half of them. `timeclust export {kind}s` lists them all."
    )


def page_lists(group: Cluster | State, most: int) -> dict[str, list[PageMark]]:
    """A card's pages by heading: what its name gives, its most read pages, and others that set it apart."""
    read = (group.top_pages or [])[:most]
    telling = [mark for mark in (group.pages or [])[:most] if mark not in read]
    shown = {mark.label for mark in read + telling}
    named = [mark for mark in group.named_pages or [] if mark.label not in shown]
    lists = {"In its name": named, "Most read": read, "Also telling": telling}
    return {heading: marks for heading, marks in lists.items() if marks}


def leftovers(findings: Findings, cluster: Cluster) -> str:
    """How many members read pages that no card can list, or nothing if few do."""
    which = "are in no category" if findings.options["summarize"].get("categories") else "few others read"
    return f"{percent(cluster.leftovers)} read pages that {which}." if cluster.leftovers >= NAMED_SHARE else ""


def k_measure(findings: Findings, stage: str) -> str:
    """What the stage chose its k by."""
    options = findings.options[stage]
    on_vectors = findings.metaclustering and findings.metaclustering.algorithm == "k-means"
    by_likelihood = options.get("algorithm") == MIXTURE or (on_vectors and options.get("distance") in FILLING)
    return f"held-out bits a {findings.nouns.member}" if by_likelihood else "silhouette"


def page(findings: Findings, name: str) -> str:
    """A page, after its title if it has one."""
    return with_title(name, findings.titles or {})


def problem(findings: Findings, found: Problem) -> str:
    """Such as "the form /contact failed (500)"."""
    return problem_in_words(found, findings.titles or {})


def problem_in_words(found: Problem, titles: dict[str, str]) -> str:
    """The same, for the digest, which has no findings."""
    noun = "file" if found.kind == "asset" else found.kind
    outcome = _OUTCOMES.get(found.status, "failed" if found.status >= 500 else "was refused")
    if not found.page.endswith(HIDDEN_PAGE):
        return f"the {noun} {with_title(found.page, titles)} {outcome} ({found.status})"
    folder = found.page.removesuffix(HIDDEN_PAGE)
    where = "" if folder == "/" else f" in {folder}"
    outcome = outcome.replace("was", "were").replace("is ", "are ")
    return f"{noun}s{where} that are too little used to name {outcome} ({found.status})"


def state(findings: Findings, id_: int) -> str:
    """A state's letter, if it has one, and its name."""
    found = findings.state(id_)
    return f'{found.letter} "{found.name}"'.lstrip()


def trajectory(findings: Findings, states: list[int], most: int = 3) -> str:
    """Such as: 2 days in A "/news" (from 2025-03-04), then 1 day in C "/shop" (2025-03-20)."""
    active = [pair for pair in zip(states, findings.windows, strict=True) if pair[0] != ABSENT]
    stays = [(id_, [window for _, window in run]) for id_, run in itertools.groupby(active, lambda pair: pair[0])]
    parts = []
    for id_, windows in stays[:most]:
        when = f"from {windows[0]}" if len(windows) > 1 else windows[0]
        parts.append(f"{counted(len(windows), findings.nouns.window)} in {state(findings, id_)} ({when})")
    text = ", then ".join(parts) or "no state"
    if len(stays) > most:
        text += f", and {counted(len(stays) - most, 'more change')}"
    return text


def edits(findings: Findings, outlier: Outlier | User, most: int = 4) -> str:
    """How a user's path differs from their representative's."""
    steps = outlier.edits or []
    if not findings.sequences:
        steps = [re.sub(r"state (\d+)", lambda found: f"state {letter_of(int(found[1]))}", step) for step in steps]
    more = f"; and {len(steps) - most} more" if len(steps) > most else ""
    listing = f" ({'; '.join(steps[:most])}{more})" if steps else ""
    return f"{counted(len(steps), 'edit')} from the representative{listing}"


def frame(name: str) -> str:
    """A frame's name, with its hours if it is a part of the day."""
    return f"{name} {DAY_PARTS[name]}" if name in DAY_PARTS else name


def clock(findings: Findings) -> str:
    """Which time zone the report uses."""
    timeline = findings.audience and findings.audience.timeline
    return f"Times are in {timeline.zone}." if timeline else "Times are as logged."


def cut(shown: int, whole: int, where: str = "the JSON report") -> str:
    """A note that a list was cut short, or nothing if it is whole."""
    return f"The first {shown:,} of {whole:,} are shown; {where} has them all." if whole > shown else ""


def reason(step: Step) -> str:
    """What a step of the funnel removed, in plain words."""
    if step.opens:
        return _OPENINGS[step.unit]
    if "--" in step.name or step.name.startswith("fewer than"):
        return REASONS.get(step.name, "by your options")
    return REASONS.get(step.name, "a robot rule of an earlier release")
