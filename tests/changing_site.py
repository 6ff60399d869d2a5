"""A site with the ordinary unrest of web traffic, to which one change can be done: in its last week, or all along.

Audiences have their own weekly rhythm and hours. Days are busy or slack for everyone, and for each audience apart, and
such moods last. Now and then a link brings one audience a burst that fades. A third of the visits are from regulars.
A crawler comes in bouts, and a few requests fail.
"""

from datetime import date, timedelta

import numpy as np
from helpers import BROWSER, DAY, HOUR

MONDAY = date(2025, 3, 3)
# Each audience's share of visits, its weekend against a weekday, and its hour.
AUDIENCES = {"garden": (0.4, 1.3, 10), "shop": (0.25, 0.6, 14), "forum": (0.2, 0.9, 21), "jobs": (0.15, 0.35, 11)}
REFERRERS = {"https://www.google.com/": 0.5, "-": 0.3, "https://www.facebook.com/": 0.12, "https://blog.example/": 0.08}
STORY, CRAWLER = (
    "https://news.example.net/story",
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)",
)
GOAL, GOAL_RATE = "signup=POST /signup", 0.05
CHANGES = ("growth", "section", "goal", "errors", "lost day", "steady growth", "steady decline", "lost day and growth")
# The factor of each week. In nine weeks that doubles, or halves, one audience or the whole site.
WEEKLY = {"steady growth": 1.08, "steady decline": 1 / 1.08}
_TIMES = [f"{second // HOUR:02}:{second // 60 % 60:02}:{second % 60:02}" for second in range(DAY)]


def _moods(rng, n_days, spread):
    """A factor for each day, which keeps 30% of the day before's."""
    logs = rng.normal(0, spread, n_days)
    for day in range(1, n_days):
        logs[day] = 0.3 * logs[day - 1] + 0.954 * logs[day]
    return np.exp(logs)


def _bursts(rng, n_days, chance):
    """Days with 1.5 to 3 times the traffic, of whose excess a third is left on the next."""
    excess = (rng.random(n_days) < chance) * rng.uniform(0.5, 2, n_days)
    return 1 + np.convolve(excess, [1, 1 / 3])[:n_days]


class Site:
    """`lines` is the log. `subject` is the audience that moved, if not all. `start` and `stop` bound an incident."""

    def __init__(self, seed, change=None, *, weeks=9, visits=500, unrest=0.07):
        self.rng = rng = np.random.default_rng(seed)
        self.n_days, self.requests, self.n_users = 7 * weeks, [], 0
        self.is_last = np.arange(self.n_days) >= self.n_days - 7
        self.goal_rate = GOAL_RATE * _moods(rng, self.n_days, 0.1) * np.where(self.is_last & (change == "goal"), 0.5, 1)
        self.subject = str(rng.choice(list(AUDIENCES)))
        day = self.n_days - 7 + int(rng.integers(1, 6))
        self.start = day * DAY + (int(rng.integers(8, 21)) * HOUR if change == "errors" else 0)
        self.stop = self.start + (2 * HOUR if change == "errors" else DAY)
        # In the week of a lost day and growth, half the requests also fail for two hours of another day.
        self.lost = range(self.start, self.stop) if change in ("lost day", "lost day and growth") else range(0)
        self.failing = range(self.start, self.stop) if change == "errors" else range(0)
        if change == "lost day and growth":
            start = (self.n_days - 7 + (day + int(rng.integers(1, 7))) % 7) * DAY + int(rng.integers(8, 21)) * HOUR
            self.failing = range(start, start + 2 * HOUR)
        if change in WEEKLY and rng.random() < 0.5:
            self.subject = None
        drift = WEEKLY.get(change, 1) ** (np.arange(self.n_days) / 7)
        grows = change in ("growth", "lost day and growth")

        shared = visits * _moods(rng, self.n_days, 0.15) * _bursts(rng, self.n_days, 1 / 20)
        for name, (share, weekend, hour) in AUDIENCES.items():
            due = share * shared * _moods(rng, self.n_days, unrest) * _bursts(rng, self.n_days, 1 / 60)
            due *= np.where(np.arange(self.n_days) % 7 > 4, weekend, 1)
            due *= np.where(self.is_last & grows & (name == self.subject), 1.5, 1)
            due *= drift if self.subject in (name, None) else 1
            self._audience(name, due, hour, REFERRERS)
        if change == "section":
            self._audience("wildlife", 0.05 * shared * self.is_last, 19, {STORY: 0.8, "-": 0.2})
        self._crawler(visits)
        self.lines = self._log()

    def _audience(self, name, due, hour, referrers):
        rng = self.rng
        day = np.repeat(np.arange(self.n_days), rng.poisson(due))
        n = len(day)
        hours = np.where(rng.random(n) < 0.8, rng.normal(hour, 3, n) % 24, rng.uniform(0, 24, n))
        regular = (rng.random(n) ** 2 * n / 20).astype(int)
        user = self.n_users + np.where(rng.random(n) < 1 / 3, regular, n + np.arange(n))
        self.n_users += 2 * n
        pages = [f"/{name}/p{page}" for page in range(12)] + ["/", "/about"]
        weights = np.append(1 / np.arange(1, 13), [0.3, 0.1])
        depth = rng.geometric(0.45, n)
        read = iter(rng.choice(pages, depth.sum(), p=weights / weights.sum()).tolist())
        pauses = iter(rng.integers(10, 200, depth.sum()).tolist())
        sent_by = rng.choice(list(referrers), n, p=list(referrers.values()))
        signs_up, starts = rng.random(n) < self.goal_rate[day], (day * DAY + hours * HOUR).astype(int)
        columns = (column.tolist() for column in (user, starts, depth, sent_by, signs_up))
        for who, at, n_views, referrer, converts in zip(*columns, strict=True):
            for _ in range(n_views):
                self.requests.append((at, who, f"GET {next(read)}", 200, referrer, BROWSER))
                at, referrer = at + next(pauses), "https://www.example.org/"
            if converts:
                self.requests.append((at, who, "POST /signup", 303, referrer, BROWSER))

    def _crawler(self, visits):
        bouts = self.rng.poisson(visits / 200 * self.rng.lognormal(0, 1, 24 * self.n_days))
        times = np.repeat(np.arange(len(bouts)), bouts) * HOUR + self.rng.integers(0, HOUR, bouts.sum())
        self.requests += [(at, self.n_users, "GET /about", 200, "-", CRAWLER) for at in times.tolist()]

    def _log(self):
        days = [(MONDAY + timedelta(day)).strftime("%d/%b/%Y") for day in range(self.n_days)]
        lines, luck = [], self.rng.random(len(self.requests)).tolist()
        for (at, who, request, status, referrer, agent), chance in zip(sorted(self.requests), luck, strict=True):
            if at >= self.n_days * DAY or at in self.lost:
                continue
            if chance < (0.5 if at in self.failing else 0.002):
                status = 503
            elif chance > 0.98:
                status = 404
            lines.append(
                f"198.{18 + (who >> 16)}.{who >> 8 & 255}.{who & 255} - - [{days[at // DAY]}:{_TIMES[at % DAY]} +0000] "
                f'"{request} HTTP/1.1" {status} 512 "{referrer}" "{agent}"\n'
            )
        return lines

    def is_told(self, change, told):
        """Whether a digest's change is of the right kind and names the right subject, or the right time."""
        if change in ("growth", "lost day and growth", *WEEKLY):
            is_named = (
                told.kind == "cluster" and self.subject in told.subject if self.subject else told.kind == "traffic"
            )
            return is_named and told.rose != (change == "steady decline")
        if change == "section":
            return told.kind in ("cluster", "page") and "/wildlife" in told.subject and "news.example.net" in told.text
        if change == "goal":
            return (told.kind, told.subject) == ("goal", "signup") and told.after < told.before
        if told.kind != {"errors": "errors", "lost day": "gap"}[change]:
            return False
        start, stop = (
            (np.datetime64(each, "s") - np.datetime64(MONDAY)).astype(int) for each in (told.start, told.end)
        )
        # Quiet hours beside a gap cannot be told from it.
        return abs(start - self.start) <= 3 * HOUR and abs(stop - self.stop) <= 3 * HOUR
