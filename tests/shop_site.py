"""A shop with a checkout, a failing form, a dead link, a broken image, a scanner and crawlers, and a record of it all.

The record is kept as things happen, so it owes nothing to how timeclust reads the log.
"""

import random
from datetime import timedelta
from typing import NamedTuple

from helpers import BROWSER, DAY, HOUR, START, address

SITE = "https://www.shop.example"
SEARCH = "https://www.google.com/"
GOAL = "buy=/basket > /delivery > POST /pay"
STEPS = ["/basket", "/delivery", "POST /pay"]
TOPICS = {
    topic: [f"/{topic}/{name}" for name in ("new", "best", "sale", "guide")] for topic in ("boots", "tents", "maps")
}
DAYS = [day for day in range(12) if day != 5]  # One day's log is lost.
CRAWLERS = {
    ("Googlebot", "search"): "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    ("GPTBot", "ai"): "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
    ("AhrefsBot", "seo"): "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)",
    ("Barkrowler", "seo"): "Mozilla/5.0 (compatible; Barkrowler/0.9; +https://babbar.tech/crawler)",
    ("UptimeRobot", "monitor"): "Mozilla/5.0+(compatible; UptimeRobot/2.0; http://www.uptimerobot.com/)",
    ("facebookexternalhit", "social"): "facebookexternalhit/1.1 (+http://www.facebook.com/externalhit_uatext.php)",
    ("curl", "other"): "curl/8.5.0",
}  # fmt: skip
PROBES = ["/.env", "/.git/config", "/wp-login.php", "/phpmyadmin/", "/contact"]


class View(NamedTuple):
    user: str
    time: int
    visit: int
    page: str


class Error(NamedTuple):
    user: str
    time: int
    status: int
    method: str
    page: str
    kind: str
    linked_from: str


class RobotRequest(NamedTuple):
    robot: str
    kind: str
    time: int
    size: int


class Shop:
    """`lines` is the log. `views`, `errors`, `actions` and `robots` are what truly happened."""

    def __init__(self, n_users=500, seed=0):
        self.rng = random.Random(seed)
        self.timed_lines = []
        self.views = []
        self.errors = []
        self.actions = []  # Each page that a user read and each form that they sent, as a step would spell it.
        self.robots = []
        self.n_visits = 0
        for user in range(n_users):
            topic = self.rng.choice(list(TOPICS))
            for day in sorted(self.rng.sample(DAYS, self.rng.choice([1, 1, 1, 2, 4]))):
                self._visit(address(user), topic, day * DAY + self.rng.randrange(HOUR, 22 * HOUR))
        for day in DAYS:
            for hour in (9, 12, 15):
                self._lost_reader(address(9000 + 24 * day + hour), day * DAY + hour * HOUR)
            self._robots(day)
        self.timed_lines.sort(key=lambda timed: timed[0])
        self.lines = [text for _, text in self.timed_lines]

    def _request(self, user, time, url, status=200, referrer="-", method="GET", agent=BROWSER):
        size = self.rng.randrange(200, 9000)
        stamp = (START + timedelta(seconds=time)).strftime("%d/%b/%Y:%H:%M:%S %z")
        text = f'{user} - - [{stamp}] "{method} {url} HTTP/1.1" {status} {size} "{referrer}" "{agent}"\n'
        self.timed_lines.append((time, text))
        return size

    def _visit(self, user, topic, time):
        self.n_visits += 1
        self.user, self.time, self.page = user, time, None
        chance = self.rng.random
        for page in self.rng.sample(TOPICS[topic], self.rng.randint(1, 4)):
            self._view(page)
            if page == "/tents/guide" and chance() < 0.4:
                self._fail(404, "GET", "/tents/pitching", "page")
        if chance() < 0.1:
            self._view("/contact")
            for _ in range(self.rng.randint(1, 3)):
                self._fail(500, "POST", "/contact", "form")
        if chance() < 0.05:
            self._request(user, self.time, TOPICS[topic][0], 499, SITE + self.page)
        # Some look up the cost of delivery first, and some pay from a saved basket.
        for step, share in (("/delivery", 0.1), ("/basket", 0.35), ("/delivery", 0.3), ("POST /pay", 0.3)):
            if chance() < share:
                self._take(step)

    def _take(self, step):
        if step != "POST /pay":
            self._view(step)
        elif self.rng.random() < 0.3:
            self._fail(402, "POST", "/pay", "form")
        else:
            self._request(self.user, self.time, "/pay", 303, SITE + self.page, "POST")
            self.actions.append((self.user, self.time, step))
            self._view("/thanks")

    def _view(self, page):
        user, time = self.user, self.time
        self._request(user, time, page, referrer=SITE + self.page if self.page else SEARCH)
        self.views.append(View(user, time, self.n_visits, page))
        self.actions.append((user, time, page))
        self._request(user, time, "/site.css", referrer=SITE + page)
        if not self.page:
            for unbidden in ("/favicon.ico", "/apple-touch-icon.png", "/site.css.map"):
                self._request(user, time + 1, unbidden, 404)
            self._request(user, time + 1, "/.well-known/appspecific/com.chrome.devtools.json", 404)
        self.page = page
        if page == "/boots/sale":
            self._fail(404, "GET", "/img/sale.jpg", "asset")
        self.time += self.rng.randint(15, 120)

    def _fail(self, status, method, url, kind):
        self._request(self.user, self.time, url, status, SITE + self.page, method)
        self.errors.append(Error(self.user, self.time, status, method, url, kind, self.page))
        self.time += self.rng.randint(10, 40)

    def _lost_reader(self, user, time):
        """Someone follows a search engine's dead link, and leaves with no view."""
        self._request(user, time, "/winter-sale", 410, SEARCH)
        self._request(user, time, "/favicon.ico", 404)
        self.errors.append(Error(user, time, 410, "GET", "/winter-sale", "page", "google.com"))

    def _robots(self, day):
        for number, ((name, kind), agent) in enumerate(CRAWLERS.items()):
            for turn in range(3 + number):
                time = day * DAY + self.rng.randrange(DAY)
                url, status = ("/tents/pitching", 404) if turn == 1 else ("/boots/new", 200)
                size = self._request(f"192.0.2.{number + 1}", time, url, status, agent=agent)
                self.robots.append(RobotRequest(name, kind, time, size))
        for turn, url in enumerate(PROBES * 20):
            time = day * DAY + 3 * HOUR + turn
            size = self._request(f"203.0.113.{day + 1}", time, url, 500 if url == "/contact" else 404)
            self.robots.append(RobotRequest("probed for exploits", "other", time, size))
        # A checker with a browser's agent that no rule catches, since it has no view.
        self._request(f"198.51.100.{day + 1}", day * DAY + 4 * HOUR, "/old-catalogue", 404)
