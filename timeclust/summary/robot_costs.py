"""The requests and bytes of each robot."""

import re

import numpy as np

from timeclust.people.funnel import Funnel
from timeclust.store.events import DAY
from timeclust.store.hourly import HOUR, LINES, ROBOTS, HourRows
from timeclust.store.problems import Robot
from timeclust.store.record import Int32, Int64, sum_by

UNNAMED = "unnamed robots"
# Words in a robot's name, by its kind. The first kind that matches counts, since Google-Extended is not for search.
_KINDS = {
    "ai": r"gpt|oai-|claude|anthropic|perplexity|ccbot|bytespider|amazonbot|meta-(?:external|webindexer)|cohere|mistral"
    r"|-extended|notebooklm|gemini|google-?agent|vertex|duckassist|youbot|diffbot|imagesift|ai2bot|omgili|timpibot"
    r"|img2dataset|manus|novaact|devin|-ai$",
    "monitor": r"uptime|pingdom|statuscake|monitor|health|nagios|check_http|icinga|zabbix|prometheus|blackbox|datadog"
    r"|newrelic|site24x7|kube-probe|googlehc|hetrix|updown|freshping|checkly|polled a page",
    "social": r"facebook|facebot|twitter|linkedin|slack|discord|telegram|whatsapp|pinterest|mastodon|bluesky|reddit"
    r"|skype|snap|viber|tumblr|embedly|iframely|vkshare",
    "seo": r"seo|ahrefs|semrush|mj12|dotbot|rogerbot|blexbot|barkrowler|serpstat|screaming|sistrix|linkdex|megaindex"
    r"|sitebulb|siteaudit|backlink|seranking",
    "search": r"google|bing|msnbot|yandex|baidu|duckduck|applebot|slurp|yahoo|sogou|seznam|petalbot|qwant|mojeek|yeti"
    r"|exabot|coccoc|360spider|yisou|bravebot|kagibot|marginalia",
}


def kind_of(robot: str) -> str:
    """What a robot is for, by its name."""
    return next((kind for kind, words in _KINDS.items() if re.search(words, robot.lower())), "other")


def robot_costs(funnel: Funnel) -> list[Robot] | None:
    """The robots with the most requests first, or None if the events hold no count of a server's lines."""
    hourly = funnel.events.hourly
    if len(funnel.events.views) and (not len(hourly.rows) or funnel.from_table.all()):
        return None
    rows = hourly.rows.take(funnel.span.overlaps(hourly.rows.hour, HOUR))
    sized_days = _days_with_sizes(rows)
    rows = rows.take(rows.kind == ROBOTS)
    names = [name or UNNAMED for name in hourly.names]
    robots = _totals(names, rows.name, rows.lines, rows.bytes, np.isin(rows.hour // 24, sized_days), declared=True)

    evidence = funnel.events.evidence
    is_counted = (funnel.robot_step >= 0) & funnel.span.overlaps(evidence.day, DAY)
    days = evidence.take(is_counted)
    rules = [step.name for step in funnel.steps]
    has_size = np.isin(days.day, sized_days)
    robots += _totals(rules, funnel.robot_step[is_counted], days.requests, days.bytes, has_size, declared=False)
    return sorted(robots, key=lambda robot: (-robot.requests, robot.robot))


def _days_with_sizes(rows: HourRows) -> Int32:
    return np.unique(rows.hour[(rows.kind == LINES) & (rows.bytes > 0)] // 24)


def _totals(
    names: list[str], name: Int32, requests: Int32 | Int64, n_bytes: Int64, has_size: np.ndarray, *, declared: bool
) -> list[Robot]:
    all_requests = sum_by(name, requests)
    all_bytes = sum_by(name, n_bytes)
    is_sized = sum_by(name, has_size) > 0
    return [
        Robot(
            robot=names[robot],
            kind=kind_of(names[robot]),
            requests=int(all_requests[robot]),
            bytes=int(all_bytes[robot]) if is_sized[robot] else None,
            declared=declared,
        )
        for robot in np.flatnonzero(all_requests).tolist()
    ]
