"""What a mixture is fitted to: rows of counts, their weights, and the prior."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.products import row_totals, sums_by_label
from timeclust.clustering.rows import Rows
from timeclust.clustering.tables import Tables
from timeclust.store.record import Floats, Int32, sum_by

# The pseudo-counts that each group's pages and frames start from. They are shared out as the whole site's views are.
PAGE_PRIOR = 20.0
FRAME_PRIOR = 50.0
# In a fit, one visit counts as this many pages at most, since links make its pages go together on any site...
MOST_PAGES_A_VISIT = 2.5
# ...and a user as this many pages and visits, or heavy users get groups of their own.
MOST_A_USER = 4.0
# Fewer users than this need all that they read to show any groups, so their limits on pages are higher in proportion.
USERS_FOR_FULL_LIMITS = 500


def aspect_weights(alpha: float) -> tuple[float, float]:
    """The weights of pages and of frames. The heavier counts in full, so that α = 0.5 is the plain likelihood."""
    heavier = max(alpha, 1 - alpha)
    return alpha / heavier, (1 - alpha) / heavier


class Aspect(NamedTuple):
    """Pages or frames. Each group has a distribution over an aspect's features."""

    rows: Rows
    weight: float  # Of its log-likelihood.
    prior: Floats  # The pseudo-count of each feature.
    n_parts: int = 1  # The features are this many equal runs, each with a distribution of its own.

    @classmethod
    def of(cls, rows: Rows, weight: float, pseudo_counts: float, n_parts: int = 1) -> "Aspect":
        """An aspect whose prior is in proportion to the rows' totals."""
        totals = sums_by_label(rows, np.zeros(rows.n_rows, np.int32), np.ones(rows.n_rows), 1)[0]
        # A feature that no row has still needs a chance above zero.
        totals += 1e-6
        return cls(rows, weight, pseudo_counts * totals / totals.sum(), n_parts)

    def log_shares(self, counts: Floats) -> Floats:
        """The log of each feature's share of its part. The features are the last axis."""
        parts = counts.reshape(*counts.shape[:-1], self.n_parts, -1)
        logs = np.log(parts)
        logs -= np.log(parts.sum(axis=-1, keepdims=True))
        return logs.reshape(counts.shape)


@dataclass(frozen=True, eq=False)
class Data:
    """Rows in one or two aspects. A row may count for less than one user."""

    aspects: tuple[Aspect, ...]  # Pages, and then frames if they count.
    weights: Floats

    @classmethod
    def of(cls, tables: Tables, alpha: float) -> "Data":
        """Pages and frames, weighted by α."""
        of_pages, of_frames = aspect_weights(alpha)
        aspects = [Aspect.of(_pages_to_fit(tables), of_pages, PAGE_PRIOR)]
        if of_frames:
            aspects.append(Aspect.of(_frames_to_fit(tables), of_frames, FRAME_PRIOR))
        return cls(tuple(aspects), np.ones(tables.n_rows))

    @classmethod
    def of_parts(cls, rows: Rows, n_parts: int) -> "Data":
        """Rows whose features come in parts. Which parts a row has any of says nothing about its group."""
        return cls((Aspect.of(rows, 1.0, PAGE_PRIOR, n_parts),), np.ones(rows.n_rows))

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @cached_property
    def log_prior_of_site(self) -> float:
        """The log prior of a group that is like the whole site."""
        return sum(
            aspect.weight * float(np.sum(aspect.prior * aspect.log_shares(aspect.prior))) for aspect in self.aspects
        )

    def take(self, rows: NDArray[np.integer] | slice, weights: Floats | None = None) -> "Data":
        """Some of the rows, with the same prior, and with new `weights` if they are given."""
        aspects = tuple(aspect._replace(rows=aspect.rows.take(rows)) for aspect in self.aspects)
        return Data(aspects, self.weights[rows] if weights is None else weights)

    def packed(self) -> "Data":
        """A copy whose rows lie together in memory."""
        return replace(self, aspects=tuple(aspect._replace(rows=aspect.rows.packed()) for aspect in self.aspects))

    def by_size(self) -> "Data":
        """A packed copy with rows of one size side by side, so that the processor can tell where each one ends."""
        sizes = [np.minimum(aspect.rows.sizes, 255).astype(np.uint8) for aspect in reversed(self.aspects)]
        return self.take(np.lexsort(sizes)).packed()

    def pooled(self, most_pages: int) -> tuple["Data", Int32]:
        """A packed copy in which all but the commonest pages count as one, and the page that each has become."""
        pages, *frames = self.packed().aspects
        kept = np.argsort(-pages.prior, kind="stable")[:most_pages]
        page_of = np.full(len(pages.prior), len(kept), np.int32)
        page_of[kept] = np.arange(len(kept))
        prior = sum_by(page_of, pages.prior)
        rows = pages.rows._replace(features=page_of[pages.rows.features], n_features=len(prior))
        return replace(self, aspects=(pages._replace(rows=rows, prior=prior), *frames)), page_of


def _pages_to_fit(tables: Tables) -> Rows:
    if tables.n_visits is None:
        return tables.pages
    totals = row_totals(tables.pages)
    most = np.where(tables.n_visits > 1, _most_a_user(totals), MOST_PAGES_A_VISIT)
    most *= max(1, USERS_FOR_FULL_LIMITS / tables.n_rows)
    return tables.pages.scaled(np.minimum(1, most / totals))


def _frames_to_fit(tables: Tables) -> Rows:
    """One visit cannot show a habit, so each user's first does not count."""
    if tables.n_visits is None:
        return tables.time
    totals = np.maximum(row_totals(tables.time), 1)
    return tables.time.scaled(np.minimum(totals - 1, _most_a_user(totals)) / totals)


def _most_a_user(totals: Floats) -> float:
    """On a site whose users are mostly regulars, only those above the median are heavy."""
    return max(MOST_A_USER, float(np.median(totals)))
