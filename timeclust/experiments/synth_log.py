"""`synth log`: a Combined log of a made-up site, with planted audiences, users who drift, assets and robots.

With --sparse, the views are those of synth_sparse.py.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np

from timeclust.errors import DataError
from timeclust.experiments.options import PlantedOptions
from timeclust.experiments.synth_sparse import Audience, sparse_audience
from timeclust.logs.overwrite_check import first_lines
from timeclust.store.events import DAY
from timeclust.store.record import Int64, run_starts

FIRST_DAY = date(2025, 3, 3)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SECTIONS = ("recipes", "forum", "shop", "garden", "courses", "news", "events", "gallery")
_TOPICS = ("tomatoes", "herbs", "apples", "beans", "squash", "berries", "garlic", "peppers", "plums", "roots")
_SHARED = ("/", "/search", "/about", "/contact")
_ASSETS = ("/static/site.css", "/static/app.js?v=3", "/static/logo.svg", "/static/leaf.jpg")
_PROBES = ("/.env", "/wp-login.php", "/.git/config", "/phpmyadmin/", "/xmlrpc.php", "/config.json")
_REFERRERS = ("-", "https://www.google.com/", "https://www.example.org/")
# Places in _REFERRERS.
_DIRECT = 0
_SEARCHED = 1
_INTERNAL = 2
_SYSTEMS = (
    "Windows NT 10.0; Win64; x64",
    "Macintosh; Intel Mac OS X 10_15_7",
    "X11; Linux x86_64",
    "Linux; Android 14",
)
_BROWSERS = [
    f"Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version}.0.0.0 Safari/537.36"
    for system in _SYSTEMS
    for version in range(110, 135)
]
_AGENTS = [*_BROWSERS, "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example/)", "curl/8.5.0", "-"]
_CRAWLER = len(_BROWSERS)
_NO_AGENT = len(_AGENTS) - 1
_PEAK_HOURS = np.array([21, 9, 15, 3])
_OUR_LINE = re.compile(rb"(?:198\.1[89]|24\d)\.\S+ - - \[\S+ \+0100\] ")

_LINE = np.dtype([(name, np.int32) for name in ("time", "user", "url", "status", "referrer", "agent")])


def planted_log(options: PlantedOptions) -> tuple[Iterator[bytes], dict[str, list[Any]]]:
    """The log in chunks, and the columns of the table of true labels.

    Each audience reads its own section, at its own time of day. Drifters change audience halfway.
    """
    rng = np.random.default_rng(options.seed)
    before = rng.integers(0, options.k, options.users)
    if options.largest is not None and options.k > 1:
        before = np.where(rng.random(options.users) < options.largest, 0, rng.integers(1, options.k, options.users))
    # Only every other audience loses members, so that each path has enough users to be a group.
    drifts = (before % 2 == 0) & (rng.random(options.users) < (options.drift or 0) * options.k / -(-options.k // 2))
    after = np.where(drifts, (before + 1) % options.k, before)
    n_robots = round(options.users * options.robots)
    kinds = ["crawler" if robot % 5 == 0 else "scanner" for robot in range(n_robots)]
    if options.sparse:
        audience = sparse_audience(options, before, after, rng)
        people = _sparse_people(options, audience, rng)
        paths = audience.group
        more = {"likeliest": audience.likeliest + kinds}
    else:
        pairs = zip(before.tolist(), after.tolist(), strict=True)
        people = _people(options, before, after, rng)
        more = {}
        paths = [f"{a + 1}" if a == b else f"{a + 1}>{b + 1}" for a, b in pairs]
    lines = np.concatenate([*people, _robots(options, n_robots, rng)])
    names = _addresses(options.users + n_robots)
    labels = {"user": names, "cluster": paths + kinds, "kind": ["person"] * options.users + kinds, **more}
    return _text(options, lines[np.argsort(lines["time"], kind="stable")], names), labels


def is_planted(path: str) -> bool:
    """Whether `synth log` wrote this file, which can then be made again and so may be replaced."""
    with suppress(DataError, OSError):
        return os.path.isfile(path) and all(map(_OUR_LINE.match, first_lines(path)))
    return False


def _urls(options: PlantedOptions) -> list[str]:
    """Shared pages, assets, robots.txt and probes, then each audience's pages."""
    sections = [_numbered(_SECTIONS, audience) for audience in range(options.k)]
    topics = ["", *(_numbered(_TOPICS, topic) for topic in range(options.pages // options.k - 1))]
    return [*_SHARED, *_ASSETS, "/robots.txt", *_PROBES, *(f"/{s}/{topic}" for s in sections for topic in topics)]


def _people(options: PlantedOptions, before: Int64, after: Int64, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """People's lines, a few at a time. `before` and `after` are each user's audience in the log's two halves."""
    visitor = np.repeat(np.arange(options.users), 1 + rng.poisson(options.visits - 1, options.users))
    n_visits = len(visitor)
    per_section = options.pages // options.k
    day = rng.integers(0, options.days, n_visits)
    audience = np.where(2 * day < options.days, before[visitor], after[visitor])
    hour = rng.uniform(0, 24, n_visits) if options.random_times else rng.normal(_PEAK_HOURS[audience % 4], 1.5) % 24
    time = day * DAY + np.minimum(hour * 3600, DAY - 1800).astype(np.int64)
    agent = rng.integers(0, len(_BROWSERS), options.users)[visitor]
    popularity = 1 / np.arange(2, per_section + 2)
    topic = np.zeros(n_visits, np.int64)
    left = 2 + np.minimum(rng.poisson(1.5, n_visits), 10)
    section = len(_urls(options)) - per_section * (options.k - audience)

    # Browsers fetch all the assets once, and now and then one again.
    is_first = np.ones(n_visits, bool)
    is_first[1:] = visitor[1:] != visitor[:-1]
    for asset in range(len(_ASSETS)):
        on = np.flatnonzero(is_first | (rng.random(n_visits) < 0.15))
        yield _lines(time[on] + 1, visitor[on], len(_SHARED) + asset, 200, _INTERNAL, agent[on])
    for step in range(left.max()):
        on = np.flatnonzero(left > step)
        # Half the time a reader follows the link to the next topic.
        jump = rng.choice(per_section, len(on), p=popularity / popularity.sum())
        topic[on] = np.where((rng.random(len(on)) < 0.5) & (step > 0), (topic[on] + 1) % per_section, jump)
        shared = rng.choice(len(_SHARED), len(on), p=[0.7, 0.2, 0.05, 0.05])
        url = np.where(rng.random(len(on)) < (0.04 if step else 0.15), shared, section[on] + topic[on])
        referrer = _INTERNAL if step else rng.choice([_DIRECT, _SEARCHED], len(on))
        yield _lines(time[on], visitor[on], url, 200, referrer, agent[on])
        time[on] += rng.integers(10, 150, len(on))


def _sparse_people(options: PlantedOptions, audience: Audience, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The lines of a sparse audience's views and assets."""
    user = audience.user
    time = audience.time
    page = audience.page
    agent = rng.integers(0, len(_BROWSERS), options.users)[user]
    first = run_starts(user)
    url = np.where(page < len(_SHARED), page, page + len(_ASSETS) + 1 + len(_PROBES))
    referrer = np.where(audience.begins_visit, rng.choice([_DIRECT, _SEARCHED], len(user)), _INTERNAL)
    yield _lines(time, user, url, 200, referrer, agent)
    for asset in range(len(_ASSETS)):
        yield _lines(time[first] + 1, user[first], len(_SHARED) + asset, 200, _INTERNAL, agent[first])


def _robots(options: PlantedOptions, n_robots: int, rng: np.random.Generator) -> np.ndarray:
    """Robots' lines. Five kinds take turns: a declared crawler, and ones that read robots.txt, probe, race or poll."""
    robots_txt = len(_SHARED) + len(_ASSETS)
    first_page = len(_SHARED) + len(_ASSETS) + 1 + len(_PROBES)
    robot = np.repeat(np.arange(n_robots), np.resize([10, 5, 6, 40, 4], n_robots))
    step = np.arange(len(robot)) - np.searchsorted(robot, robot)
    kind = robot % 5
    url = first_page + (robot + step) % (len(_urls(options)) - first_page)
    url = np.where((kind <= 1) & (step == 0), robots_txt, np.where(kind == 4, 0, url))
    probing = (kind == 2) & (step >= 2)
    url = np.where(probing, robots_txt + 1 + (robot + step) % len(_PROBES), url)
    start = rng.integers(0, options.days, n_robots) * DAY + rng.integers(0, DAY - 3600, n_robots)
    agent = np.where(kind == 0, _CRAWLER + robot // 5 % 2, rng.integers(0, len(_BROWSERS), n_robots)[robot])
    agent = np.where((kind == 4) & (robot % 4 == 0), _NO_AGENT, agent)
    time = start[robot] + step * np.where(kind == 3, 1, 300)
    return _lines(time, options.users + robot, url, np.where(probing, 404, 200), _DIRECT, agent)


def _text(options: PlantedOptions, lines: np.ndarray, names: list[str]) -> Iterator[bytes]:
    """The lines as text, in chunks."""
    days = [FIRST_DAY + timedelta(day) for day in range(options.days + 1)]
    dates = [f"{day.day:02}/{_MONTHS[day.month - 1]}/{day.year}" for day in days]
    clocks = [f"{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}" for second in range(DAY)]
    urls = _urls(options)
    for start in range(0, len(lines), 50_000):
        yield "".join(
            f'{names[user]} - - [{dates[time // DAY]}:{clocks[time % DAY]} +0100] "GET {urls[url]} HTTP/1.1" '
            f'{status} {900 + url * 37 % 9000} "{_REFERRERS[referrer]}" "{_AGENTS[agent]}"\n'
            for time, user, url, status, referrer, agent in lines[start : start + 50_000].tolist()
        ).encode()


def _lines(time: Int64, *columns: Int64 | int) -> np.ndarray:
    """A table of lines, from its columns in the order of _LINE."""
    lines = np.empty(len(time), _LINE)
    for name, column in zip(_LINE.names or (), (time, *columns), strict=True):
        lines[name] = column
    return lines


def _numbered(names: tuple[str, ...], index: int) -> str:
    """One of the names, with a number once they have all been used."""
    return names[index % len(names)] + (f"-{index // len(names) + 1}" if index >= len(names) else "")


def _addresses(count: int) -> list[str]:
    """IPv4 addresses that are nobody's: from the range set aside for benchmarks, and then the reserved range."""
    blocks = ((198 << 16 | 18 << 8) + b if b < 512 else (240 << 16) + b for b in range(count // 254 + 1))
    names = (f"{block >> 16}.{block >> 8 & 255}.{block & 255}.{host}" for block in blocks for host in range(1, 255))
    return [name for name, _ in zip(names, range(count), strict=False)]
