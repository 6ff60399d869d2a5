"""Counting new views as an earlier summary counted its own, so that its model can place their users."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, flag
from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private import without_private_parts
from timeclust.people.select import select_people
from timeclust.people.urls import outlines_of, paths_of, without_last_slashes
from timeclust.runtime.settings import as_stored, options_from
from timeclust.store.codes import string_codes
from timeclust.store.events import Events
from timeclust.store.record import Int32, Int64, Strings
from timeclust.store.summary import Summary
from timeclust.store.texts import joined, locate, taken
from timeclust.summary import naming
from timeclust.summary.categories import Categories, read_categories
from timeclust.summary.naming import RARE_PAGES, Naming
from timeclust.summary.options import SummaryOptions
from timeclust.summary.summarize import people_in, summary_of


def summarize_like(events: Events, model: Summary) -> tuple[Summary, float]:
    """A summary whose pages begin with the model's, and the share of its views on pages that the model never saw."""
    _require_same_pages(events, model)
    # These chose whom to fit the model on. Anyone else may be placed.
    options = replace(options_from(SummaryOptions, model.options), since=None, until=None, top_users=None)
    selection = select_people(events, options, model.embedded)
    own = naming.own_names(events, options.merge_sites)
    names, unseen = names_like(model, own.names, logins_of(events))
    names, unseen = own.then(names), unseen[own.ids]
    share = float(np.count_nonzero(unseen[selection.views.page] & selection.kept) / max(1, selection.kept.sum()))
    if options.top_pages:
        selection.drop("outside --top-pages", unseen[selection.views.page], by_page=True)
    people = people_in(selection, options)
    summary = summary_of(events, people, names, replace(options, window=model.window_length), None, [])
    return summary.replace(folding=model.folding, options=as_stored(options)), share


def names_like(model: Summary, pages: Strings, logins: set[str]) -> tuple[Naming, NDArray[np.bool_]]:
    """The name that each real page is counted under, and which of them the model never saw."""
    if path := model.options.get("categories"):
        rules = model.folding.categories
        names = Naming.of((Categories.of_pairs(rules) if rules else read_categories(path)).name(pages.tolist())[0])
        named = Naming.of(joined(model.pages, names.names))
        ids = named.ids[len(model.pages) :][names.ids]
        known = ids < len(model.pages)
    else:
        ids = _first_known(pages, naming.folds(pages), without_last_slashes(model.pages), logins)
        known = ids >= 0
        named = Naming.of(joined(model.pages, Strings.of([RARE_PAGES] * (not known.all()))))
        ids[~known] = named.ids[-1:]
    if len(model.folding.seen):
        known = np.zeros(len(pages), bool)
        for form in _forms(pages):
            known |= _are_among(string_codes(form), model.folding.seen)
    return Naming(ids, named.names), ~known


def _forms(names: Strings) -> list[Strings]:
    """How a summary may spell these names: whole or, as one of a single site does, without the site."""
    paths = paths_of(names)
    return [without_last_slashes(each) for each in ([names] if paths is names else [names, paths])]


def _are_among(codes: Int64, among: Int64) -> NDArray[np.bool_]:
    """`among` is sorted, and is searched fastest in order."""
    order, found = np.argsort(codes), np.empty(len(codes), bool)
    found[order] = np.append(among, -1)[np.searchsorted(among, codes[order])] == codes[order]
    return found


def _place_in(known: Strings, names: Strings) -> Int32:
    found = [locate(form, known) for form in _forms(names)]
    return np.where(found[0] >= 0, found[0], found[-1])


def _first_known(
    names: Strings, folds: Sequence[Callable[[Strings], Strings]], known: Strings, logins: set[str]
) -> Int32:
    """The place in `known` of the first name on each name's way up that is there, or -1."""
    found = _place_in(known, names)
    rest = np.flatnonzero(found < 0)
    if not len(rest):
        return found
    names = taken(names, rest)
    if folds:
        coarser = Naming.of(folds[0](names))
        found[rest] = _first_known(coarser.names, folds[1:], known, logins)[coarser.ids]
    # A name with its placeholders comes before any fold of it. They are slow to find, and seldom change the answer.
    doubtful = _fit_another(names, known, found[rest])
    shown = _place_in(known, Strings.of(without_private_parts(name, logins) for name in taken(names, doubtful)))
    found[rest[doubtful][shown >= 0]] = shown[shown >= 0]
    return found


def _fit_another(names: Strings, known: Strings, found: Int32) -> NDArray[np.bool_]:
    """Marks the names that equal a known one but for its placeholders, where that is not the one `found` for them."""
    by_blanks = defaultdict(list)
    for place, name in enumerate(known):
        parts = enumerate(re.split("[/?&;=]", name))
        if blanks := sum({1 << min(at, 62) for at, part in parts if part.startswith(":")}):
            by_blanks[blanks].append(place)
    fit = np.zeros(len(names), bool)
    for form in _forms(names) if by_blanks else []:
        for blanks, group in by_blanks.items():
            outlines = outlines_of(taken(known, np.array(group)), blanks)
            order, codes = np.argsort(outlines), outlines_of(form, blanks)
            first, last = (np.searchsorted(outlines[order], codes, side) for side in ("left", "right"))
            fit |= last - first > (np.array(group)[order][last - 1] == found)
    return fit


def _require_same_pages(events: Events, model: Summary) -> None:
    if "keep_query" not in model.origin.options:
        raise DataError("the model was not made from a log, so it cannot place a log's users")
    if events.options["keep_query"] != model.origin.options["keep_query"]:
        kept = " ".join(model.origin.options["keep_query"]) or "none"
        raise DataError(f"the events were parsed with another {flag('keep_query')} than the model's, which is {kept}")
