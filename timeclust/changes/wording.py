"""How the digest writes figures, times and causes."""

from datetime import date, timedelta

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
    (first_day, first), (last_day, last) = start.split("T"), end.split("T")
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
