"""A made-up site's access log, with the truth about who made each request and which pages people were shown.

A view is a page or a PDF shown to a person, whether or not it needed a request of its own. Going Back to a page
and being shown a 404 page are not views. The people are here, and the robots are in awkward_robots.
"""

import json
import math
import random
from collections import namedtuple
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import accumulate

import awkward_robots
from awkward_robots import FORM_ENDPOINT, FORM_SCRIPT, GOOGLE, PROXY_ADDRESSES

ORIGIN = "https://www.example.org"
START = datetime(2025, 3, 3, tzinfo=UTC).timestamp()
DAY = 86400
HOURS = (2, 1, 1, 1, 1, 2, 3, 5, 8, 9, 9, 9, 8, 9, 9, 9, 8, 8, 8, 8, 8, 7, 5, 3)
# Chrome and Next.js both keep what they have prefetched for five minutes.
PREFETCH_LIFE = 300
OFFICE_ADDRESS = "203.0.113.10"

SECTIONS = ("news", "docs", "shop", "blog", "help")
PAGES = ["/", *(f"/{s}/" for s in SECTIONS), *(f"/{s}/item-{n}/" for n in range(1, 30) for s in SECTIONS)]
PAGES.insert(40, "/guestbook.php")
# These three are keyed by a page's path without its last slash, as _Document.path gives it.
PICTURES = {page[:-1]: f"/media{page[:-1]}.jpg" for page in PAGES if "/item-" in page}
DYNAMIC_DOCS = {f"/docs/item-{n}" for n in range(2, 30, 3)}
ORIGIN_POLICY_PAGES = {"/help/item-1", "/shop/item-2", "/news/item-3", "/account"}
PDFS = ("/files/manual.pdf", "/files/price-list.pdf", "/files/annual-report-2023.pdf")
DEAD_LINKS = ("/news/summer-fair-2019/", "/shop/old-model/", "/about-us.html", "/help/faq.php")
ASSETS = {"/static/site.css": "style", "/static/app.js": "script", "/static/logo.svg": "image", "/favicon.ico": "image"}
STYLESHEET_ASSETS = {"/static/body.woff2": "font", "/static/bold.woff2": "font", "/static/banner.png": "image"}
ENDPOINTS = ("/api/", "/shop/update.php", "/live/status", "/lookup/", "/hits.php")
SEARCH_WORDS = ("opening hours", "returns", "install", "prices", "delivery", "password")

SEARCH = "https://search.example.org/"
SOURCES = {SEARCH: 50, "https://social.example.org/": 12, "https://a.example.org/x": 8, "": 30}
ENGINES = {GOOGLE: 85, "https://www.bing.com/": 9, "https://duckduckgo.com/": 6}

WINDOWS = "Windows NT 10.0; Win64; x64"
MAC = "Macintosh; Intel Mac OS X 10_15_7"
ANDROID = "Linux; Android 10; K"
CHROME = "Mozilla/5.0 ({}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{} {}Safari/537.36"
SAFARI = "Mozilla/5.0 ({}) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.3 {}"
FIREFOX = "Mozilla/5.0 ({0}; rv:{1}.0) Gecko/20100101 Firefox/{1}.0"
EDGE = CHROME.format(WINDOWS, "133.0.0.0", "") + " Edg/133.0.0.0"
# Each table of agents gives their shares.
CHROMES = {
    CHROME.format(ANDROID, "133.0.0.0", "Mobile "): 30,
    CHROME.format(WINDOWS, "133.0.0.0", ""): 21,
    CHROME.format(WINDOWS, "132.0.0.0", ""): 5,
    CHROME.format(MAC, "133.0.0.0", ""): 7,
}
BROWSERS = CHROMES | {
    EDGE: 7,
    SAFARI.format("iPhone; CPU iPhone OS 18_3 like Mac OS X", "Mobile/15E148 Safari/604.1"): 21,
    SAFARI.format(MAC, "Safari/605.1.15"): 5,
    FIREFOX.format(WINDOWS, 135): 3,
    FIREFOX.format("X11; Linux x86_64", 128): 1,
}
OLD_BROWSERS = {CHROME.format(WINDOWS, "78.0.3904.108", ""): 1, FIREFOX.format("Windows NT 6.1; WOW64", 52): 1}
DESKTOP_CHROMIUMS = dict.fromkeys(list(BROWSERS)[1:5], 1)
DISGUISES = OLD_BROWSERS | DESKTOP_CHROMIUMS
# Only Chrome uses the prefetch proxy, which passes on the agent of whoever is searching.
PROXY_AGENTS = CHROMES | {CHROME.format(ANDROID, f"{version}.0.0.0", "Mobile "): 2 for version in range(125, 133)}
# The Sec-Fetch-Mode that usually goes with a Sec-Fetch-Dest. For the rest it is no-cors.
MODES = {"document": "navigate", "iframe": "navigate", "empty": "cors", "font": "cors", "serviceworker": "same-origin"}

# For each switch: what the robots do, how many there usually are, and their agents.
ROBOTS = {
    "spammers": (awkward_robots.spammer, 75, DISGUISES),
    "guessers": (awkward_robots.guesser, 30, DISGUISES),
    "fleet": (awkward_robots.fleet, 150, OLD_BROWSERS),
    "scanners": (awkward_robots.scanner, 20, DISGUISES),
    "monitor": (awkward_robots.monitor, 1, DISGUISES),
    "crawlers": (awkward_robots.crawler, 3, DISGUISES),
    "prefetch_proxy": (awkward_robots.proxy, len(PROXY_ADDRESSES), PROXY_AGENTS),
    "forgers": (awkward_robots.forger, 40, DISGUISES),
    "form_scanner": (awkward_robots.form_scanner, 1, DESKTOP_CHROMIUMS),
    "swarm": (awkward_robots.swarm, 300, BROWSERS),
    "site_checker": (awkward_robots.checker, 1, DISGUISES),
}
SWITCHES = (
    *("regulars", "fast_readers", "cached", "no_assets", "no_referrer", "restored_tabs", "hubs", "contact", "logins"),
    *("checkout", "ipv6", "shared_prefix", "assets", "next_prefetch", "link_prefetch", "iframes", "ajax", "polling"),
    *("beacons", "api", "jsessionid", "slashes", "true_referrers", "fetch_headers", "search_engines", "warm_caches"),
    *("cold_caches", "back", "autocomplete", "hit_counter", "fetch_form", "failing_forms", "opened_prefetch"),
    *("next_navigation", "service_worker", "origin_policy", "pdfs", "forum", "office", "dead_links", "proxied"),
    *ROBOTS,
)

# time is in seconds since 1970, an absent header is "", and kind says why the request was made. is_view marks a
# request made to show a page there and then, so a prefetch never has it, even if its page is opened later.
Request = namedtuple("Request", "time address method url status size referrer agent headers actor kind is_view")
VIEW_KINDS = ("page", "pdf", "next navigation")

# One view. page is the URL in the address bar. how is "request", "service worker", "pdf" or "next navigation" if the
# view had a request of its own, and otherwise what had fetched it: "link prefetch", "next prefetch" or
# "proxy prefetch". traced is False if the view had no request of its own, its page made none, and none names its page
# as the referrer. The prefetch is no trace, since it would be there had the page never been opened.
Shown = namedtuple("Shown", "actor address time page how traced")


@dataclass
class Site:
    """Requests in the order they were logged, the truth about them, and the log in four formats."""

    requests: list[Request]
    n_people: int
    n_views: int
    shown: list[Shown]
    actors: dict[str, str]

    def common(self):
        return [
            f'{r.address} - - [{_utc(r):%d/%b/%Y:%H:%M:%S} +0000] "{r.method} {r.url} HTTP/1.1" {r.status} {r.size}'
            for r in self.requests
        ]

    def combined(self):
        return [f'{c} "{r.referrer or "-"}" "{r.agent}"' for c, r in zip(self.common(), self.requests, strict=True)]

    def iis(self):
        lines = ["#Software: Microsoft Internet Information Services 10.0", "#Version: 1.0"]
        lines.append("#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status sc-bytes")
        for r in self.requests:
            stem, _, query = r.url.partition("?")
            client = f"{r.address} {r.agent.replace(' ', '+')}"
            lines.append(f"{_utc(r):%Y-%m-%d %H:%M:%S} {r.method} {stem} {query or '-'} {client} {r.status} {r.size}")
        return lines

    def caddy(self):
        lines = []
        for r in self.requests:
            headers = {k: [v] for k, v in {"User-Agent": r.agent, "Referer": r.referrer, **r.headers}.items() if v}
            request = {"remote_ip": r.address, "client_ip": r.address, "proto": "HTTP/1.1", "method": r.method}
            request |= {"host": "www.example.org", "uri": r.url, "headers": headers}
            entry = {"level": "info", "ts": r.time, "logger": "http.log.access", "msg": "handled request"}
            lines.append(json.dumps(entry | {"request": request, "size": r.size, "status": r.status}))
        return lines


def _utc(request):
    return datetime.fromtimestamp(request.time, UTC)


@dataclass
class _Log:
    """The settings that all actors share, and what they have done so far."""

    seed: int
    days: int
    on: dict[str, bool]
    requests: list = field(default_factory=list)
    # Pairs of a Shown and its _Document, since whether a view is traced is known only at the end.
    views: list = field(default_factory=list)
    taken: set = field(default_factory=set)
    start: float = START

    @property
    def end(self):
        return self.start + self.days * DAY


@dataclass
class _Document:
    """What a browser tab holds: one of the site's pages, or the place that a visitor comes from."""

    url: str
    # When Next.js fetched each page's payload. They are kept in memory, so a full page load starts without any.
    payloads: dict = field(default_factory=dict)
    prefetched_link: str = ""
    is_view: bool = False
    first_trace: float = math.inf

    @property
    def path(self):
        return self.url.partition("?")[0].partition(";")[0].rstrip("/")


class Client(random.Random):
    """One actor. Each has its own random numbers, so that adding robots leaves the people as they were."""

    pages = PAGES
    assets = ASSETS

    def __init__(self, log, role, n, agents=BROWSERS):
        super().__init__(f"{log.seed} {role} {n}")
        self.log = log
        self.n = n
        self.actor = f"{role} {n}"
        self.agents = agents
        self.agent = self.pick(agents)
        self.address = ""

    def take_address(self):
        """Take an address that no other actor has, so that the number of people can be told from the log."""
        # Drawing again after a clash must not shift the numbers that decide what this actor does.
        draw = random.Random(f"{self.log.seed} {self.actor} address")
        while not self.address or self.address in self.log.taken:
            self.address = f"198.{draw.randint(18, 19)}.{draw.randrange(256)}.{draw.randint(1, 254)}"
        self.log.taken.add(self.address)

    def pick(self, shares):
        return self.choices(list(shares), list(shares.values()))[0]

    def popular(self, section="/"):
        pages = [p for p in PAGES if p.startswith(section)]
        return self.choices(pages, [1 / rank for rank in range(1, len(pages) + 1)])[0]

    def moment(self):
        """Draw any time in the log."""
        return self.uniform(self.log.start, self.log.end)

    def daytime(self, day):
        """Draw a time on a day, mostly while people are awake."""
        return self.log.start + day * DAY + (self.choices(range(24), HOURS)[0] + self.random()) * 3600

    def times(self, n, shortest, longest):
        """Draw n times that begin at any moment, with gaps between the two lengths."""
        return list(accumulate((self.uniform(shortest, longest) for _ in range(n - 1)), initial=self.moment()))

    def browser_headers(self, dest, mode=""):
        """Give the headers with which a browser says what a request is for."""
        headers = {"Sec-Fetch-Dest": dest}
        if self.log.on["fetch_headers"]:
            headers["Sec-Fetch-Mode"] = mode or MODES.get(dest, "no-cors")
            # Safari does not ask for an upgrade when the request is already over HTTPS.
            if headers["Sec-Fetch-Mode"] == "navigate" and "Version/" not in self.agent:
                headers["Upgrade-Insecure-Requests"] = "1"
        return headers

    def send(self, time, kind, url, referrer="", method="GET", status=200, headers=None):
        """Log a request. A referrer within the site is given without its origin."""
        bodiless = method == "HEAD" or status in (204, 301, 302, 303, 304)
        small = url.startswith(ENDPOINTS) or "?_rsc=" in url
        request = Request(
            time=round(time, 3),
            address=self.address,
            method=method,
            url=url,
            status=status,
            size=0 if bodiless else 300 + sum(url.encode()) * 37 % (900 if small else 30000),
            referrer=ORIGIN + referrer if referrer.startswith("/") else referrer,
            agent=self.agent,
            headers=dict(headers or {}),
            actor=self.actor,
            kind=kind,
            is_view=kind in VIEW_KINDS and status in (200, 304),
        )
        self.log.requests.append(request)


class _Browser(Client):
    """A browser: the requests that follow from opening a page. _Person decides which pages to open."""

    def __init__(self, log, n):
        super().__init__(log, "person", n)
        self.t = log.start
        self.here = _Document("")
        self.history = []
        self.cache = set()
        # For each page fetched ahead of a click: when, and by what.
        self.prefetched = {}
        self.loads_assets = not self.does("no_assets", 0.06) and log.on["assets"]
        self.sends_referrer = not self.does("no_referrer", 0.05)
        self.worker_active = False

    def does(self, switch, chance=1.0):
        return self.random() < chance and self.log.on[switch]

    def referrer(self, document):
        """Give the referrer of requests that come from a document."""
        if not self.sends_referrer:
            return ""
        if self.log.on["origin_policy"] and document.path in ORIGIN_POLICY_PAGES:
            return "/"
        return document.url

    def leave(self, kind, url, headers, method="GET", status=200):
        """Make a request that leads away from the present page."""
        referrer = self.referrer(self.here)
        self.send(self.t, kind, url, referrer, method, status, headers)
        if referrer == self.here.url:
            self.here.first_trace = min(self.here.first_trace, round(self.t, 3))

    def navigate(self, kind, url, method="GET", status=200):
        # A service worker passes a navigation on with fetch(), which keeps the mode but loses the destination.
        headers = self.browser_headers("empty" if self.worker_active else "document", "navigate")
        self.leave(kind, url, headers, method, status)

    def fetch(self, document, after, kind, url, dest="empty", mode="", parent="", extra=None, **rest):
        """Make a request for an open page, and give its delay. parent is a stylesheet or frame that asks instead."""
        after += self.uniform(0.04, 0.28)
        referrer = parent if parent and self.sends_referrer else self.referrer(document)
        self.send(self.t + after, kind, url, referrer, headers=self.browser_headers(dest, mode) | (extra or {}), **rest)
        document.first_trace = min(document.first_trace, round(self.t + after, 3))
        return after

    def open(self, url, stay=None, method="GET", tab=False):
        """Go to a page and stay a while. A page opened in a background tab does not become the next referrer."""
        stay = stay or min(3 + self.lognormvariate(3.4, 1.1), 1200)
        document = _Document(url)
        routed = not tab and self.is_routed(url)
        if routed or not self.log.on["next_navigation"]:
            document.payloads = self.here.payloads
        self.show(document, self.route(document) if routed else self.load(url, method))
        self.load_assets(document)
        self.prefetch_links(document, stay)
        self.load_frames(document)
        self.run_scripts(document, stay)
        self.t += stay
        if not tab:
            self.move_to(document)

    def show(self, document, how):
        """Record a view."""
        document.is_view = True
        if how in ("request", "service worker", "pdf", "next navigation"):
            document.first_trace = round(self.t, 3)
        self.log.views.append((Shown(self.actor, self.address, round(self.t, 3), document.url, how, True), document))

    def move_to(self, document):
        if self.here.is_view:
            self.history.append(self.here)
        self.here = document

    def go_back(self):
        """Go Back. The back/forward cache has kept the page alive, so there is no request and no new view."""
        self.here = self.history.pop()
        self.t += self.uniform(1.5, 12)

    def is_fresh(self, fetched_at):
        return 0 <= self.t - fetched_at < PREFETCH_LIFE

    def load(self, url, method):
        """Get a whole page, and say how."""
        fetched_at, how = self.prefetched.pop(url, (0, ""))
        status = 304 if url in self.cache and url in PAGES and self.random() < 0.5 else 200
        self.cache.add(url)
        if self.is_fresh(fetched_at):
            return how
        self.navigate("page", url, method, status)
        return "service worker" if self.worker_active else "request"

    def is_routed(self, url):
        """Tell whether Next.js would follow a link to url without loading a new page."""
        in_docs = self.here.is_view and self.here.url.startswith("/docs") and url.startswith("/docs/")
        return in_docs and url in PAGES and self.log.on["next_navigation"]

    def route(self, document):
        """Get a page through the Next.js router, and say how. A dynamic page's prefetch holds only its layout."""
        if document.path not in DYNAMIC_DOCS and self.is_fresh(document.payloads.get(document.url, 0)):
            return "next prefetch"
        url = f"{document.url}?_rsc={_rsc_token(self.here, prefetch=False)}"
        self.leave("next navigation", url, self.browser_headers("empty") | {"RSC": "1"})
        return "next navigation"

    def load_asset(self, document, after, url, dest, parent=""):
        """Fetch an asset unless the cache has it, and give the delay until it is there."""
        if not self.loads_assets or url in self.cache:
            return after
        self.cache.add(url)
        return self.fetch(document, after, "asset", url, dest, parent=parent)

    def load_assets(self, document):
        delays = {url: self.load_asset(document, 0, url, dest) for url, dest in ASSETS.items()}
        if self.log.on["true_referrers"]:
            for url, dest in STYLESHEET_ASSETS.items():
                self.load_asset(document, delays["/static/site.css"], url, dest, "/static/site.css")
        if document.path in PICTURES:
            self.load_asset(document, 0, PICTURES[document.path], "image")
        if document.path in ("/contact", "/enquiry"):
            self.load_asset(document, 0, FORM_SCRIPT, "script")

    def load_frames(self, document):
        if (not document.path or document.path.startswith("/news")) and self.does("iframes"):
            frame = "/widgets/weather.html"
            picture = f"/widgets/{('sun', 'cloud', 'rain')[int(self.t // DAY) % 3]}.png"
        elif document.path.startswith(("/checkout", "/cart")) and self.does("iframes"):
            frame = "/cart/summary.php"
            picture = "/static/cards.png"
        else:
            return
        after = self.fetch(document, 0, "iframe", frame, "iframe")
        if self.log.on["true_referrers"]:
            self.load_asset(document, after, picture, "image", frame)

    def prefetch_links(self, document, stay):
        if document.path.startswith("/docs") and self.does("next_prefetch"):
            # Links are fetched as they scroll into view: the menu at once, and the others during the reading.
            for link in dict.fromkeys(self.popular("/docs/") for _ in range(self.randint(8, 40))):
                if self.t - document.payloads.get(link, 0) >= PREFETCH_LIFE and link != f"{document.path}/":
                    after = self.choice((0.2, 0.2, self.uniform(0, stay)))
                    url = f"{link}?_rsc={_rsc_token(document, prefetch=True)}"
                    extra = {"RSC": "1", "Next-Router-Prefetch": "1"}
                    document.payloads[link] = self.t + self.fetch(document, after, "next prefetch", url, extra=extra)
        if document.path.startswith("/blog") and "Chrome" in self.agent and self.does("link_prefetch", 0.3):
            link = self.popular("/blog/item")
            if link != f"{document.path}/":
                extra = {"Sec-Purpose": "prefetch"}
                after = self.fetch(document, 0.4, "link prefetch", link, mode="no-cors", extra=extra)
                if self.log.on["opened_prefetch"]:
                    document.prefetched_link = link
                    self.prefetched[link] = (self.t + after, "link prefetch")

    def run_scripts(self, document, stay):
        """Make the requests that a page's scripts make while it is open."""
        path = document.path
        if path.startswith(("/shop/", "/cart")) and self.does("ajax", 0.7):
            for _ in range(min(int(stay / 5), self.randint(2, 15))):
                method = self.pick({"POST": 9, "GET": 1})
                self.fetch(document, self.uniform(2, stay), "ajax", "/shop/update.php", method=method)
        if path.startswith(("/shop", "/account", "/help")) and self.does("api"):
            self.fetch(document, 0.2, "api", f"/api/v1/suggestions?for={path}")
        if path.startswith(("/news/", "/forum/")) and self.does("hit_counter"):
            self.fetch(document, 0.3, "hit counter", f"/hits.php?id={sum(path.encode())}&r={self.randrange(10**6)}")
        if path in ("/news", "/news/item-1", "/account") and self.does("polling"):
            # A tab left in the background goes on polling, and browsers slow its timers to once a minute.
            closed = stay + (self.uniform(300, 7200) if self.random() < 0.15 else 0)
            after = 0
            while (after := after + (60 if after > stay + 300 else 30) + self.uniform(-1, 1.5)) < closed:
                self.fetch(document, after, "poll", "/live/status")
        if self.does("beacons", 0.7):
            self.fetch(document, stay, "beacon", "/collect", mode="no-cors", method="POST", status=204)


def _rsc_token(document, prefetch):
    """Stand in for the hash that Next.js makes of the router's headers, which depend on the page that asks."""
    return f"{sum(document.path.encode()) * (401 if prefetch else 433):x}"


class _Person(_Browser):
    """A person, with habits that last from one visit to the next."""

    def __init__(self, log, n):
        super().__init__(log, n)
        self.take_address()
        self.editor = n < 2 and self.does("logins")
        self.in_office = n % 100 == 7 and log.on["office"]
        self.regular = self.does("regulars", 0.04) or self.editor or self.in_office
        self.fast = self.does("fast_readers", 0.08)
        self.member = self.does("logins", 0.5 if self.regular else 0.03)
        self.keeps_worker = self.does("service_worker", 0.4)
        if self.in_office:
            # The firm installs one browser for everybody, so not even the agent tells its people apart.
            self.actor = "office 0"
            self.address = OFFICE_ADDRESS
            self.agent = EDGE
        if self.does("cached", 0.12):
            # Someone who came before the log began has the pictures of the pages they saw then: seldom all of them.
            earlier = {self.popular().rstrip("/") for _ in range(8)} if self.does("warm_caches", 0.85) else PICTURES
            self.cache = {*ASSETS, *STYLESHEET_ASSETS, *(PICTURES[path] for path in earlier if path in PICTURES)}

    def live(self):
        private = self.does("ipv6", 0.25) and not self.in_office
        numbered = self.does("shared_prefix", 0.015) and not self.in_office
        visits = self.randint(4, 12) if self.regular else self.pick({1: 88, 2: 10, 3: 2})
        for day in sorted(self.sample(range(self.log.days), min(visits, self.log.days))):
            if numbered:
                self.address = f"2001:db8:ffff:1::{self.n + 16:x}"
            elif private:
                host = ":".join(f"{self.randint(1, 0xFFFF):x}" for _ in range(4))
                self.address = f"2001:db8:{self.n % 0xF000 + 1:x}:{1 + self.n // 0xF000:x}:{host}"
            self.t = max(self.t, self.daytime(day))
            self.visit()
            if self.does("cold_caches", 0.15):
                # The visit was in a private window, or the browser has since thrown the site's data away.
                self.cache = set()

    def visit(self):
        source = self.pick(SOURCES)
        from_search = source == SEARCH
        if from_search and self.log.on["search_engines"]:
            source = self.pick(ENGINES)
        elif source and self.log.on["true_referrers"]:
            # Browsers tell another site only the origin that a link was on.
            source = source[: source.rindex("/") + 1]
        self.here = _Document(source)
        self.history = []
        self.worker_active = self.keeps_worker and bool(self.cache)
        if self.does("restored_tabs", 0.06):
            self.here = _Document(self.popular())
        elif from_search and self.does("pdfs", 0.05):
            self.read_pdf()
            if self.random() < 0.8:
                return
        elif self.does("dead_links", 0.012):
            self.follow_dead_link()
            if self.random() < 0.6:
                return
        elif self.does("forum", 0.06):
            self.read_forum()
            if self.random() < 0.7:
                return
        self.browse()
        self.run_errands()

    def browse(self):
        """Follow links through the site's sections."""
        # A servlet container writes its id into the first page's links, until it has seen its cookie come back.
        has_id = not self.cache and self.does("jsessionid", 0.1)
        suffix = f";jsessionid={self.getrandbits(128):032X}" if has_id else ""
        page = self.popular()
        # Chrome uses the proxy only for a site whose cookies it does not hold.
        if self.here.url == GOOGLE and self.agent in CHROMES and not self.cache and self.does("proxied", 0.25):
            self.prefetch_by_proxy(page)
        for step in range(self.randint(4, 12) if self.fast else self.pick({1: 46, 2: 24, 3: 15, 4: 10, 7: 5})):
            if step:
                page = self.next_page(page)
            url = self.spell(page + suffix if step == 1 else page)
            hub = page.count("/") < 3 and page.endswith("/") and self.does("hubs", 0.6)
            self.open(url, self.uniform(1, 4) if hub else self.uniform(2, 6) if self.fast else None)
            if step == 0 and self.worker_active:
                # Browsers look for a newer worker after a navigation, and give the old one as the referrer.
                self.fetch(self.here, 0, "worker update", "/sw.js", "serviceworker", parent="/sw.js", status=304)
            if self.fast and self.random() < 0.15:
                for _ in range(self.randint(2, 5)):
                    self.open(self.popular(), self.uniform(0.3, 1.2), tab=True)

    def next_page(self, last):
        """Choose the next link, perhaps after a dead one or after going Back."""
        if self.does("dead_links", 0.01):
            self.follow_dead_link()
            if self.does("back", 0.8):
                self.go_back()
        elif self.history and self.does("back", 0.2):
            self.go_back()
        if self.here.prefetched_link in self.prefetched and self.random() < 0.5:
            return self.here.prefetched_link
        name = self.here.path.removeprefix("/").partition("/")[0]
        section = f"/{name}/" if name in SECTIONS else "/"
        page = last
        while page in (last, f"{self.here.path}/"):
            page = self.popular(section if self.random() < 0.7 else "/")
        return page

    def spell(self, url):
        """Give the URL at which a link ends up."""
        exact = url == "/" or not url.endswith("/") or url in self.prefetched or self.is_routed(url)
        if exact or not self.does("slashes", 0.08):
            return url
        # Hand-typed links lack the slash: Next.js is set to redirect them, and the rest serves both spellings.
        if not url.startswith("/docs"):
            return url[:-1]
        self.navigate("redirect", url[:-1], status=301)
        self.t += 0.06
        return url

    def prefetch_by_proxy(self, page):
        """Have the proxy fetch a page while the person reads the search results."""
        proxy = Client(self.log, "proxy", self.randrange(len(PROXY_ADDRESSES)), {self.agent: 1})
        awkward_robots.fetch_by_proxy(proxy, self.t, page)
        self.prefetched[page] = (self.t, "proxy prefetch")
        self.t += self.uniform(1.5, 25)

    def read_pdf(self):
        document = _Document(self.choice(PDFS))
        self.navigate("pdf", document.url)
        self.show(document, "pdf")
        self.load_asset(document, 0, "/favicon.ico", "image")
        # A viewer asks for parts of a long file, to show its first page before the rest has come.
        for _ in range(self.pick({0: 6, 2: 3, 6: 1})):
            self.fetch(document, self.uniform(0, 3), "pdf range", document.url, status=206)
        self.t += self.uniform(15, 400)
        # A link in a PDF sends no referrer.
        self.here = _Document("")

    def follow_dead_link(self):
        """Get the 404 page, which has the site's usual look and menu."""
        document = _Document(self.choice(DEAD_LINKS))
        self.navigate("dead link", document.url, status=404)
        self.load_assets(document)
        self.t += self.uniform(2, 10)
        self.move_to(document)

    def read_forum(self):
        # phpBB writes its id into links until it has seen its cookie come back, and for good if it never does.
        sid = f"&sid={self.getrandbits(128):032x}"
        steps_with_sid = self.pick({(): 5, (1,): 4, range(1, 8): 1})
        topics = self.sample(range(1, 41), self.pick({1: 5, 2: 2, 4: 2, 7: 1}))
        for step, topic in enumerate(topics):
            is_list = step % 2 == 1 and self.random() < 0.5
            url = f"/forum/viewforum.php?f={topic % 4 + 1}" if is_list else f"/forum/viewtopic.php?t={topic}"
            self.open(url + sid if step in steps_with_sid else url)

    def run_errands(self):
        """Do whatever else the visit was for."""
        if self.does("autocomplete", 0.06):
            self.search()
        if self.does("forum", 0.03):
            self.read_forum()
        if self.editor:
            self.form("/wp-login.php", "/wp-admin/", 302, self.failures(0.1))
            self.open("/wp-admin/edit.php")
        elif self.member:
            self.form("/login", "/account/", 302, self.failures(0.15))
        if self.does("checkout", 0.25 if self.here.url.startswith("/shop") else 0.01):
            self.open("/cart/")
            self.open("/checkout/address")
            for step in ("shipping", "payment", "done")[: self.pick({0: 2, 1: 1, 2: 1, 3: 6})]:
                self.form(self.here.url, f"/checkout/{step}", 303, self.failures(0.08))
        if self.does("contact", 0.04):
            self.form("/contact/", "/contact/thanks/", 303, self.failures(0.2, captcha=True))
        elif self.does("fetch_form", 0.03):
            self.fetch_form(self.failures(0.2, captcha=True))

    def search(self):
        """Type in the search box, which asks for suggestions at each keystroke, and open the results."""
        words = self.choice(SEARCH_WORDS)
        for length in range(1, len(words) + 1):
            # The gap between two keystrokes is the delay that fetch draws, and a little more.
            url = f"/lookup/?q={words[:length].replace(' ', '%20')}"
            self.t += self.fetch(self.here, self.uniform(0.05, 0.3), "autocomplete", url)
        self.t += self.uniform(0.3, 2)
        self.open(f"/search/?q={words.replace(' ', '+')}", self.uniform(3, 20))
        if self.random() < 0.7:
            self.open(self.popular())

    def failures(self, chance, captcha=False):
        """Draw how often a form is refused before it is accepted. A captcha defeats some people several times."""
        count = self.randint(2, 5) if captcha and self.does("failing_forms", 0.15) else 0
        while self.random() < chance:
            count += 1
        return count

    def form(self, url, then, status, failures):
        """Fill in a form until it is accepted. The form shown again with an error is a view."""
        if self.here.url != url:
            self.open(url, self.uniform(20, 180) if "contact" in url else self.uniform(3, 20))
        for _ in range(failures):
            self.open(url, self.uniform(5, 40), method="POST")
        self.navigate("form post", url, "POST", status)
        self.t += self.uniform(0.05, 0.3)
        self.open(then)

    def fetch_form(self, failures):
        """Fill in a form that a script posts. The page stays where it is, so no answer is a view."""
        gaps = [self.uniform(20, 180), *(self.uniform(5, 40) for _ in range(failures))]
        opened = self.t
        self.open("/enquiry/", sum(gaps) + self.uniform(2, 10))
        for i, delay in enumerate(accumulate(gaps)):
            # The clock already stands at the end of the stay, and the posts fall within it.
            after = opened + delay - self.t
            status = 422 if i < failures else 200
            self.fetch(self.here, after, "fetch post", FORM_ENDPOINT, method="POST", status=status)


def awkward_site(seed=0, people=600, days=14, robots=1.0, **switches):
    """Make a Site. Every name in SWITCHES is on unless passed as False; robots multiplies the number of robots.

    One person in a hundred works in the office, and together they count as one. The proxy's requests for pages that
    people go on to open belong to the switch proxied, so they remain even with no robots.
    """
    if unknown := switches.keys() - set(SWITCHES):
        raise TypeError(f"unknown switches: {sorted(unknown)}")
    log = _Log(seed, days, dict.fromkeys(SWITCHES, True) | switches)
    for n in range(people):
        _Person(log, n).live()
    for switch, (act, usual, agents) in ROBOTS.items():
        count = int(robots > 0) if switch == "monitor" else round(usual * robots)
        for n in range(count if log.on[switch] else 0):
            bot = Client(log, act.__name__, n, agents)
            bot.take_address()
            act(bot)
    # The log ends when its last day does, whatever is still going on.
    requests = sorted((r for r in log.requests if r.time < log.end), key=lambda r: r.time)
    shown = [view._replace(traced=page.first_trace < log.end) for view, page in log.views if view.time < log.end]
    shown.sort(key=lambda view: view.time)
    actors = {each.address: each.actor for each in (*requests, *shown)}
    return Site(requests, len({view.actor for view in shown}), len(shown), shown, actors)
