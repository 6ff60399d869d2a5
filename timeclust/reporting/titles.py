"""Pages' titles: which of a summary's pages take one from --titles, and their use in groups' names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from timeclust.logs.formats.layout import Dialect
from timeclust.logs.rules.pages import judge_target
from timeclust.reporting.names import GivenNames
from timeclust.reporting.title_file import read_titles
from timeclust.runtime.files import PathLike
from timeclust.runtime.messages import log, shortened
from timeclust.store.clusters import Clusters
from timeclust.store.events import split_page
from timeclust.store.summary import Summary
from timeclust.summary.page_names import are_leftovers
from timeclust.summary.shown_names import HIDDEN_PAGE

# By the name under which a page is shown.
Titles = dict[str, str]

_HOST = re.compile(r"https?://|[a-z\d-]+(?:\.[a-z\d-]+)+(?::\d+)?/", re.IGNORECASE)
_TRACKING = re.compile(r"utm_|gclid=|fbclid=|msclkid=")
# What follows a page in a group's name.
_AFTER_PAGE = r"(?=$|, | and | or | then | \(\d+\))"


class Address(NamedTuple):
    """A URL or a page's name, in a form that all its spellings share."""

    site: str
    path: str
    parameters: frozenset[str]

    @classmethod
    def of_page(cls, page: str) -> "Address":
        site, rest = split_page(unicodedata.normalize("NFC", page))
        path, _, query = rest.partition("?")
        return cls(site.removeprefix("www."), path.rstrip("/"), frozenset(filter(None, query.split("&"))))

    @classmethod
    def of_url(cls, url: str) -> "Address":
        """It is given the name that it would get in a log, by the same rule."""
        if not _HOST.match(url):
            url = "/" + url.removeprefix("./").removeprefix("/")
        elif "://" not in url.partition("?")[0]:
            url = f"//{url}"
        path, _, query = ("http:" + url if url.startswith("//") else url).partition("#")[0].partition("?")
        parameters = [each for each in query.split("&") if each and not _TRACKING.match(each)]
        key = "\n".join([path.replace("\n", ""), "", *parameters]).encode()
        return cls.of_page(judge_target(key, Dialect(site_in_url=True))[1])


def titles_of(summary: Summary | None, path: PathLike | None) -> Titles:
    """The titles that a --titles file has for a summary's public pages."""
    if not (summary and path):
        return {}
    rows = read_titles(path)
    pages = {page: Address.of_page(page) for page in _public_pages(summary)}
    by_address = _by_address(rows, pages.values(), summary.own_hosts)
    # A category, or a page of a table of views, need not be a URL.
    as_written = dict(reversed(rows))
    titles = {}
    for page, address in pages.items():
        if title := as_written.get(page) or by_address.get(address) or by_address.get(address._replace(site="")):
            titles[page] = title
    if pages and not titles:
        log.warning("%s has a title for none of the pages that may be named, such as %s", path, next(iter(pages)))
    return titles


def _public_pages(summary: Summary) -> list[str]:
    """The pages that are shown under their own names, and the URLs of problems, which are stored as they are shown."""
    pages = [shown for page, shown in zip(summary.pages, summary.shown_pages, strict=True) if shown == page]
    pages += summary.problems.names[summary.problems.rows.page].tolist()
    pairs = zip(pages, are_leftovers(pages), strict=True)
    return [page for page, is_leftover in pairs if not (is_leftover or HIDDEN_PAGE in page)]


def _by_address(rows: list[tuple[str, str]], pages: Collection[Address], own_hosts: list[str]) -> dict[Address, str]:
    """Each address's title. Of several, the first counts; and one whose query had to be cut counts last."""
    titled = [(Address.of_url(url), title) for url, title in rows]
    if not any(page.site for page in pages):
        own = {"", *_own_sites([address.site for address, _ in titled], own_hosts)}
        titled = [(address._replace(site=""), title) for address, title in titled if address.site in own]
    kept = {parameter.partition("=")[0] for page in pages for parameter in page.parameters}
    cut = []
    for address, title in titled:
        # With none left, /?p=12 would give its title to the home page.
        if parameters := frozenset(each for each in address.parameters if each.partition("=")[0] in kept):
            cut.append((address._replace(parameters=parameters), title))
    return dict(reversed(titled + cut))


def _own_sites(sites: list[str], own_hosts: list[str]) -> set[str]:
    """A crawler also lists the other sites that it was linked to. If the log does not say, ours is the commonest."""
    n_rows = Counter(filter(None, sites))
    known = {host.removeprefix("www.") for host in own_hosts}.intersection(n_rows)
    return known or {site for site, _ in n_rows.most_common(1)}


def with_titles(names: Mapping[Any, str], titles: Titles) -> dict[Any, str]:
    """Groups' names, with titles in place of pages, and of the folders that those pages open.

    A title that several pages share is not used, since it could give two groups one name.
    """
    n_pages = Counter({(page.rstrip("/"), title): title for page, title in titles.items()}.values())
    everything = "\n".join(names.values())
    words = {
        word: shortened(title)
        for page, title in titles.items()
        for word in (shortened(page), shortened(page.rstrip("/")))
        if word and n_pages[title] == 1 and word in everything
    }
    if not words:
        return dict(names)
    longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\S)(?:{longest_first}){_AFTER_PAGE}")
    return {key: pattern.sub(lambda found: words[found[0]], name) for key, name in names.items()}


def group_names(clusters: Clusters | None, given: GivenNames, titles: Titles) -> GivenNames:
    """What the digest calls clusters and states: the operator's names, or else their own with titles."""
    kinds = {"cluster": clusters.groups, "state": clusters.state_groups} if clusters and titles else {}
    names = {(kind, id_): name for kind, groups in kinds.items() for id_, name in groups.names.items()}
    return with_titles(names, titles) | given


def named_in(data: Any, titles: Titles) -> Titles:
    """The titles of the pages that are among the keys or values of some JSON. A folder has that of its own page."""
    texts = set(_texts(data))
    folders = {page.rstrip("/"): title for page, title in titles.items()}
    return {page: title for page, title in (folders | titles).items() if page and page in texts}


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict | list | tuple):
        parts: Iterable[Any] = data.items() if isinstance(data, dict) else data
        for part in parts:
            yield from _texts(part)
