"""What to say of a comparison that found nothing: the figures, and the size of change that it would have found."""

import math
import re

import numpy as np

from timeclust.changes.audience import levels
from timeclust.changes.families import Subject
from timeclust.changes.finder import ChangeFinder
from timeclust.changes.wording import amount, within_sentence
from timeclust.runtime.messages import counted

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
    site_size = _detectable(finder, finder.site)
    sizes = [_detectable(finder, group) for group in finder.groups]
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


def _detectable(finder: ChangeFinder, subject: Subject) -> float | None:
    """The rise, as a fraction, that would have been found nine times in ten, as would a fall by that fraction.

    None if it is too large to be worth stating, or if the figures themselves differ by more, as after a burst.
    """
    if finder.unlike:
        return None
    regression = finder.regression
    users = finder.daily.by_day(subject.user_days)[None]
    before, after = levels(finder, subject)
    if subject is finder.site:
        size = regression.shift(users).detectable(finder.site_critical)[0] - 1
    else:
        size = regression.shift(users, finder.totals - users).detectable(finder.critical_for([subject]))[0] - 1
        size = max(size, finder.least_move / max(before, 1e-9))
    size = math.ceil(20 * min(size, 2 * MOST_DETECTABLE)) / 20
    is_within = abs(np.log((after + 1e-9) / (before + 1e-9))) < np.log(1 + size)
    return size if size < MOST_DETECTABLE and is_within else None


def is_telling(finder: ChangeFinder) -> bool:
    """Whether a change of a stated size in all users would have been found."""
    return _detectable(finder, finder.site) is not None
