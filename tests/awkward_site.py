"""A made-up site's access log, with the truth about who made each request and which requests were page views."""

import json
import random
from collections import namedtuple
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate

ORIGIN = "https://www.example.org"
START = datetime(2025, 3, 3, tzinfo=UTC).timestamp()
DAY = 86400
SWITCHES = (
    *("regulars", "fast_readers", "cached", "no_assets", "no_referrer", "restored_tabs", "hubs", "contact", "logins"),
    *("checkout", "ipv6", "shared_prefix", "assets", "next_prefetch", "link_prefetch", "iframes", "ajax", "polling"),
    *("beacons", "api", "jsessionid", "slashes", "spammers", "guessers", "fleet", "scanners", "monitor", "crawlers"),
)
SECTIONS = ("news", "docs", "shop", "blog", "help")
PAGES = ["/", *(f"/{s}/" for s in SECTIONS), *(f"/{s}/item-{n}/" for n in range(1, 30) for s in SECTIONS)]
PAGES.insert(40, "/guestbook.php")
HOURS = (2, 1, 1, 1, 1, 2, 3, 5, 8, 9, 9, 9, 8, 9, 9, 9, 8, 8, 8, 8, 8, 7, 5, 3)
SOURCES = {"https://search.example.org/": 50, "https://social.example.org/": 12, "https://a.example.org/x": 8, "": 30}
ASSETS = {"/static/site.css": "style", "/static/app.js": "script", "/static/logo.svg": "image", "/favicon.ico": "image"}
PROBES = ("/.env", "/.git/config", "/phpmyadmin/", "/admin.php", "/backup.zip", "/xmlrpc.php", "/old/", "/info.php")
WINDOWS, MAC = "Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7"
CHROME = "Mozilla/5.0 ({}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{} {}Safari/537.36"
SAFARI = "Mozilla/5.0 ({}) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.3 {}"
FIREFOX = "Mozilla/5.0 ({0}; rv:{1}.0) Gecko/20100101 Firefox/{1}.0"
BROWSERS = {
    CHROME.format("Linux; Android 10; K", "133.0.0.0", "Mobile "): 30,
    CHROME.format(WINDOWS, "133.0.0.0", ""): 21,
    CHROME.format(WINDOWS, "132.0.0.0", ""): 5,
    CHROME.format(MAC, "133.0.0.0", ""): 7,
    CHROME.format(WINDOWS, "133.0.0.0", "") + " Edg/133.0.0.0": 7,
    SAFARI.format("iPhone; CPU iPhone OS 18_3 like Mac OS X", "Mobile/15E148 Safari/604.1"): 21,
    SAFARI.format(MAC, "Safari/605.1.15"): 5,
    FIREFOX.format(WINDOWS, 135): 3,
    FIREFOX.format("X11; Linux x86_64", 128): 1,
}
OLD_BROWSERS = (CHROME.format(WINDOWS, "78.0.3904.108", ""), FIREFOX.format("Windows NT 6.1; WOW64", 52))

# time is in seconds since 1970, an absent header is "", and kind says why the request was made.
Request = namedtuple("Request", "time address method url status size referrer agent headers actor kind is_view")


@dataclass
class Site:
    """Requests in the order they were logged, the true counts, and the log in four formats."""

    requests: list[Request]
    n_people: int
    n_views: int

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


class _Client(random.Random):
    """One actor. Each has its own random numbers, so that adding robots leaves the people as they were."""

    def __init__(self, log, seed, role, n, agents=BROWSERS):
        super().__init__(f"{seed} {role} {n}")
        self.log, self.actor, self.role, self.n, self.t = log, f"{role} {n}", role, n, START
        self.agent = self.pick(agents) if isinstance(agents, dict) else self.choice(agents)
        self.address, self.sends_referrer = self.ipv4(), True

    def ipv4(self):
        """Draw an address that no other actor has, so that the number of people can be told from the log."""
        while (a := f"198.{self.randint(18, 19)}.{self.randrange(256)}.{self.randint(1, 254)}") in self.log.taken:
            pass
        self.log.taken.add(a)
        return a

    def pick(self, shares):
        return self.choices(list(shares), list(shares.values()))[0]

    def popular(self, section="/"):
        pages = [p for p in PAGES if p.startswith(section)]
        return self.choices(pages, [1 / rank for rank in range(1, len(pages) + 1)])[0]

    def send(self, time, kind, url, referrer="", method="GET", status=200, dest="", extra=None):
        referrer = (ORIGIN + referrer if referrer.startswith("/") else referrer) if self.sends_referrer else ""
        headers = ({"Sec-Fetch-Dest": dest} if dest else {}) | (extra or {})
        bodiless = method == "HEAD" or status in (204, 301, 302, 303, 304)
        size = 0 if bodiless else 300 + sum(url.encode()) * 37 % (900 if dest == "empty" else 30000)
        is_view = kind == "page" and status in (200, 304)
        fields = (self.address, method, url, status, size, referrer, self.agent, headers, self.actor, kind, is_view)
        self.log.requests.append(Request(round(time, 3), *fields))


class _Person(_Client):
    """A person and their browser."""

    def does(self, switch, chance=1.0):
        return self.random() < chance and self.log.on[switch]

    def live(self, days):
        editor = self.n < 2 and self.does("logins")
        regular = self.does("regulars", 0.04) or editor
        self.fast, self.member = self.does("fast_readers", 0.08), self.does("logins", 0.5 if regular else 0.03)
        self.no_assets, self.sends_referrer = self.does("no_assets", 0.06), not self.does("no_referrer", 0.05)
        cached = self.does("cached", 0.12)
        self.seen = {*ASSETS, *(f"/media{p.rstrip('/')}.jpg" for p in PAGES)} if cached else set()
        private, numbered = self.does("ipv6", 0.25), self.does("shared_prefix", 0.015)
        visits = self.randint(4, 12) if regular else self.pick({1: 88, 2: 10, 3: 2})
        for day in sorted(self.sample(range(days), min(visits, days))):
            if numbered:
                self.address = f"2001:db8:ffff:1::{self.n + 16:x}"
            elif private:
                host = ":".join(f"{self.randint(1, 0xFFFF):x}" for _ in range(4))
                self.address = f"2001:db8:{self.n % 0xF000 + 1:x}:{1 + self.n // 0xF000:x}:{host}"
            self.t = max(self.t, START + day * DAY + (self.choices(range(24), HOURS)[0] + self.random()) * 3600)
            self.visit(editor)

    def visit(self, editor):
        self.here, self.prefetched = self.pick(SOURCES), set()
        if self.does("restored_tabs", 0.06):
            self.here = self.popular()
        # A servlet container writes its id into the first page's links, until it has seen its cookie come back.
        suffix = f";jsessionid={self.getrandbits(128):032X}" if not self.seen and self.does("jsessionid", 0.1) else ""
        page = self.popular()
        for step in range(self.randint(4, 12) if self.fast else self.pick({1: 46, 2: 24, 3: 15, 4: 10, 7: 5})):
            url = page + suffix if step == 1 else page
            if url.endswith("/") and url != "/" and self.does("slashes", 0.08):
                # Hand-typed links lack the slash: Next.js is set to redirect them, and the rest serves both spellings.
                if url.startswith("/docs"):
                    self.send(self.t - 0.06, "redirect", url[:-1], self.here, status=301, dest="document")
                else:
                    url = url[:-1]
            hub = page.count("/") < 3 and page.endswith("/") and self.does("hubs", 0.6)
            self.open(url, self.uniform(1, 4) if hub else self.uniform(2, 6) if self.fast else None)
            if self.fast and self.random() < 0.15:
                for _ in range(self.randint(2, 5)):
                    self.open(self.popular(), self.uniform(0.3, 1.2), tab=True)
            section, last = f"/{page.split('/')[1]}/" if page.count("/") > 1 else "/", page
            while page == last:
                page = self.popular(section if self.random() < 0.7 else "/")
        if editor:
            self.form("/wp-login.php", "/wp-admin/", 302, errors=0.1)
            self.open("/wp-admin/edit.php")
        elif self.member:
            self.form("/login", "/account/", 302, errors=0.15)
        if self.does("checkout", 0.25 if self.here.startswith("/shop") else 0.01):
            self.open("/cart/")
            self.open("/checkout/address")
            for step in ("shipping", "payment", "done")[: self.pick({0: 2, 1: 1, 2: 1, 3: 6})]:
                self.form(self.here, f"/checkout/{step}", 303, errors=0.08)
        if self.does("contact", 0.04):
            self.form("/contact/", "/contact/thanks/", 303, errors=0.2)

    def form(self, url, then, status, errors):
        """Fill in a form until it is accepted. The form shown again with an error is a view."""
        if self.here != url:
            self.open(url, self.uniform(20, 180) if "contact" in url else self.uniform(3, 20))
        while self.random() < errors:
            self.open(url, self.uniform(5, 40), method="POST")
        self.send(self.t, "form post", url, url, "POST", status, "document")
        self.t += self.uniform(0.05, 0.3)
        self.open(then)

    def open(self, url, stay=None, method="GET", tab=False):
        """Go to a page and stay a while. A page opened in a background tab does not become the next referrer."""
        stay = stay or min(3 + self.lognormvariate(3.4, 1.1), 1200)
        status = 304 if url in self.seen and url in PAGES and self.random() < 0.5 else 200
        self.send(self.t, "page", url, self.here, method, status, "document")
        self.seen.add(url)
        self.run_page(url, stay)
        self.t += stay
        self.here = self.here if tab else url

    def run_page(self, url, stay):
        """Make the requests that a page makes by itself while it is open."""

        def fetch(after, kind, target, dest="empty", **rest):
            self.send(self.t + after + self.uniform(0.04, 0.28), kind, target, url, dest=dest, **rest)

        path = url.partition(";")[0].rstrip("/")
        if self.does("assets") and not self.no_assets:
            for asset, dest in (ASSETS | ({f"/media{path}.jpg": "image"} if f"{path}/" in PAGES[6:] else {})).items():
                if asset not in self.seen:
                    self.seen.add(asset)
                    fetch(0, "asset", asset, dest)
        if path.startswith("/docs") and self.does("next_prefetch"):
            # Links are fetched as they scroll into view: the menu at once, and the others during the reading.
            for link in dict.fromkeys(self.popular("/docs/") for _ in range(self.randint(8, 40))):
                if link not in self.prefetched and link != f"{path}/":
                    self.prefetched.add(link)
                    after, token = self.choice((0.2, 0.2, self.uniform(0, stay))), f"{sum(path.encode()) * 401:x}"
                    fetch(after, "next prefetch", f"{link}?_rsc={token}", extra={"Next-Router-Prefetch": "1"})
        if path.startswith("/blog") and "Chrome" in self.agent and self.does("link_prefetch", 0.3):
            fetch(0.4, "link prefetch", self.popular("/blog/item"), extra={"Sec-Purpose": "prefetch"})
        if (not path or path.startswith("/news")) and self.does("iframes"):
            fetch(0, "iframe", "/widgets/weather.html", "iframe")
        if path.startswith(("/checkout", "/cart")) and self.does("iframes"):
            fetch(0, "iframe", "/cart/summary.php", "iframe")
        if path.startswith(("/shop/", "/cart")) and self.does("ajax", 0.7):
            for _ in range(min(int(stay / 5), self.randint(2, 15))):
                fetch(self.uniform(2, stay), "ajax", "/shop/update.php", method=self.pick({"POST": 9, "GET": 1}))
        if path.startswith(("/shop", "/account", "/help")) and self.does("api"):
            fetch(0.2, "api", f"/api/v1/suggestions?for={path}")
        if path in ("/news", "/news/item-1", "/account") and self.does("polling"):
            # A tab left in the background goes on polling, and browsers slow its timers to once a minute.
            after, closed = 0, stay + (self.uniform(300, 7200) if self.random() < 0.15 else 0)
            while (after := after + (60 if after > stay + 300 else 30) + self.uniform(-1, 1.5)) < closed:
                fetch(after, "poll", "/live/status")
        if self.does("beacons", 0.7):
            fetch(stay, "beacon", "/collect", method="POST", status=204)


def _robot(bot, days):
    """Make one robot's requests. Robots are plain HTTP clients, so they send no Sec-Fetch headers."""

    def times(n, low, high):
        return accumulate((bot.uniform(low, high) for _ in range(n - 1)), initial=START + bot.uniform(0, days * DAY))

    if bot.role == "spammer":
        flood = bot.n % 25 == 0
        form = "/contact/" if flood else bot.choice(("/contact/", "/contact/", "/guestbook.php"))
        referrer, status = bot.choice(("/", form)), bot.choice((200, 302))
        for t in times(bot.randint(60, 250) if flood else bot.pick({1: 9, 2: 1}), 15, bot.choice((90, 3000))):
            bot.send(t, "spam", form, referrer)
            bot.send(t + bot.uniform(0.4, 8), "spam", form, form, "POST", status)
    elif bot.role == "guesser":
        looks_first, referrer = bot.random() < 0.6, bot.choice(("", "/wp-login.php"))
        for t in times(bot.pick({1: 5, 3: 3, 20: 2, 150: 1}), 2, bot.choice((5, 900))):
            if looks_first:
                bot.send(t, "guess", "/wp-login.php")
            # WordPress answers a wrong password with 200.
            bot.send(t + bot.uniform(0.2, 1.5), "guess", "/wp-login.php", referrer, "POST")
    elif bot.role == "fleet":
        for t in times(bot.pick({1: 7, 2: 2, 3: 1}), 2, 600):
            bot.send(t, "fleet", bot.pick({"/guestbook.php": 8, "/": 1, "/blog/item-7/": 1}), bot.choice(("", "/")))
    elif bot.role == "scanner":
        for i, t in enumerate(times(bot.randint(2, 40), 0.05, 1.5)):
            bot.send(t, "probe", bot.choice(PROBES) if i else "/", status=404 if i else 200)
    elif bot.role == "monitor":
        for t in range(0, days * DAY, 300):
            bot.send(START + t + bot.uniform(0, 2), "monitor", "/")
    else:
        bot.agent = f"Mozilla/5.0 (compatible; {('Googlebot/2.1', 'bingbot/2.0', 'AhrefsBot/7.0')[bot.n % 3]}; "
        bot.agent += "+https://crawler.example.org/bot.html)"
        for _ in range(days):
            for i, t in enumerate(times(bot.randint(5, 30), 2, 200)):
                bot.send(t, "crawl", bot.choice(PAGES) if i else "/robots.txt")


def awkward_site(seed=0, people=600, days=14, robots=1.0, **switches):
    """Make a Site. Every name in SWITCHES is on unless passed as False; robots multiplies the number of robots."""
    if unknown := switches.keys() - set(SWITCHES):
        raise TypeError(f"unknown switches: {sorted(unknown)}")
    log = namedtuple("Log", "requests taken on")([], set(), dict.fromkeys(SWITCHES, True) | switches)
    for n in range(people):
        _Person(log, seed, "person", n).live(days)
    for role, usual in {"spammer": 75, "guesser": 30, "fleet": 150, "scanner": 20, "monitor": 1, "crawler": 3}.items():
        agents = OLD_BROWSERS if role == "fleet" else [*OLD_BROWSERS, *list(BROWSERS)[1:5]]
        count = int(robots > 0) if role == "monitor" else round(usual * robots)
        for n in range(count if log.on[role if role in log.on else f"{role}s"] else 0):
            _robot(_Client(log, seed, role, n, agents), days)
    # The log ends when its last day does, whatever is still going on.
    requests = sorted((r for r in log.requests if r.time < START + days * DAY), key=lambda r: r.time)
    viewers = [r.actor for r in requests if r.is_view]
    return Site(requests, len(set(viewers)), len(viewers))
