"""Trying each method on the log's own future: fit on the start, choose on the middle, score on the end."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timeclust.advice.groups import Grouping
from timeclust.advice.options import LIST_LENGTH
from timeclust.advice.recommender import PLAIN_METHODS, Recommender
from timeclust.advice.top_pages import Cases, chances, rank
from timeclust.advice.views import Flags, UserViews
from timeclust.runtime.rates import wilson_interval
from timeclust.runtime.statistics import TO_FIT, TO_POLISH
from timeclust.runtime.workers import on_threads
from timeclust.store.advice import Backtest
from timeclust.store.record import Floats, Int32, Int64, run_starts

# The shares of the log's views after which the validation part and the test part begin.
VALIDATION_FROM = 0.55
TEST_FROM = 0.7
# A case is a hit if the page that came next was among this many suggestions.
TOP = 5
# With fewer cases or users than these in a part, there is no backtest.
FEWEST_CASES = 100
FEWEST_USERS = 20
_EM_STEPS = 40


class TimeSplit(NamedTuple):
    """The times at which the validation part and the test part begin."""

    validation: int
    test: int

    @classmethod
    def of(cls, views: UserViews) -> "TimeSplit":
        places = [int(share * len(views)) for share in (VALIDATION_FROM, TEST_FROM)]
        return cls(*np.partition(views.time, places)[places].tolist())


@dataclass(frozen=True)
class ChosenMethod:
    """The method that won on the validation part, with every method's weights and hit rate there."""

    method: str
    weights: dict[str, Floats]
    validation: dict[str, float]


def cases_from(views: UserViews, start: int, most: int = TO_POLISH) -> Int64:
    """A sample of the views whose next view is in the same visit, from `start` on, and of a page new to the user."""
    rows = np.flatnonzero(views.follows & views.is_new & (views.time >= start)) - 1
    return np.sort(np.random.default_rng(0).choice(rows, min(most, len(rows)), replace=False))


def has_enough_cases(first: UserViews, known: UserViews, whole: UserViews, split: TimeSplit) -> bool:
    """Whether each part of the log has enough cases and users for a backtest."""
    for part, start in ((known, split.validation), (whole, split.test)):
        user = part.user[cases_from(part, start)]
        if len(user) < FEWEST_CASES or np.count_nonzero(run_starts(user)) < FEWEST_USERS:
            return False
    return len(first) >= FEWEST_CASES


def choose(first: UserViews, known: UserViews, split: TimeSplit, grouping: Grouping, jobs: int) -> ChosenMethod:
    """Fit on `first`, and choose the method that does best on the rest of `known`. The test part is in neither."""
    recommender = Recommender(first, grouping, first.safe, jobs)
    weights = dict(PLAIN_METHODS)
    if grouping.metacluster.max() <= 0:
        del weights["metacluster"]
    weights["blend"] = _blend(recommender, recommender.cases(known, cases_from(known, split.validation, TO_FIT)))
    cases = recommender.cases(known, cases_from(known, split.validation))
    scores = {name: float(hits.mean()) for name, hits in _hits_of(recommender, cases, weights, jobs).items()}
    # A more elaborate method has to win by more than half a standard error.
    best = max(scores.values())
    margin = np.sqrt(best * (1 - best) / len(cases.after)) / 2
    return ChosenMethod(next(name for name, score in scores.items() if score >= best - margin), weights, scores)


def score(
    known: UserViews, whole: UserViews, split: TimeSplit, grouping: Grouping, choice: ChosenMethod, jobs: int
) -> Backtest:
    """Fit on `known`, and score each method on the test part; the chosen one also on nameable pages alone."""
    recommender = Recommender(known, grouping, known.safe, jobs)
    cases = recommender.cases(whole, cases_from(whole, split.test))
    pages, _ = rank(recommender.joined, cases, choice.weights[choice.method], LIST_LENGTH, len(whole.pages))
    named = known.nameable[pages] & (pages >= 0)
    advised = named & (np.cumsum(named, axis=1) <= TOP) & (pages == cases.next_page[:, None])
    others = {name: weights for name, weights in choice.weights.items() if name != choice.method}
    found = _hits_of(recommender, cases, others, jobs) | {choice.method: _is_among_top(pages, cases)}
    hits = {"chosen": found[choice.method], **{name: found[name] for name in choice.weights}}
    return Backtest(
        chosen=choice.method,
        cases=len(cases.after),
        hit_rate={name: float(is_hit.mean()) for name, is_hit in hits.items()},
        interval={name: _interval(is_hit, cases.user[cases.after]) for name, is_hit in hits.items()},
        validation=choice.validation,
        named_hit_rate=float(advised.any(axis=1).mean()),
    )


def _hits_of(recommender: Recommender, cases: Cases, methods: dict[str, Floats], jobs: int) -> dict[str, Flags]:
    hits = on_threads(lambda weights: _hits(recommender, cases, weights), methods.values(), jobs)
    return dict(zip(methods, hits, strict=True))


def _hits(recommender: Recommender, cases: Cases, weights: Floats) -> Flags:
    """Whether the page that came next was among the first TOP recommended, in each case."""
    pages, _ = rank(recommender.joined, cases, weights, TOP, len(recommender.allowed))
    return _is_among_top(pages, cases)


def _is_among_top(pages: Int32, cases: Cases) -> Flags:
    return (pages[:, :TOP] == cases.next_page[:, None]).any(axis=1)


def _blend(recommender: Recommender, cases: Cases) -> Floats:
    """The mixture under which the pages that came next were most likely, by expectation-maximisation."""
    given = chances(recommender.joined, cases, len(recommender.allowed))
    given = given[given.any(axis=1)]
    weights = np.full(given.shape[1], 1 / given.shape[1])
    for _ in range(_EM_STEPS if len(given) else 0):
        credit = given * weights
        weights = (credit / credit.sum(axis=1, keepdims=True)).mean(axis=0) + 1e-9
    weights = np.maximum(np.where(weights > 0.005, weights, 0), PLAIN_METHODS["popularity"] * 1e-6)
    # Likelihood rewards the first suggestion most, and five places can afford the weaker signals more say.
    flatter = [weights**power for power in (1, 0.8, 0.6)]
    return max(flatter, key=lambda candidate: _hits(recommender, cases, candidate).mean())


def _interval(hits: Flags, users: Int32) -> tuple[float, float]:
    """Wilson's 95% interval, on as many cases as they are worth given that a user's cases go together."""
    rate = float(hits.mean())
    variance = np.sum(np.bincount(users, hits - rate) ** 2) / len(hits) ** 2
    n = min(len(hits), rate * (1 - rate) / variance) if variance else len(hits)
    return wilson_interval(rate, float(n))
