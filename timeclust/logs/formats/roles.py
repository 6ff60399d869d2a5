"""Giving each column its role, such as the client or the URL, by the look of its values and then by its name."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from timeclust.logs.formats.columns import Column
from timeclust.logs.formats.directives import MARKING_HEADERS
from timeclust.logs.formats.looks import look_of
from timeclust.logs.formats.names import is_about_servers, plain
from timeclust.logs.rules.users import public_addresses

# Each role's columns, best first. The role "line" is a whole request line.
Roles = dict[str, list[Column]]

_NEEDED = {"client": "a client", "time": "a time", "url": "a URL", "status": "a status"}
# One visitor alone seldom makes all of this many.
_MANY_LINES = 10
_ASSET = re.compile(r"\.(?:css|js|png|jpe?g|gif|svg|webp|ico|woff2?)(?:\?|$)")
_PORT = re.compile(r"[^:]*:\d+(?:,|$)|\[")
_MACHINE = re.compile(r"[^.]*\d[^.]*\.|.*\.(?:internal|local|localdomain|lan)(?::\d+)?$|localhost")


class Unclear(Exception):
    """The columns do not say which is which. The text says what was found."""


def give_roles(columns: list[Column], given: Mapping[str, str]) -> Roles:
    """`given` names the columns of some roles, as --columns does."""
    finder = _Finder(columns, given)
    finder.find_client()
    finder.find_time()
    finder.find_request()
    finder.find_status()
    # A format without a status is taken only on the operator's word, or error logs would pass for access logs.
    needed = [role for role in _NEEDED if role != "status" or "client" not in given]
    if missing := [_NEEDED[role] for role in needed if role not in finder.roles]:
        found = [noun for role, noun in _NEEDED.items() if role in finder.roles]
        raise Unclear(f"it has {', '.join(found)}, but no field looks like {' or '.join(missing)}" if found else "")
    finder.find_headers()
    _require_a_web_server(finder.roles, given)
    finder.find_site()
    finder.find_others()
    return finder.roles


def _require_a_web_server(roles: Roles, given: Mapping[str, str]) -> None:
    """Other logs can have an address, a time, a path and a number too."""
    if given or "agent" in roles:
        return
    if "line" not in roles and "method" not in roles:
        raise Unclear("no field looks like a method or an agent")
    clients = roles["client"] + roles.get("forwarded", [])
    if all(".php" in url for url in roles["url"][0].given) and not any(map(_public, clients)):
        raise Unclear("it has only scripts and no visitors, as PHP-FPM's log has")


class _Finder:
    def __init__(self, columns: list[Column], given: Mapping[str, str]) -> None:
        self.columns = columns
        self.free = [column for column in columns if not is_about_servers(column.name)]
        self.roles: Roles = {}
        for role, name in given.items():
            named = [each for each in columns if str(each) == name]
            named = named or [each for each in columns if each.name and plain(str(each)) == plain(name)]
            if not named:
                raise Unclear(f"it has no field {name!r}, which --columns names")
            self._give(role, named[:1])

    def find_client(self) -> None:
        """The peer, and the forwarded lists that count where it is a proxy."""
        addresses = [each for each in self.free if each.count("address", "addresses")]
        addresses = [each for each in addresses if each.is_mostly("address", "addresses", "host")]
        # Scanners give an address as the site, so a column that also has names is the client only if no other is.
        addresses = [each for each in addresses if not each.count("host")] or addresses
        lists = sorted((each for each in self.free if each.is_named("forwarded")), key=self._by_name("forwarded"))
        others = [each for each in addresses if each not in lists and not each.is_named("site")]
        if (
            any(each.n_distinct > 1 for each in addresses)
            or len(addresses[0].values if addresses else ()) >= _MANY_LINES
        ):
            others = [each for each in others if not _may_be_servers_own(each)] or others
        # Failing all else, a client may be logged only in a list, as "host", or as a name or a hash.
        named = [each for each in self.free if each.is_named("client") and each.given]
        last_resort = [each for each in lists if each.given] or addresses or named
        if "client" not in self.roles:
            self._give("client", [self._best_client(others)] if others else last_resort[:1])
        if "client" not in self.roles:
            return
        [client] = self.roles["client"]
        others = [each for each in others if each is not client and not _are_back_ends(each)]
        proxies = [each for each in others if not each.has_blanks and not _public(each)]
        if proxies and not client.is_named("client"):
            # A private peer does no harm, since the list is believed, and it names those who came with no list.
            self.roles["client"] = proxies[:1]
            lists.append(client)
        lists += filter(_public, others)
        self._give("forwarded", lists)

    def _best_client(self, candidates: list[Column]) -> Column:
        def order(column: Column) -> Any:
            is_peer = not column.has_blanks and not column.count("addresses")
            return column.rank("client"), _are_back_ends(column), not is_peer, -column.n_distinct, not _public(column)

        best, *rest = sorted(candidates, key=order)
        for other in rest:
            is_as_likely = order(other)[:3] == order(best)[:3]
            if is_as_likely and _public(best) and _public(other) and best.values != other.values:
                raise Unclear(f"either {best} or {other} could be the client")
        return best

    def find_time(self) -> None:
        by_name = self._by_name("time")
        self._choose("time", self._looking("time", "epoch"), lambda each: (by_name(each), each.is_mostly("epoch")))
        dates = self._looking("date")
        clocks = self._looking("clock")
        if "time" not in self.roles and dates:
            self._choose("time", clocks, by_name)
        if self.roles.get("time") and self.roles["time"][0].is_mostly("clock"):
            self._choose("date", dates, self._by_name("date"))
            if "date" not in self.roles:
                del self.roles["time"]

    def find_request(self) -> None:
        # Scanners send much that is no request, so one is enough.
        lines = [each for each in self.free if each.count("request") > each.count("path", "url", "browser")]
        if "url" not in self.roles and lines:
            self._choose("url", lines, self._by_name("url"))
        if "url" in self.roles and self.roles["url"][0].count("request"):
            self.roles["line"] = self.roles["url"]
            return
        self._choose("method", self._looking("method"), self._by_name("method"))
        method = self.roles.get("method", [None])[0]

        def order(column: Column) -> Any:
            follows_method = method is not None and not column.name and column.place == method.place + 1
            # Only the URL that was asked for has assets, and only a referrer has blanks.
            has_assets, has_query = (any(map(test, column.given)) for test in (_ASSET.search, lambda url: "?" in url))
            by_look = column.has_blanks, not has_assets, column.n_distinct == 1, not column.is_mostly("path")
            rank, is_apart = self._by_name("url")(column)
            return rank, *by_look, is_apart, not follows_method, not has_query

        candidates = [each for each in self.free if each.count("path", "url") and not each.is_named("referrer")]
        candidates = [each for each in candidates if each.is_named("url") or _may_be_asked_for(each)]
        # Of two paths that are otherwise alike, one was rewritten, as to /index.php, or leads to a file.
        candidates.sort(key=lambda each: (order(each), -each.n_distinct, sum(map(len, each.given))))
        whole = [each for each in candidates if each.is_mostly("url") and order(each)[:-1] == order(candidates[0])[:-1]]
        if "url" not in self.roles and len({tuple(each.values) for each in whole}) > 1:
            raise Unclear(f"either {whole[0]} or {whole[1]} could be the URL")
        self._choose("url", candidates, order)

    def find_status(self) -> None:
        """A size or a duration can look like a status, but not in nearly every line."""
        numbers = [each for each in self.free if each.is_mostly("status", "number")]
        named = [each for each in numbers if each.is_named("status") and max(map(len, each.given)) <= 3]
        by_look = [each for each in numbers if 5 * each.count("status") >= 4 * len(each.given)]
        candidates = named or [each for each in by_look if not each.is_named("size")]
        candidates = [each for each in candidates if not each.has_blanks] or candidates
        after_request = [each for each in candidates if self._follows(each, "request", "protocol")]
        candidates = named or after_request or candidates
        if not named and "status" not in self.roles and len({tuple(each.values) for each in candidates}) > 1:
            raise Unclear(f"either {candidates[0]} or {candidates[1]} could be the status")
        self._choose("status", candidates, self._by_name("status"))

    def find_headers(self) -> None:
        agents = [each for each in self.free if each.is_mostly("browser", "robot", "product", "other")]
        agents = [each for each in agents if each.count("browser", "robot")] + self._named("agent")
        self._choose("agent", agents, lambda each: (-each.count("browser", "robot"), each.rank("agent")))

        # A URL that is the request again, or always one server's, is no referrer.
        asked = self.roles["url"][0].values
        urls = [each for each in self._looking("url") if not _repeats(each, asked) and not _are_servers_urls(each)]
        before_agent = [self._before(agent) for agent in self.roles.get("agent", [])]
        blank = [each for each in self.free if each in before_agent and not each.given and not each.name]
        self._choose("referrer", self._named("referrer") or urls or blank, self._by_name("referrer"))
        for role in MARKING_HEADERS:
            self._give(role, self._named(role))

    def find_site(self) -> None:
        """A host is the site by its name, or if the site's own referrers name it, or else if it is no machine's."""
        paths = {_path(url) for url in self.roles["url"][0].given} - {"/"}
        referrers = [url for column in self.roles.get("referrer", []) for url in column.given]
        own_hosts = {_host(url) for url in referrers if _path(url) in paths}

        # Such evidence outweighs a name like server.address.
        unused = [each for each in self.columns if not any(each in chosen for chosen in self.roles.values())]
        by_referrers = [each for each in unused if any(_host(f"//{value}") in own_hosts for value in set(each.given))]
        by_look = [each for each in self.free if _has_site_names(each)]
        named = self._named("site")
        if own_hosts:
            candidates = by_referrers or [each for each in named if each in by_look or not each.given]
        else:
            candidates = named + by_look
        by_name = self._by_name("site")
        self._choose("site", candidates, lambda each: (each not in by_look, by_name(each), -each.n_distinct))

    def find_others(self) -> None:
        url, status, time = (self.roles.get(role, [None])[0] for role in ("url", "status", "time"))
        queries = [each for each in self._looking("query") if self._before(each) is url and not each.name]
        self._choose("query", self._named("query") or queries, self._by_name("query"))
        # As in Common, where the size follows the status and the login comes before the time.
        sizes = [each for each in self._looking("number", "status") if self._before(each) is status and not each.name]
        self._choose("size", self._named("size") or sizes, self._by_name("size"))
        logins = [each for each in self.free if time and each is self._before(time) and not each.name]
        logins = [each for each in logins if each.has_blanks and each.count("other") == len(each.given)]
        self._choose("auth", self._named("auth") or logins, self._by_name("auth"))
        for role in ("duration", "request_id"):
            self._choose(role, self._named(role), self._by_name(role))

    def _give(self, role: str, columns: list[Column]) -> None:
        if columns:
            self.roles[role] = list(dict.fromkeys(self.roles.get(role, []) + columns))
            self.free = [each for each in self.free if each not in columns]

    def _choose(self, role: str, candidates: Iterable[Column], order: Callable[[Column], Any]) -> None:
        if role not in self.roles:
            self._give(role, sorted(candidates, key=order)[:1])

    def _looking(self, *looks: str) -> list[Column]:
        return [each for each in self.free if each.is_mostly(*looks)]

    def _named(self, role: str) -> list[Column]:
        return [each for each in self.free if each.is_named(role)]

    def _by_name(self, role: str) -> Callable[[Column], tuple[int, bool]]:
        """An order of columns: by name and then, in JSON, those in one object with the client first."""
        beside = [client.name[:-1] for client in self.roles.get("client", [])]
        return lambda column: (column.rank(role), column.name[:-1] not in beside)

    def _before(self, column: Column) -> Column | None:
        return self.columns[column.place - 1] if column.place else None

    def _follows(self, column: Column, *looks: str) -> bool:
        before = self._before(column)
        return not column.name and before is not None and before.is_mostly(*looks)


def _has_site_names(column: Column) -> bool:
    names = [value for value in column.given if look_of(value) == "host"]
    return column.is_mostly("host", "address") and not all(map(_MACHINE.match, names))


def _may_be_asked_for(column: Column) -> bool:
    """Every request has a URL, while many have no referrer."""
    return column.is_mostly("path") or (column.is_mostly("url") and 10 * len(column.given) > 9 * len(column.values))


def _public(column: Column) -> set[str]:
    return {address for value in set(column.given) for address in public_addresses(value)}


def _are_back_ends(column: Column) -> bool:
    """Servers behind a proxy are logged with their ports, and have private addresses or are few."""
    has_ports = all(map(_PORT.match, column.given))
    return has_ports and (not _public(column) or (column.n_distinct == 1 and len(column.given) > 1))


def _may_be_servers_own(column: Column) -> bool:
    return column.n_distinct == 1 and not column.has_blanks and not column.is_named("client") and bool(_public(column))


def _are_servers_urls(column: Column) -> bool:
    return all(look_of(_host(url)) == "address" for url in column.given)


def _repeats(column: Column, asked: list[str]) -> bool:
    pairs = [(url, other) for url, other in zip(column.values, asked, strict=True) if look_of(url) == "url"]
    return not column.has_blanks and all(_path(url) == _path(other) for url, other in pairs)


def _path(url: str) -> str:
    """Of a URL or a request line."""
    found = re.match(r"(?:\S+ )?(?:\w+://[^/]*)?([^?# ]*)", url)
    return found[1] if found else ""


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""
