"""Logs that are written a request at a time, by browsers that name each page as the referrer of what follows."""

import json
import random

from helpers import DAY, HOUR, START, counts, line, summary_of

SITE, GOOGLE = "https://www.example.org", "https://www.google.com/"
CHROMES = [
    f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
    for version in range(124, 132)
    for system in ("Windows NT 10.0; Win64; x64", "Linux; Android 10; K", "Macintosh; Intel Mac OS X 10_15_7")
]


class Log(random.Random):
    """A user is named by a kind and a number, so that tests can count the users of each kind who are kept."""

    def __init__(self):
        super().__init__(1)
        self.requests = []
        self.addresses = {}

    def user(self, kind, number, network=None):
        own_network = f"198.{len(self.addresses) // 250 + 18}.{len(self.addresses) % 250}"
        return self.addresses.setdefault((kind, number), f"{network or own_network}.{number % 250 + 1}")

    def time_on(self, day):
        return day * DAY + self.randrange(7 * HOUR, 22 * HOUR)

    def request(self, user, at, url, referrer="-", agent=CHROMES[0], method="GET", status=200, headers=None):
        referrer = SITE + referrer if referrer.startswith("/") else referrer
        self.requests.append((at, user, url, referrer, agent, method, status, headers or {}))

    def visit(self, user, at, pages, referrer=None, agent=None, assets=("/site.css", "/logo.png")):
        """Returns the time at which the user has read the last page."""
        referrer, agent = referrer or self.choice(["-", GOOGLE]), agent or self.choice(CHROMES)
        for page in pages:
            self.request(user, at, page, referrer, agent)
            for asset in assets:
                self.request(user, at + 1, asset, page, agent)
            referrer, assets = page, ()
            at += self.randint(15, 120)
        return at

    def readers(self, pages, n_users=150, days=7):
        for number in range(n_users):
            read = self.sample(pages, self.randint(1, 3))
            self.visit(self.user("reader", number), self.time_on(number % days), read)

    def combined(self):
        return [
            line(user, url, at, status=status, referrer=referrer, agent=agent, method=method)
            for at, user, url, referrer, agent, method, status, _ in sorted(self.requests, key=lambda each: each[0])
        ]

    def caddy(self):
        lines = []
        for at, user, url, referrer, agent, method, status, headers in sorted(self.requests, key=lambda each: each[0]):
            sent = {"User-Agent": agent, "Referer": referrer, **headers}
            request = {"remote_ip": user, "method": method, "host": "www.example.org", "uri": url}
            request["headers"] = {name: [value] for name, value in sent.items() if value != "-"}
            entry = {"ts": START.timestamp() + at, "logger": "http.log.access", "request": request, "status": status}
            lines.append(json.dumps(entry) + "\n")
        return lines

    def kept(self, summary=None):
        """The number of users of each kind who count as people."""
        users = set((summary or summary_of(self.combined())).users.tolist())
        kept = {kind: 0 for kind, _ in self.addresses}
        for (kind, _), address in self.addresses.items():
            kept[kind] += address in users
        return kept


def views_by_page(summary):
    views = {}
    for _, page, _, _, n_views in counts(summary):
        views[page] = views.get(page, 0) + n_views
    return views
