"""What a digest says, as plain data. Its JSON is the `Digest`.

How the digest writes figures, times and causes.
"""

from datetime import date, timedelta

from msgspec import Struct

SCHEMA_VERSION = 1


class Change(Struct, omit_defaults=True, kw_only=True):
    kind: str  # traffic, cluster, state, page, source, goal, errors, robots or gap.
    subject: str
    # Users a day; a goal's rate; or, for an incident, the usual and the actual count in its hours.
    before: float
    after: float
    text: str
    id: int | None = None  # Of a cluster or state.
    cause: dict[str, str] | None = None  # Any of source, referrer, entry, page and robot.
    start: str | None = None  # Of an incident, on the report's clock.
    end: str | None = None


class Digest(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    period: list[str] | None  # The first and last day of the last whole period...
    baseline: list[str] | None  # ...and of those that it was compared with, if it could be.
    note: str  # What was compared, or why nothing was.
    changes: list[Change]  # Most important first.
    earlier_gaps: list[Change]  # Before the period, so no longer news. Longest first.


SOURCES = {
    "search": "search engines",
    "social": "social sites",
    "ads": "ads",
    "email": "e-mail",
    "ai": "AI assistants",
    "referral": "links on other sites",
    "internal": "the site's own pages",
    "direct": "bookmarks or typing",
    "unknown": "unlogged sources",
}


def day_name(day: int) -> str:
    return str(date(1970, 1, 1) + timedelta(days=int(day)))


def span(start: str, end: str) -> str:
    """A phrase such as "from 14:00 to 16:00 on 2025-03-03", for two moments such as 2025-03-03T14:00."""
    (first_day, first) = start.split("T")
    (last_day, last) = end.split("T")
    return f"from {first}{f' on {first_day}' * (first_day != last_day)} to {last} on {last_day}"


def amount(number: float) -> str:
    return f"{number:,.0f}" if number >= 9.95 or not number else f"{number:.1f}"


def rate(share: float) -> str:
    return f"{share:.2%}" if 0 < share < 0.00995 else f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def because(cause: dict[str, str], *, rose: bool) -> str:
    """A clause such as ", mostly from news.example.net, landing on /post/x"."""
    origin = cause.get("referrer") or SOURCES.get(cause.get("source", ""))
    if "referrer" in cause and cause.get("source") == "ads":
        origin = f"ads on {origin}"
    parts = [f"from {origin}"] * bool(origin) + [f"landing on {cause.get('entry')}"] * ("entry" in cause)
    return f"{', mostly' if rose else '; the loss is mostly in visits'} {', '.join(parts)}" if parts else ""
