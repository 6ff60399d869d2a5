"""What to say of a comparison that found nothing: the figures, and the size of change that it would have found."""

import math
import re

import numpy as np

from timeclust.changes.audience import levels
from timeclust.changes.families import Subject
from timeclust.changes.finder import ChangeFinder
from timeclust.changes.wording import amount, within_sentence
from timeclust.runtime.messages import counted
from timeclust.store.record import Floats

# A comparison that could miss a doubling cannot say that nothing changed.
MOST_DETECTABLE = 1.0


def figures(finder: ChangeFinder) -> str:
    """A sentence with the site's users a day."""
    before, after = levels(finder, finder.site)
    return f"There were {amount(after)} users a day, against {amount(before)}."


def without_figures(text: str) -> str:
    """An outcome less the sentence of `figures`, for a reader who has just been given the plain figures."""
    return re.sub(r"There were \S+ users a day, against \S+ ", "", text)


def outcome(finder: ChangeFinder) -> str:
    """The site's figures, and what is known of it and of its groups."""
    sentences = [figures(finder)]
    site_size = _detectable_in_site(finder)
    sizes = _detectable_in_groups(finder)
    seen = [f"{site_size:.0%} in all users"] if site_size else []
    if group_sizes := list(filter(None, sizes)):
        assert finder.daily.clusters
        are_all = len(group_sizes) == len(finder.daily.clusters.groups.names)
        which = "any group" if are_all else f"{len(group_sizes)} of the groups"
        seen.append(f"{max(group_sizes):.0%} in {which}")
    if not (site_size or finder.unlike):
        sentences.append("The days are too few or too uneven to tell whether the audience changed in size.")
    if seen:
        lead = "No change stood out" if site_size else "No group stood out from the rest"
        sentences.append(f"{lead}, though a change of {' or '.join(seen)} would have.")
    if unsure := [group for group, size in zip(finder.groups, sizes, strict=True) if not size]:
        sentences.append(_largest_move(finder, unsure))
    return " ".join(sentences)


def _largest_move(finder: ChangeFinder, groups: list[Subject]) -> str:
    group = max(groups, key=lambda group: abs(finder.move_of(group.user_days)))
    before, after = map(amount, levels(finder, group))
    lead = f"Of {counted(len(groups), 'group')} where a change cannot be ruled out, " if len(groups) > 1 else ""
    title = within_sentence(group.title) if lead else group.title
    if before == after:
        doubt = "" if lead else ", but a change cannot be ruled out"
        return f"{lead}{title} had {after} users a day in both spans{doubt}."
    doubt = "" if lead else ", which may be chance"
    return f"{lead}{title} had {after} users a day, against {before}{doubt}."


def _detectable_in_site(finder: ChangeFinder) -> float | None:
    """The rise, as a fraction, that would have been found nine times in ten, as would a fall by that fraction."""
    if finder.unlike:
        return None
    users = finder.daily.table([finder.site.user_days])
    return _worth_stating(finder, users[0], finder.regression.shift(users).detectable(finder.site_critical)[0] - 1)


def _detectable_in_groups(finder: ChangeFinder) -> list[float | None]:
    """The same for each group, which must also move by enough users."""
    if finder.unlike or not finder.groups:
        return [None] * len(finder.groups)
    regression = finder.regression
    users = finder.daily.table([group.user_days for group in finder.groups])
    sizes = regression.shift(users, finder.totals - users).detectable(finder.critical_for(finder.groups)) - 1
    sizes = np.maximum(sizes, finder.least_move / np.maximum(users @ regression.before, 1e-9))
    return [_worth_stating(finder, row, size) for row, size in zip(users, sizes.tolist(), strict=True)]


def _worth_stating(finder: ChangeFinder, users: Floats, size: float) -> float | None:
    """The size, rounded up. None if it is too large, or if the daily `users` differ by more, as after a burst."""
    before = users @ finder.regression.before
    after = users @ finder.regression.after
    size = math.ceil(20 * min(size, 2 * MOST_DETECTABLE)) / 20
    is_within = abs(np.log((after + 1e-9) / (before + 1e-9))) < np.log(1 + size)
    return size if size < MOST_DETECTABLE and is_within else None


def is_telling(finder: ChangeFinder) -> bool:
    """Whether a change of a stated size in all users would have been found."""
    return _detectable_in_site(finder) is not None
