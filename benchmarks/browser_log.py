"""The benchmarks' second log, as browsers write it: about forty lines a user, most of them assets.

    python benchmarks/browser_log.py USERS > FILE

It has 20,000 pages with images of their own, scripts whose version changes with each release, tracking queries that
occur once, thousands of referring sites, IPv6, forms, crawlers and scanners.
"""

import ipaddress
import sys
from typing import NamedTuple

import numpy as np
from logs import BROWSER, CLF, DAYS, SITE, START, SYSTEMS

PAGES = 20_000
SECTIONS = 25
IMAGES_A_PAGE = 3
REFERRING_SITES = 3000
DAYS_A_RELEASE = 4
WORDS = ["garden", "winter", "guide", "roses", "pruning", "soil", "caf%C3%A9", "best", "2025", "seeds", "how-to"]
# What every page asks for, unless the browser has it already.
SHARED = ["css/site.css", "css/print.css", "js/app.js", "js/vendor.js", "js/consent.js", "fonts/text.woff2", "logo.svg"]
IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_{} like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/18.{} Mobile/15E148 Safari/604.1"
)
CRAWLERS = [
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)",
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)",
    "Mozilla/5.0 (compatible; AhrefsBot/7.0; +http://ahrefs.com/robot/)",
    "python-requests/2.32.3",
]
PROBES = ["/wp-login.php", "/.env", "/.git/config", "/xmlrpc.php", "/phpmyadmin/index.php"]
N_CRAWLERS = 200

# What a request is for.
LANDING, CLICK, SHARED_FILE, IMAGE, FORM, CRAWL, PROBE = range(7)


class Requests(NamedTuple):
    time: np.ndarray
    client: np.ndarray
    kind: np.ndarray
    page: np.ndarray  # The one that is asked for, or that asks.
    detail: np.ndarray  # The page before a click, and otherwise a random number.

    def brought_by(self, rng, counts, kind, delay=1):
        """So many requests of this kind after each of these."""
        of = np.repeat(np.arange(len(self.time)), counts)
        detail = rng.integers(0, 1 << 40, len(of))
        return Requests(self.time[of] + delay, self.client[of], np.full(len(of), kind), self.page[of], detail)


def views(rng, n_users):
    """Each user has a section of their own, and reads it two times in three."""
    section = (SECTIONS * rng.random(n_users) ** 1.5).astype(int)
    visitor = np.repeat(np.arange(n_users), rng.geometric(0.5, n_users))
    hour = rng.normal(section[visitor] % 3 * 5 + 9, 3) % 24
    starts = START + rng.integers(0, DAYS, len(visitor)) * 86_400 + (hour * 3600).astype(int)
    visit = np.repeat(np.arange(len(visitor)), rng.geometric(1 / 3, len(visitor)))
    user = visitor[visit]
    is_first = np.diff(visit, prepend=-1) > 0
    elapsed = rng.integers(8, 150, len(visit)).cumsum()
    time = starts[visit] + elapsed - np.maximum.accumulate(elapsed * is_first)
    read = np.where(rng.random(len(user)) < 2 / 3, section[user], rng.integers(0, SECTIONS, len(user)))
    page = read + SECTIONS * (PAGES // SECTIONS * rng.random(len(user)) ** 4).astype(int)
    detail = np.where(is_first, rng.integers(0, 1 << 40, len(user)), np.roll(page, 1))
    return Requests(time, user, np.where(is_first, LANDING, CLICK), page, detail)


def robots(rng, n_lines, clients, kind):
    time = START + rng.integers(0, DAYS * 86_400, n_lines)
    page = rng.integers(0, PAGES, n_lines)
    return Requests(time, rng.choice(clients, n_lines), np.full(n_lines, kind), page, page)


def requests(n_users):
    """One row for each, in order of time."""
    rng = np.random.default_rng(0)
    viewed = views(rng, n_users)
    n_views = len(viewed.time)
    parts = [
        viewed,
        viewed.brought_by(rng, rng.poisson(np.where(viewed.kind == LANDING, 6, 0.4)), SHARED_FILE),
        viewed.brought_by(rng, rng.poisson(2.45, n_views), IMAGE),
        viewed.brought_by(rng, rng.random(n_views) < 0.01, FORM, delay=7),
        robots(rng, 5 * n_users, n_users + np.arange(N_CRAWLERS), CRAWL),
        robots(rng, n_users // 2, n_users + N_CRAWLERS + np.arange(1 + n_users // 200), PROBE),
    ]
    rows = np.concatenate(parts, axis=1)
    return rows[:, np.argsort(rows[0], kind="stable")].T


def address(client):
    """Reserved ones, in no order. A third are IPv6."""
    number = client * 2_654_435_761 % (1 << 28)
    if client % 3:
        return ".".join(map(str, (number + (240 << 24)).to_bytes(4)))
    host = client * 0x9E3779B97F4A7C15 % (1 << 64)
    return str(ipaddress.IPv6Address(0x20010DB8 << 96 | number << 64 | host))


def path_of(page):
    words = "-".join(WORDS[page // step % len(WORDS)] for step in (1, 11, 121))
    return f"/topic-{chr(ord('a') + page % SECTIONS)}/{words}-{page}/"


def arrival(chance):
    """A landing's query and referrer."""
    way = chance % 20
    if way < 8:
        return "", "https://www.google.com/"
    if way < 10:
        return f"?gclid=Cj0KCQiA{chance * 7919:x}_BwE&gad_source=1", "https://www.google.com/"
    if way < 11:
        return f"?fbclid=IwAR{chance * 7919:x}", "https://l.facebook.com/"
    if way < 12:
        return f"?utm_source=newsletter&utm_medium=email&utm_campaign=week-{chance % 53}", "-"
    if way < 15:
        site = int(REFERRING_SITES * (chance % 9973 / 9973) ** 3)
        return "", f"https://blog{site}.example.net/posts/{chance // 9973 % 40}?from=feed"
    return "", "-"


def request_of(time, kind, page, detail, paths):
    """The method and URL, the status and the referrer."""
    path = paths[page]
    if kind == IMAGE:
        image = f"/uploads/2025/{page % 12 + 1:02}/photo-{page}-{detail % IMAGES_A_PAGE}-768x512.webp"
        return f"GET {image}", 404 if page % 997 == 5 else 200, SITE + path
    if kind == SHARED_FILE:
        release = (time - START) // 86_400 // DAYS_A_RELEASE
        return f"GET /assets/{SHARED[detail % len(SHARED)]}?ver=6.{release}", 200 if detail % 5 else 304, SITE + path
    if kind == CLICK:
        return f"GET {path}", 200, SITE + paths[detail]
    if kind == LANDING:
        query, referrer = arrival(detail)
        return f"GET {path}{query}", 200, referrer
    if kind == FORM:
        return "POST /newsletter", 303 if detail % 50 else 500, SITE + path
    if kind == CRAWL:
        return f"GET {path}", 200, "-"
    return f"GET {PROBES[detail % len(PROBES)]}", 404, "-"


def write(n_users):
    paths = list(map(path_of, range(PAGES)))
    agents = [BROWSER.format(system, 110 + n % 26, 6000 + n) for system in SYSTEMS for n in range(500)]
    agents += [IPHONE.format(n % 6, n % 6) for n in range(1000)]
    rows = requests(n_users)
    addresses = list(map(address, range(rows[:, 1].max() + 1)))
    for start in range(0, len(rows), 50_000):
        lines = []
        for time, client, kind, page, detail in rows[start : start + 50_000].tolist():
            request, status, referrer = request_of(time, kind, page, detail, paths)
            agent = CRAWLERS[client % len(CRAWLERS)] if kind == CRAWL else agents[client % len(agents)]
            size = 0 if status == 304 else 900 + (page * 37 + kind * 4099) % 90_000
            stamp = CLF[time]
            lines.append(
                f'{addresses[client]} - - [{stamp}] "{request} HTTP/2.0" {status} {size} "{referrer}" "{agent}"\n'
            )
        sys.stdout.write("".join(lines))


if __name__ == "__main__":
    write(int(sys.argv[1]))
