"""Counting new views as an earlier summary counted its own, so that its model can place their users."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, flag
from timeclust.logs.logins import logins_of
from timeclust.logs.rules.private import without_private_parts
from timeclust.people.select import select_people
from timeclust.people.urls import without_last_slash
from timeclust.runtime.settings import as_stored, options_from
from timeclust.store.codes import string_codes
from timeclust.store.events import Events, split_page
from timeclust.store.record import Strings
from timeclust.store.summary import Summary
from timeclust.summary import naming
from timeclust.summary.categories import UNCATEGORISED, Categories, read_categories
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
    names, unseen = Naming(names.ids[own.ids], names.names), unseen[own.ids]
    share = float(np.count_nonzero(unseen[selection.views.page] & selection.kept) / max(1, selection.kept.sum()))
    if options.top_pages:
        selection.drop("outside --top-pages", unseen[selection.views.page], by_page=True)
    people = people_in(selection, options)
    summary = summary_of(events, people, names, replace(options, window=model.window_length), None, [])
    return summary.replace(folding=model.folding, options=as_stored(options)), share


def names_like(model: Summary, pages: list[str], logins: set[str]) -> tuple[Naming, NDArray[np.bool_]]:
    """The name that each real page is counted under, and which of them the model never saw."""
    known = {name: place for place, name in enumerate(model.pages.tolist())}
    spellings = {without_last_slash(name): name for name in known}
    if path := model.options.get("categories"):
        rules = model.folding.categories
        names, otherwise = (
            (Categories.of_pairs(rules) if rules else read_categories(path)).name(pages)[0],
            UNCATEGORISED,
        )
    else:
        spelt = functools.cache(lambda name: _spelt_as(spellings, name, logins))
        names, otherwise = [_folded(page, spelt) for page in pages], RARE_PAGES
    if len(model.folding.seen):
        forms = (map(without_last_slash, each) for each in (pages, [split_page(page)[1] for page in pages]))
        seen = np.logical_or(*(np.isin(string_codes(Strings.of(each)), model.folding.seen) for each in forms))
    else:
        seen = np.array([name in known for name in names], bool)
    ids = [known.setdefault(name or otherwise, len(known)) for name in names]
    return Naming(np.array(ids, np.int32), list(known)), ~seen


def _folded(page: str, spelt: Callable[[str], str]) -> str:
    """The first name on the page's way up that the model has, or nothing."""
    coarser = itertools.accumulate(naming.folds(), lambda name, fold: fold(name), initial=page)
    return next(filter(None, map(spelt, coarser)), "")


def _spelt_as(spellings: dict[str, str], name: str, logins: set[str]) -> str:
    """A summary of one site leaves the site out, and any summary has placeholders."""
    forms = (form for whole in (name, without_private_parts(name, logins)) for form in (whole, split_page(whole)[1]))
    return next(filter(None, (spellings.get(without_last_slash(form)) for form in forms)), "")


def _require_same_pages(events: Events, model: Summary) -> None:
    if "keep_query" not in model.origin.options:
        raise DataError("the model was not made from a log, so it cannot place a log's users")
    if events.options["keep_query"] != model.origin.options["keep_query"]:
        kept = " ".join(model.origin.options["keep_query"]) or "none"
        raise DataError(f"the events were parsed with another {flag('keep_query')} than the model's, which is {kept}")
