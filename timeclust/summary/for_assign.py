"""Counting new views as an earlier summary counted its own, so that its model can place their users."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, flag
from timeclust.people.filters import select_people
from timeclust.people.public import Publicity
from timeclust.people.urls import paths_of, without_queries
from timeclust.runtime.option_values import as_stored, options_from
from timeclust.store.events import Events
from timeclust.store.record import Int32, Int64, Strings
from timeclust.store.strings import joined, taken
from timeclust.store.summary import Summary
from timeclust.summary import page_names
from timeclust.summary.categories import Categories, read_categories
from timeclust.summary.options import SummaryOptions
from timeclust.summary.page_names import RARE_PAGES, Naming
from timeclust.summary.shown_names import name_codes
from timeclust.summary.summarize import people_in, summary_of


def summarize_like(events: Events, model: Summary) -> tuple[Summary, float]:
    """A summary whose pages begin with the model's, and the share of its views on pages that the model never saw."""
    _require_same_pages(events, model)
    # These chose whom to fit the model on. Anyone else may be placed.
    options = replace(options_from(SummaryOptions, model.options), since=None, until=None, top_users=None)
    publicity = Publicity.of(events, options.min_page_users)
    funnel = select_people(events, options, publicity, model.embedded)
    own = page_names.own_names(events, options.merge_sites)
    names, unseen = names_like(model, own.names, events)
    names = own.then(names)
    unseen = unseen[own.ids]
    share = float(np.count_nonzero(unseen[funnel.views.page] & funnel.kept) / max(1, funnel.kept.sum()))
    if options.top_pages:
        funnel.drop("outside --top-pages", unseen[funnel.views.page], by_page=True)
    people = people_in(funnel, options, publicity)
    # The model's pages come first. Any other is a category, or the fold of all rare pages.
    more = taken(names.names, np.arange(len(model.pages), len(names.names)))
    shown = joined(model.shown_pages, more)
    counted = np.append(_counted_codes(model), name_codes(more))
    summary = summary_of(funnel.events, people, names, shown, replace(options, window=model.window_length), None, [])
    return summary.replace(folding=model.folding.replace(counted=counted), options=as_stored(options)), share


def names_like(model: Summary, pages: Strings, events: Events) -> tuple[Naming, NDArray[np.bool_]]:
    """The name that each of the events' real `pages` is counted under, and which of them the model never saw."""
    if events.content_queries and not model.origin.content_queries:
        pages = without_queries(pages)
    if path := model.options.get("categories"):
        rules = model.folding.categories
        categories = Categories.of_pairs(rules) if rules else read_categories(path)
        names = Naming.of(categories.name(pages.tolist(), any_query=events.content_queries)[0])
        named = Naming.of(joined(model.pages, names.names))
        ids = named.ids[len(model.pages) :][names.ids]
        known = ids < len(model.pages)
    else:
        ids = _first_known(pages, page_names.folds(pages), _counted_codes(model))
        known = ids >= 0
        named = Naming.of(model.pages if known.all() else joined(model.pages, Strings.of([RARE_PAGES])))
        ids[~known] = named.ids[-1:]
    if len(model.folding.seen):
        known = _place_in(model.folding.seen, pages) >= 0
    return Naming(ids, named.names), ~known


def _counted_codes(model: Summary) -> Int64:
    return model.folding.counted if len(model.folding.counted) else name_codes(model.pages)


def _place_in(codes: Int64, names: Strings) -> Int32:
    """The place of each name's code, or -1. A summary of a single site spells its names without the site."""
    order = np.argsort(codes, kind="stable")
    paths = paths_of(names)
    ordered = np.append(codes[order], -1)
    places = np.append(order, -1).astype(np.int32)
    found = np.full(len(names), -1, np.int32)
    for form in [names] if paths is names else [paths, names]:
        wanted = name_codes(form)
        # A search is fastest in order.
        rows = np.argsort(wanted)
        at = np.searchsorted(ordered[:-1], wanted[rows])
        is_there = ordered[at] == wanted[rows]
        found[rows[is_there]] = places[at[is_there]]
    return found


def _first_known(names: Strings, folds: Sequence[Callable[[Strings], Strings]], known: Int64) -> Int32:
    """The place in `known` of the code of the first name on each name's way up that is there, or -1."""
    found = _place_in(known, names)
    rest = np.flatnonzero(found < 0)
    if len(rest) and folds:
        coarser = Naming.of(folds[0](taken(names, rest)))
        found[rest] = _first_known(coarser.names, folds[1:], known)[coarser.ids]
    return found


def _require_same_pages(events: Events, model: Summary) -> None:
    if "keep_query" not in model.origin.options:
        raise DataError("the model was not made from a log, so it cannot place a log's users")
    if events.options["keep_query"] != model.origin.options["keep_query"]:
        kept = " ".join(model.origin.options["keep_query"]) or "none"
        raise DataError(f"the events were parsed with another {flag('keep_query')} than the model's, which is {kept}")
