"""What each step of the funnel means, in plain words."""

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
    "fetched robots.txt": "read the rules for crawlers",
    "sent no agent": "named no browser",
    "30 pages in a minute": "faster than a person reads",
    "probed for exploits": "looked for ways to break in",
    "no assets, no referrer": "loaded no image or style, and followed no link",
    "no assets, came to post a form": "form spammers and password guessers",
    "no assets in 20 views": "read on and on with no image or style",
    "no assets, agent of a fleet": "one program at many addresses",
    "no assets, pages of a fleet": "many addresses after the same pages",
    "no assets, polled a page": "monitors that ask at steady intervals",
}
_OPENINGS = {"lines": "Lines in the logs", "views": "Requests for pages", "users": "Users who made them"}


def reason(step: Step) -> str:
    """A step that is not listed is named after the operator's own option."""
    return _OPENINGS[step.unit] if step.opens else _REASONS.get(step.name, "by your options")
