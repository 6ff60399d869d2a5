"""How the digest writes figures, times and causes."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

from numpy.typing import NDArray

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
    """The date of a day that is counted from 1970."""
    return str(date(1970, 1, 1) + timedelta(days=int(day)))


def ends(days: Sequence[int] | NDArray) -> list[str]:
    """The dates of the first and the last of these days."""
    return [day_name(days[0]), day_name(days[-1])]


def dates(first_and_last: Sequence[str]) -> str:
    """A phrase such as "2025-03-03 to 2025-03-09", or one date."""
    return " to ".join(dict.fromkeys(first_and_last))


def within_sentence(title: str) -> str:
    """A subject's title, for the middle of a sentence."""
    return title[0].lower() + title[1:]


def with_title(page: str, titles: Mapping[str, str]) -> str:
    """A page or a section, after its title if it has one."""
    title = titles.get(page) or titles.get(page.removesuffix("/"))
    return f'"{title}" ({page})' if title else page


def span(start: str, end: str) -> str:
    """A phrase such as "from 14:00 to 16:00 on 2025-03-03", for two moments such as 2025-03-03T14:00."""
    first_day, first = start.split("T")
    last_day, last = end.split("T")
    if first_day != last_day:
        first += f" on {first_day}"
    return f"from {first} to {last} on {last_day}"


def amount(number: float) -> str:
    """A mean number of users or visits, with a decimal if it is under ten."""
    return f"{number:,.0f}" if number >= 9.95 or not number else f"{number:.1f}"


def because(lead: str, cause: dict[str, str], titles: Mapping[str, str]) -> str:
    """A clause such as ", mostly from news.example.net, landing on /post/x", where the `lead` is ", mostly"."""
    origin = cause.get("referrer") or SOURCES.get(cause.get("source", ""))
    if "referrer" in cause and cause.get("source") == "ads":
        origin = f"ads on {origin}"
    parts = []
    if origin:
        parts.append(f"from {origin}")
    if "entry" in cause:
        parts.append(f"landing on {with_title(cause['entry'], titles)}")
    return f"{lead} {', '.join(parts)}" if parts else ""
