"""What each step of the funnel means, in plain words."""

from timeclust.people.robots import RULES
from timeclust.store.summary import Step

_REASONS = {
    "blank lines and headers": "lines that log no request",
    "too long": "lines over 1 MiB",
    "malformed": "lines that could not be read",
    "outside --sample": "lines of the users who were not sampled",
    "declared robots": "crawlers that say what they are",
    "other methods": "neither GET nor POST",
    "other statuses": "redirects, errors and part downloads",
    "static assets": "images, styles, scripts, fonts and media",
    "robots.txt": "the file of rules for crawlers",
    "not a path": "requests that name no page",
    "asked for by a page": "prefetches and frames, as the log marks them",
    "outside --since and --until": "outside the period that you gave",
    "wrongly dated": "dated far from the rest of the log",
    "other sites": "not on the site that you chose",
    "machine endpoints": "feeds, APIs and other URLs for programs",
    "embedded in pages": "frames, polls and calls that pages make",
    "prefetched and not opened": "links that a browser fetched at once, and never showed",
    "shown without a request": "opened from a prefetch, a cache or a script",
    "counted under another address": "loaded only the assets of another user's page",
    **{rule.name: rule.explanation for rule in RULES},
}
_OPENINGS = {"lines": "Lines in the logs", "views": "Requests for pages", "users": "Users who made them"}


def reason(step: Step) -> str:
    if step.opens:
        return _OPENINGS[step.unit]
    if "--" in step.name or step.name.startswith("fewer than"):
        return _REASONS.get(step.name, "by your options")
    return _REASONS.get(step.name, "a robot rule of an earlier release")
