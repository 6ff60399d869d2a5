"""The section on what to recommend, prefetch, keep warm and restructure, and how that did in the backtests."""

from collections.abc import Callable, Iterable

import numpy as np

from timeclust.reporting import sentences
from timeclust.reporting.findings import (
    LEAST_PREFETCH_CHANCE,
    MOST_DRAWN,
    AdviceFindings,
    Findings,
    Found,
    Suggestion,
    Together,
    Trouble,
)
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, more_groups, table, wrap
from timeclust.runtime.messages import counted
from timeclust.runtime.rates import percent
from timeclust.store.advice import Advice, Ranking

MOST_SUGGESTIONS = 10
METHODS = {
    "popularity": "most popular pages",
    "next_page": "next-page counts",
    "co_visitation": "pages read together",
    "cluster": "the cluster's top pages",
    "metacluster": "where the metacluster moved on to",
    "blend": "a blend of the methods",
}


def find(inputs: Inputs) -> Found:
    return {"advice": advice_findings(inputs.advice)} if inputs.advice else {}


def advice_findings(advice: Advice) -> AdviceFindings:
    """The first few of each kind of advice."""

    def suggestions(ranking: Ranking, subjects: Iterable[int], name: Callable[[int], str]) -> list[Suggestion]:
        parts = ((subject, ranking.take(ranking.subject == subject)) for subject in subjects)
        return [
            Suggestion(
                subject=name(subject),
                pages=dict(zip(map(advice.pages.__getitem__, part.page), part.score.tolist(), strict=True)),
            )
            for subject, part in parts
            if len(part)
        ]

    def by_id(ranking: Ranking, name: Callable[[int], str] = str) -> list[Suggestion]:
        return suggestions(ranking, np.unique(ranking.subject).tolist(), name)

    # The pages that are worth keeping warm are also the ones whose prefetching matters most.
    likely = advice.prefetch.take(advice.prefetch.score >= LEAST_PREFETCH_CHANCE)
    sources = np.unique(likely.subject)
    warmth = np.bincount(advice.cache.page, advice.cache.score, len(advice.pages))
    busiest = sources[np.argsort(-warmth[sources], kind="stable")]
    return AdviceFindings(
        clusters=by_id(advice.for_clusters),
        metaclusters=by_id(advice.for_metaclusters),
        prefetch=suggestions(likely, busiest[:MOST_SUGGESTIONS].tolist(), advice.pages.__getitem__),
        prefetch_pages=len(busiest),
        cache=by_id(advice.cache, advice.frames.__getitem__),
        restructure=[Trouble(**vars(row), share=row.count / row.out_of) for row in advice.restructure],
        backtest=advice.backtest,
        cache_backtest=advice.cache_test,
        prefetch_hit_rate=advice.prefetch_hit_rate,
    )


def is_shown(findings: Findings) -> bool:
    return findings.advice is not None


def text(findings: Findings) -> Lines:
    advice = findings.advice
    assert advice
    yield from heading("Advice")
    yield from wrap(backtest(advice))
    if test := advice.backtest:
        rows = [
            (METHODS[name], f"{rate:.1%}", "{:.1%} to {:.1%}".format(*test.interval[name]))
            for name, rate in test.hit_rate.items()
            if name != "chosen"
        ]
        yield from table(rows, ["method", "hit rate", "95% interval"])
    yield ""
    if for_clusters := shown(advice.clusters, findings.other_clusters):
        yield from wrap("The two pages suggested to most members:")
    for suggestion in for_clusters[:MOST_DRAWN]:
        yield from wrap(", ".join(list(suggestion.pages)[:2]), 4, f"For cluster {suggestion.subject}: ")
    yield from more_groups(len(for_clusters))
    yield from ("", *wrap(f"Prefetch. {prefetching(advice)}"))
    for suggestion in advice.prefetch[:3]:
        page, share = next(iter(suggestion.pages.items()))
        yield from wrap(f"after {suggestion.subject}, {page} ({percent(share)})", 2, "-")
    yield from wrap(sentences.cut(3, advice.prefetch_pages, "`export prefetch`"))
    yield from ("", *wrap(f"Cache. {caching(advice)}"))
    if advice.restructure:
        yield from ("", "Pages to look at (not tested):")
    for trouble in advice.restructure[:5]:
        yield from wrap(f"{trouble.page}: {symptom(trouble)}", 2, "-")
    yield from wrap(sentences.cut(5, len(advice.restructure)))
    yield from ("", *wrap("`timeclust export` lists it all: recommendations, prefetch, cache, restructure."))


def shown(suggestions: list[Suggestion], others: Together | None) -> list[Suggestion]:
    """The suggestions for groups, less those for the `others`, which do not recur."""
    return [each for each in suggestions if not others or int(each.subject) not in others.ids]


def backtest(advice: AdviceFindings) -> str:
    """Which method makes the recommendations, and how well it did."""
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
    """Whether prefetching is worth it."""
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
    """How each way of caching did."""
    if not (test := advice.cache_backtest):
        return "The advice is the most viewed pages. The log is too small to test it."
    rates = test.hit_rate
    chosen = "a list for each frame" if test.chosen == "frame" else "one list"
    return (
        f"On the last part of the log, a cache of {counted(test.budget, 'page')} would have served "
        f"{rates['frame']:.1%} of views with a list for each frame, {rates['popularity']:.1%} with one list of "
        f"popular pages, and {rates['lru']:.1%} under LRU. The advice is {chosen}, as chosen on an earlier part."
    )


def symptom(trouble: Trouble) -> str:
    """Why a page is listed as one to restructure."""
    share = percent(trouble.share)
    usual = percent(trouble.usual)
    if trouble.reason == "outliers":
        return f"read by {trouble.count:,} of {trouble.out_of:,} outlying users ({share}, against {usual} expected)"
    return f"{trouble.count:,} of {trouble.out_of:,} users went straight back ({share}, against {usual} on the site)"
