"""The views that are still in play, and the funnel that says where the others went."""

import numpy as np
from numpy.typing import NDArray

from timeclust.runtime.kernels import kernel
from timeclust.runtime.ordering import by_user_and, counts_of, keep_in_place
from timeclust.store.events import FROM_TABLE, Events, Views
from timeclust.store.record import Int32, Int64
from timeclust.store.summary import Dropped, Embedded, Step, line_steps
from timeclust.store.texts import taken

VISIT_GAP = 30 * 60


class Selection:
    """The events' views, sorted by user and then time. A view is in play where `kept` is set, until `drop`."""

    def __init__(self, events: Events, jobs: int = 1) -> None:
        self.events = events
        self.views = by_user_and(events.views, "time", jobs)
        self.kept = np.ones(len(self.views), bool)
        self.in_scope = self.kept.copy()  # Those, and the views that are out of play only for their page.
        self._n_views = counts_of(self.views.user, len(events.users))
        self.funnel = line_steps(events.lines, events.dropped)
        self.notices: list[str] = []
        self.embedded: list[Embedded] = []
        self.is_page = np.ones(len(events.pages), bool)  # Not a machine endpoint, and not embedded.
        self.on_site = np.ones(len(events.pages), bool)
        self.from_table = self.users_showing(FROM_TABLE)  # Rules that need a server's evidence pass these users by.
        self.last_step = np.full(len(events.users), -1, np.int32)  # The last that took any of a user's views.

    def per_user(self) -> NDArray[np.int64]:
        """Each user's number of views in play. The array changes as views are dropped."""
        return self._n_views

    def count_users_from_here(self) -> None:
        """Make the funnel's later steps count users in place of views."""
        self.funnel.append(Step("users", "users", 0, self._n_users(), self.funnel[-1].lines))

    def drop(self, name: str, views: NDArray[np.bool_], *, by_page: bool = False) -> None:
        """Take the flagged views out of play, as one step of the funnel."""
        rows = np.flatnonzero(views)
        if not by_page:
            self.in_scope[rows] = False
        rows = rows[self.kept[rows]]
        self.kept[rows], users, last = False, self.views.user[rows], self.funnel[-1]
        self.last_step[users] = len(self.funnel)
        np.subtract.at(self._n_views, users, 1)
        n_views = int(self._n_views.sum())
        remaining = n_views if last.unit == "views" else self._n_users()
        self.funnel.append(Step(name, last.unit, last.remaining - remaining, remaining, n_views))

    def from_logs(self, views: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The flagged views, less those of a table's users."""
        return views & ~self.from_table[self.views.user] if self.from_table.any() else views

    def drop_users(self, name: str, users: NDArray[np.bool_]) -> None:
        self.drop(name, users[self.views.user] if users.any() else np.zeros(len(self.views), bool))

    def dropped(self) -> Dropped:
        """The users with no view left, and the step that took their last."""
        gone = np.flatnonzero((self.last_step >= 0) & (self.per_user() == 0))
        return Dropped(taken(self.events.users, gone), self.last_step[gone])

    def users_showing(self, sign: int) -> NDArray[np.bool_]:
        evidence, showing = self.events.evidence, np.zeros(len(self.events.users), bool)
        showing[evidence.user[evidence.signs & sign != 0]] = True
        return showing

    def remaining(self) -> Views:
        """The views in play. They are moved up in place, to save a copy, so this is the selection's last use."""
        return keep_in_place(self.views, self.kept)

    def _n_users(self) -> int:
        return int(np.count_nonzero(self._n_views))


def visit_starts(user: Int32, time: Int64) -> NDArray[np.bool_]:
    """Marks the first view of each visit, among views sorted by user and time."""
    starts = np.ones(len(user), bool)
    _mark_visits(user, time, starts)
    return starts


@kernel
def _mark_visits(user: Int32, time: Int64, starts: NDArray[np.bool_]) -> None:
    for view in range(1, len(user)):
        starts[view] = (user[view] != user[view - 1]) | (time[view] - time[view - 1] > VISIT_GAP)
