"""The views that are still in play, and the funnel that says where the others went."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.ordering import by_user_and
from timeclust.store.events import FROM_TABLE, Events, Views
from timeclust.store.interning import select
from timeclust.store.record import run_starts
from timeclust.store.summary import Dropped, Embedded, Step, line_steps

VISIT_GAP = 30 * 60


class Selection:
    """`views` is sorted by user and then time. A view is in play where `kept` is set."""

    def __init__(self, events: Events) -> None:
        self.events = events
        self.views = by_user_and(events.views, "time")
        self.kept = np.ones(len(self.views), bool)
        self.in_scope = self.kept.copy()  # Those, and the views that are out of play only for their page.
        self.funnel = line_steps(events.lines, events.dropped)
        self.notices: list[str] = []
        self.embedded: list[Embedded] = []
        self.is_page = np.ones(len(events.pages), bool)  # Not a machine endpoint, and not embedded.
        self.on_site = np.ones(len(events.pages), bool)
        self.from_table = self.users_showing(FROM_TABLE)  # Rules that need a server's evidence pass these users by.
        self.last_step = np.full(len(events.users), -1, np.int32)  # The last that took any of a user's views.

    def per_user(self, flags: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
        """Each user's number of views in play, or of those among them that are flagged."""
        counted = self.kept if flags is None else self.kept & flags
        return np.bincount(self.views.user[counted], minlength=len(self.events.users))

    def count_users_from_here(self) -> None:
        self.funnel.append(Step("users", "users", 0, self._n_users(), self.funnel[-1].lines))

    def drop(self, name: str, views: NDArray[np.bool_], *, by_page: bool = False) -> None:
        """Take the flagged views out of play, as one step of the funnel."""
        if not by_page:
            self.in_scope &= ~views
        last = self.funnel[-1]
        views = views & self.kept
        self.last_step[self.views.user[views]] = len(self.funnel)
        self.kept ^= views
        n_views = int(np.count_nonzero(self.kept))
        if last.unit == "views":
            self._record(name, n_views, n_views)
        else:
            self._record(name, last.remaining if n_views == last.lines else self._n_users(), n_views)

    def from_logs(self, views: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The flagged views, less those of a table's users."""
        return views & ~self.from_table[self.views.user] if self.from_table.any() else views

    def drop_users(self, name: str, users: NDArray[np.bool_]) -> None:
        self.drop(name, users[self.views.user] if users.any() else np.zeros(len(self.views), bool))

    def dropped(self) -> Dropped:
        gone = np.flatnonzero((self.last_step >= 0) & (self.per_user() == 0))
        return Dropped(select(self.events.users, gone), self.last_step[gone])

    def users_showing(self, sign: int) -> NDArray[np.bool_]:
        evidence, showing = self.events.evidence, np.zeros(len(self.events.users), bool)
        showing[evidence.user[evidence.signs & sign != 0]] = True
        return showing

    def remaining(self) -> Views:
        """The views in play. They are moved up in place, to save a copy, so this is the selection's last use."""
        n_kept = int(np.count_nonzero(self.kept))
        for column in self.views.columns():
            column[:n_kept] = column[self.kept]
        return self.views.take(slice(n_kept))

    def _n_users(self) -> int:
        return int(np.count_nonzero(run_starts(self.views.user[self.kept])))

    def _record(self, name: str, remaining: int, lines: int) -> None:
        last = self.funnel[-1]
        self.funnel.append(Step(name, last.unit, last.remaining - remaining, remaining, lines))


def visit_starts(user: NDArray[Any], time: NDArray[Any]) -> NDArray[np.bool_]:
    """Marks the first view of each visit, among views sorted by user and time."""
    starts = run_starts(user)
    starts[1:] |= np.diff(time) > VISIT_GAP
    return starts
