"""The errors that people met, by status, method and URL, with what led them there."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.people.funnel import Funnel
from timeclust.people.public import Publicity
from timeclust.people.referrers import paths_in
from timeclust.people.sources import search_engines
from timeclust.people.urls import paths_of, sites_of, without_www
from timeclust.runtime.sorting import counts_of
from timeclust.store.events import DAY, FROM_TABLE, Errors, Events, Views
from timeclust.store.hourly import CLIENT_ERRORS, HOUR, SERVER_ERRORS
from timeclust.store.problems import Meetings, ProblemRows, Problems
from timeclust.store.record import Int32, Int64, Strings, distinct_rows, run_starts
from timeclust.store.strings import joined, locate, taken
from timeclust.summary.page_names import Naming, folds, have_several_sites
from timeclust.summary.shown_names import public_forms


class ErrorContext(NamedTuple):
    """What problems need from the funnel. Users are numbered as in the events."""

    errors: Errors
    is_own: NDArray[np.bool_]  # Of each of the events' hosts.
    n_errors: int  # Of all lines.
    publicity: Publicity


def error_context(funnel: Funnel, errors: Errors, publicity: Publicity) -> ErrorContext:
    """People's `errors`, with what it takes to name them and to set them against all errors."""
    rows = funnel.events.hourly.rows
    is_error = np.isin(rows.kind, (CLIENT_ERRORS, SERVER_ERRORS)) & funnel.span.overlaps(rows.hour, HOUR)
    return ErrorContext(errors, funnel.referrers.is_own, int(rows.lines[is_error].sum()), publicity)


def evidence_since(funnel: Funnel) -> str | None:
    """The first day from which errors were stored: nothing if all days have them, and None if none has."""
    evidence = funnel.events.evidence
    in_span = funnel.span.overlaps(evidence.day, DAY)
    in_logs = in_span & (evidence.signs & FROM_TABLE == 0)
    is_stored = evidence.requests > 0
    if not np.any(in_logs & is_stored):
        return None if in_span.any() else ""
    if np.all(is_stored[in_logs]):
        return ""
    return str(np.datetime64(int(evidence.day[in_logs & is_stored].min()), "D"))


class Readers(NamedTuple):
    """What decides which URLs may be named."""

    views: Views  # Those that count.
    user_ids: Int32  # The place of each of their users among the events'.
    shown_pages: Strings
    public_hosts: list[str]
    merge_sites: bool


def problems_of(events: Events, context: ErrorContext, readers: Readers) -> Problems:
    """One row for each status, method and URL. URLs that may not be named are one row for each name that they get."""
    errors = context.errors
    if not len(errors):
        return Problems(n_errors=context.n_errors)
    urls, url = np.unique(errors.url, return_inverse=True)
    linking, link = np.unique(_linking_pages(events, context, readers), return_inverse=True)
    real = joined(taken(events.error_urls, urls), taken(events.pages, linking[linking >= 0]))
    shown = _shown_urls(real, url.astype(np.int32), events, context, readers)
    hosts = _shown_hosts(events, context, readers)
    names = Naming.of([*shown, *hosts])
    # A linking page's name comes after the URLs', and a host's after those. -1 comes first among `linking`.
    of_page = len(urls) + link - int(linking[0] < 0)
    linked_from = np.where(linking[link] >= 0, of_page, len(shown) + errors.referrer)
    rows, meetings = _grouped(errors, names.ids[url], names.ids[linked_from], names.names)
    used, places = np.unique(np.append(rows.page, rows.linked_from), return_inverse=True)
    page, linked_from = np.split(places.astype(np.int32), 2)
    rows = rows.replace(page=page, linked_from=linked_from)
    return Problems(rows, taken(names.names, used), len(np.unique(errors.user)), context.n_errors, meetings)


def _linking_pages(events: Events, context: ErrorContext, readers: Readers) -> Int32:
    """The viewed page that each error names as its referrer, or -1."""
    errors = context.errors
    n_views = counts_of(readers.views.page, len(events.pages))
    viewed = np.argsort(n_views, kind="stable")[np.count_nonzero(n_views == 0) :]
    path = paths_in(events, taken(events.pages, viewed))
    site = locate(without_www(sites_of(events.pages)), events.hosts)
    # A host that the log does not name may stand for any of its sites, so it gets the most viewed page with the path.
    linking = _last_with(path, viewed, errors.referrer_path)
    is_logged = np.isin(errors.referrer, site)
    n_hosts = np.int64(len(events.hosts) + 1)
    on_site = _last_with(path * n_hosts + site[viewed], viewed, errors.referrer_path * n_hosts + errors.referrer)
    return np.where(context.is_own[errors.referrer], np.where(is_logged, on_site, linking), -1)


def _last_with(keys: NDArray[np.integer], pages: Int64, wanted: NDArray[np.integer]) -> Int32:
    """For each wanted key, the last of the pages that has it, or -1."""
    order = np.argsort(keys, kind="stable")
    place = np.searchsorted(keys[order], wanted, side="right") - 1
    is_there = np.append(keys[order], -1)[place] == wanted
    return np.where(is_there, np.append(pages[order], -1)[place], -1).astype(np.int32)


def _shown_urls(real: Strings, url: Int32, events: Events, context: ErrorContext, readers: Readers) -> list[str]:
    """What a report may call each of the `real` URLs. Their people are all who read, sent or failed to get them.

    `url` is each error's place among them.
    """
    errors = context.errors
    pages = Naming.of_distinct(without_www(events.pages))
    spell = without_www if not readers.merge_sites and have_several_sites(pages, readers.views.page) else paths_of
    names = Naming.of(spell(real))
    known = _known_names(readers.shown_pages)
    name_of_page = locate(spell(events.pages), names.names)
    # Most errors are on pages that the report names anyway, whose many views need no second count.
    is_open = np.array([name not in known for name in names.names] + [False])[name_of_page]
    views = readers.views.take(np.flatnonzero(is_open[readers.views.page]))
    is_person = np.zeros(len(events.users), bool)
    is_person[readers.user_ids] = True
    posts = events.posts.take(is_open[events.posts.page] & is_person[events.posts.user])
    user = np.concatenate([errors.user, readers.user_ids[views.user], posts.user])
    name = np.concatenate([names.ids[url], name_of_page[views.page], name_of_page[posts.page]])
    # A search engine vouches only for what was served: webmail gives the same referrer for a link to anything.
    searched = np.zeros(len(user), bool)
    searched[len(errors) : len(errors) + len(views)] = search_engines(events.hosts)[views.referrer]
    shown = public_forms(names.names, user, name, searched, context.publicity, known)
    return [shown[name] for name in names.ids.tolist()]


def _known_names(shown_pages: Strings) -> set[str]:
    """The pages that a report names, and the folders that their names give away."""
    folders = {name for fold in folds(shown_pages) for name in fold(shown_pages) if name.endswith("/*")}
    return folders.union(shown_pages)


def _shown_hosts(events: Events, context: ErrorContext, readers: Readers) -> list[str]:
    """For each of the events' hosts, its name if it is another site and public, or else nothing."""
    errors = context.errors
    publicity = context.publicity
    public = {*readers.public_hosts, *publicity.public_hosts(events.hosts, errors.user, errors.referrer)}
    shown = [""] * len(events.hosts)
    for host in np.unique(errors.referrer[~context.is_own[errors.referrer]]).tolist():
        if events.hosts[host] in public:
            shown[host] = publicity.host_with_placeholders(events.hosts[host])
    return shown


def _grouped(errors: Errors, page: Int32, linked_from: Int32, names: Strings) -> tuple[ProblemRows, Meetings]:
    alphabetical = np.argsort(np.argsort(np.array(names.raw(), object)))
    order = np.lexsort((errors.time, errors.is_asset, errors.method, errors.status, alphabetical[page]))
    errors = errors.take(order)
    page = page[order]
    linked_from = linked_from[order]
    is_first = run_starts(page, errors.status, errors.method, errors.is_asset)
    is_last = np.append(is_first[1:], True)
    problem = np.cumsum(is_first) - 1

    of_link, link, n_users = distinct_rows(*distinct_rows(problem, linked_from, errors.user)[:2])
    is_named = np.diff(names.offsets)[link] > 0
    best_first = np.lexsort((alphabetical[link], -n_users, ~is_named, of_link))
    by_user = np.lexsort((errors.user, problem))
    first_met = by_user[run_starts(problem[by_user], errors.user[by_user])]
    rows = ProblemRows(
        status=errors.status[is_first],
        method=errors.method[is_first],
        is_asset=errors.is_asset[is_first],
        page=page[is_first],
        linked_from=link[best_first][run_starts(of_link[best_first])].astype(np.int32),
        users=np.bincount(problem[first_met]).astype(np.int32),
        requests=np.bincount(problem).astype(np.int32),
        first=errors.time[is_first],
        last=errors.time[is_last],
    )
    most_first = np.lexsort((-rows.requests, -rows.users))
    row = np.argsort(most_first).astype(np.int32)[problem[first_met]]
    return rows.take(most_first), Meetings(row, (errors.time[first_met] // HOUR).astype(np.int32))
