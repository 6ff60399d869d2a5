"""Counts as sparse rows, on the scale that an algorithm reads them in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.options import MIXTURE, PAPER_ALGORITHMS
from timeclust.clustering.rows import Rows, Values, sparse_rows, totals_by
from timeclust.runtime.sorting import renumber
from timeclust.store.record import Int32
from timeclust.store.summary import Counts
from timeclust.summary.counting import MOST_PAGES_A_VISIT

# A user counts as this many visits at most, so that staff and proxies do not rule.
MOST_VISITS = 8


def scale_for(algorithm: str, given: str | None) -> str:
    """What `--scale` comes to: `counts`, `profile`, or `visits`, which is what `profile` means for a mixture."""
    scale = given or ("counts" if algorithm in PAPER_ALGORITHMS else "profile")
    return "visits" if (algorithm, scale) == (MIXTURE, "profile") else scale


@dataclass(frozen=True)
class Tables:
    """The first paper's tables, with a row for each value of `counts.user`."""

    counts: Counts
    scale: str

    @property
    def n_rows(self) -> int:
        return int(self.counts.user[-1]) + 1

    @cached_property
    def n_visits(self) -> Int32 | None:
        """Each row's visits, if the tables count by visits and the summary has any."""
        if self.scale != "visits" or not self.counts.visits.any():
            return None
        return totals_by(self.counts.user, self.counts.visits, self.n_rows)

    @cached_property
    def pages(self) -> Rows:
        """The paper's PV: user by page."""
        if self.scale != "visits":
            return self._rows(self.counts.page, self.counts.views)
        return self._rows(self.counts.page, self.counts.readings, self._share_counted(MOST_PAGES_A_VISIT))

    @cached_property
    def time(self) -> Rows:
        """The paper's TV: user by frame."""
        if self.scale != "visits":
            return self._rows(self.counts.frame, self.counts.views)
        visits = self.counts.views if self.n_visits is None else self.counts.visits
        return self._rows(self.counts.frame, visits, self._share_counted(1))

    @cached_property
    def pair(self) -> Int32:
        """The feature of PTV that each count is at."""
        n_frames = int(self.counts.frame.max(initial=0)) + 1
        n_pairs = (int(self.counts.page.max(initial=0)) + 1) * n_frames
        pairs = self.counts.page.astype(np.int64) * n_frames + self.counts.frame
        if n_pairs > 4 * len(pairs):
            return np.unique(pairs, return_inverse=True)[1].astype(np.int32)
        ids = pairs.astype(np.int32)
        renumber(n_pairs, ids)
        return ids

    @cached_property
    def pages_over_time(self) -> Rows:
        """The paper's PTV: user by pair of page and frame."""
        return self._rows(self.pair, self.counts.views)

    def pairs(self) -> tuple[Int32, Int32]:
        """The page and the frame of each feature of PTV."""
        count_at = np.empty(int(self.pair.max()) + 1, np.int64)
        count_at[self.pair] = np.arange(len(self.pair))
        return self.counts.page[count_at], self.counts.frame[count_at]

    def _share_counted(self, views_a_visit: int) -> Values:
        """The share of each row that counts under MOST_VISITS. Without visits, this many views pass for one."""
        totals = self.n_visits
        most = MOST_VISITS
        if totals is None:
            totals = totals_by(self.counts.user, self.counts.views, self.n_rows)
            most *= views_a_visit
        return np.divide(most, np.maximum(totals, most), dtype=np.float32)

    def _rows(self, feature: Int32, amounts: NDArray[Any], factors: Values | None = None) -> Rows:
        profile = self.scale == "profile"
        return sparse_rows(self.counts.user, feature, amounts, self.n_rows, profile=profile, factors=factors)
