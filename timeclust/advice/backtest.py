"""Trying each method on the log's own future: fit on the start, choose on the middle, score on the end."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timeclust.advice.groups import Grouping
from timeclust.advice.options import LIST_LENGTH
from timeclust.advice.recommender import PLAIN_METHODS, Recommender
from timeclust.advice.top_pages import Cases, chances, rank
from timeclust.advice.views import Flags, Trail
from timeclust.runtime.rates import wilson_interval
from timeclust.runtime.workers import on_threads
from timeclust.store.advice import Backtest
from timeclust.store.record import Floats, Int32, Int64, run_starts

VALIDATION_FROM = 0.55
TEST_FROM = 0.7
TOP = 5
FEWEST_CASES = 100
FEWEST_USERS = 20
MOST_CASES = 50_000
TUNING_CASES = 8000
_EM_STEPS = 40


class Split(NamedTuple):
    """The times at which the validation part and the test part begin."""

    validation: int
    test: int

    @classmethod
    def of(cls, trail: Trail) -> "Split":
        places = [int(share * len(trail)) for share in (VALIDATION_FROM, TEST_FROM)]
        return cls(*np.partition(trail.views.time, places)[places].tolist())


@dataclass(frozen=True)
class Choice:
    method: str
    weights: dict[str, Floats]
    validation: dict[str, float]


def cases_from(trail: Trail, start: int, most: int = MOST_CASES) -> Int64:
    """A sample of the views whose next view is in the same visit, from `start` on, and of a page new to the user."""
    views = np.flatnonzero(trail.follows & trail.is_new & (trail.views.time >= start)) - 1
    return np.sort(np.random.default_rng(0).choice(views, min(most, len(views)), replace=False))


def can_tell(first: Trail, known: Trail, whole: Trail, split: Split) -> bool:
    """Whether each part of the log has enough cases and users for a backtest."""
    users = [part.views.user[cases_from(part, start)] for part, start in zip((known, whole), split, strict=True)]
    enough = all(len(each) >= FEWEST_CASES and np.count_nonzero(run_starts(each)) >= FEWEST_USERS for each in users)
    return enough and len(first) >= FEWEST_CASES


def choose(first: Trail, known: Trail, split: Split, grouping: Grouping, jobs: int) -> Choice:
    """Fit on `first`, and choose the method that does best on the rest of `known`. The test part is in neither."""
    recommender = Recommender(first, grouping, first.safe, jobs)
    weights = {
        name: each for name, each in PLAIN_METHODS.items() if name != "metacluster" or grouping.metacluster.max() > 0
    }
    weights["blend"] = _blend(recommender, recommender.cases(known, cases_from(known, split.validation, TUNING_CASES)))
    cases = recommender.cases(known, cases_from(known, split.validation))
    scores = {name: float(each.mean()) for name, each in _hits_of(recommender, cases, weights, jobs).items()}
    # A more elaborate method has to win by more than half a standard error.
    best = max(scores.values())
    margin = np.sqrt(best * (1 - best) / len(cases.after)) / 2
    return Choice(next(name for name, score in scores.items() if score >= best - margin), weights, scores)


def score(known: Trail, whole: Trail, split: Split, grouping: Grouping, choice: Choice, jobs: int) -> Backtest:
    """Fit on `known`, and score each method on the test part; the chosen one also on nameable pages alone."""
    recommender = Recommender(known, grouping, known.safe, jobs)
    cases = recommender.cases(whole, cases_from(whole, split.test))
    pages, _ = rank(recommender.library, cases, choice.weights[choice.method], LIST_LENGTH, len(whole.pages))
    named = known.nameable[pages] & (pages >= 0)
    advised = named & (np.cumsum(named, axis=1) <= TOP) & (pages == cases.page[cases.after + 1, None])
    hits = _hits_of(recommender, cases, choice.weights, jobs)
    hits = {"chosen": hits[choice.method], **hits}
    return Backtest(
        chosen=choice.method,
        cases=len(cases.after),
        hit_rate={name: float(each.mean()) for name, each in hits.items()},
        interval={name: _interval(each, cases.user[cases.after]) for name, each in hits.items()},
        validation=choice.validation,
        named_hit_rate=float(advised.any(axis=1).mean()),
    )


def _hits_of(recommender: Recommender, cases: Cases, methods: dict[str, Floats], jobs: int) -> dict[str, Flags]:
    hits = on_threads(lambda weights: _hits(recommender, cases, weights), methods.values(), jobs)
    return dict(zip(methods, hits, strict=True))


def _hits(recommender: Recommender, cases: Cases, weights: Floats) -> Flags:
    """Whether the page that came next was among the first TOP recommended, in each case."""
    pages, _ = rank(recommender.library, cases, weights, TOP, len(recommender.allowed))
    return (pages == cases.page[cases.after + 1, None]).any(axis=1)


def _blend(recommender: Recommender, cases: Cases) -> Floats:
    """The mixture under which the pages that came next were most likely, by expectation-maximisation."""
    given = chances(recommender.library, cases, len(recommender.allowed))
    given = given[given.any(axis=1)]
    weights = np.full(given.shape[1], 1 / given.shape[1])
    for _ in range(_EM_STEPS if len(given) else 0):
        credit = given * weights
        weights = (credit / credit.sum(axis=1, keepdims=True)).mean(axis=0) + 1e-9
    weights = np.maximum(np.where(weights > 0.005, weights, 0), PLAIN_METHODS["popularity"] * 1e-6)
    # Likelihood rewards the first suggestion most, and five places can afford the weaker clues more say.
    return max((weights**power for power in (1, 0.8, 0.6)), key=lambda each: _hits(recommender, cases, each).mean())


def _interval(hits: Flags, users: Int32) -> tuple[float, float]:
    """Wilson's 95% interval, on as many cases as they are worth given that a user's cases go together."""
    rate = float(hits.mean())
    variance = np.sum(np.bincount(users, hits - rate) ** 2) / len(hits) ** 2
    n = min(len(hits), rate * (1 - rate) / variance) if variance else len(hits)
    return wilson_interval(rate, float(n))
