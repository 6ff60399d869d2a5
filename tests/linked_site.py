"""A site whose visitors follow its links, and of whom two thirds read one page, as on most real sites.

Links make a visit's pages go together whether or not the site has audiences, and a few heavy users read far more than
the rest. Both tempt a model into groups that another sample of users would not give.

    python tests/linked_site.py USERS SEED > access.log
"""

import itertools
import random
import sys
from typing import NamedTuple

from helpers import DAY, HOUR, address, line

SITE = "https://www.example.org"
SEARCH = "https://www.google.com/"
SECTIONS = ["laws", "courses", "travel", "jobs", "council", "events", "health", "forms"]
MENU = ["/", "/contact", "/about"]
DAYS = 28


class Site(NamedTuple):
    pages: list[list[str]]  # Of each section, the most read first. The first is its index.
    shares: list[float]  # Of the visitors, by section.
    links: dict[str, list[str]]
    section_of: dict[str, int]


def zipf(n, exponent=1.0):
    return [rank**-exponent for rank in range(1, n + 1)]


def build_site(rng, n_sections):
    """Each page links to the menu, its section's index, its neighbours, a few related pages and one from anywhere."""
    pages = [[f"/{name}/", *(f"/{name}/{n}" for n in range(rng.randint(8, 120)))] for name in SECTIONS[:n_sections]]
    everything = list(itertools.chain(*pages))
    links = {page: [*MENU, *(own[0] for own in pages)] for page in MENU}
    for own in pages:
        for place, page in enumerate(own):
            related = rng.choices(own, zipf(len(own)), k=3 if place else 12)
            links[page] = [*MENU[:2], own[0], own[place - 1], own[(place + 1) % len(own)], *related]
            links[page].append(rng.choice(everything))
    section_of = {page: section for section, own in enumerate(pages) for page in own}
    return Site(pages, zipf(n_sections, rng.uniform(0.6, 1.8)), links, section_of)


def walk(rng, site, interest, length):
    """One visit's pages. A link into the visitor's own section is three times as tempting as another."""
    own = site.pages[interest if rng.random() < 0.9 else rng.randrange(len(site.pages))]
    pages = ["/" if rng.random() < 0.25 else rng.choices(own, zipf(len(own)))[0]]
    while len(pages) < length:
        links = site.links[pages[-1]]
        pages += rng.choices(links, [3 if site.section_of.get(link) == interest else 1 for link in links])
    return pages


def visit_lengths(rng):
    """The number of pages in each of a user's visits."""
    if rng.random() < 2 / 3:
        return [1]
    n_visits = 1 if rng.random() < 0.65 else min(40, 1 + int(rng.paretovariate(1.2)))
    return [min(40, int(rng.lognormvariate(0.7, 0.8)) + (2 if n_visits == 1 else 1)) for _ in range(n_visits)]


def linked_site(n_users, seed=0, n_sections=None):
    """Combined lines, and each user's interest."""
    rng = random.Random(seed)
    site = build_site(rng, n_sections or rng.randint(3, 7))
    requests = []
    truth = {}
    for user in range(n_users):
        (interest,) = rng.choices(range(len(site.pages)), site.shares)
        truth[address(user)] = interest
        usual_hour = rng.gauss(14, 4)
        for length in visit_lengths(rng):
            at = rng.randrange(DAYS) * DAY + int(rng.gauss(usual_hour, 3) % 24 * HOUR)
            referrer = SEARCH
            for page in walk(rng, site, interest, length):
                requests.append((at, line(user, page, at, referrer=referrer)))
                referrer = SITE + page
                requests.append((at, line(user, "/site.css", at, referrer=referrer)))
                at += rng.randint(10, 150)
    return [text for _, text in sorted(requests, key=lambda request: request[0])], truth


if __name__ == "__main__":
    sys.stdout.writelines(linked_site(int(sys.argv[1]), int(sys.argv[2]))[0])
