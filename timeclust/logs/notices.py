"""Saying so when a log cannot tell who the audience is."""

import numpy as np

from timeclust.logs import reasons as why
from timeclust.store.events import FROM_TABLE, MASKED_ADDRESS, PRIVATE_ADDRESS, UNTRUSTED_PROXY, Events
from timeclust.store.hourly import LINES, ROBOTS

NEARLY_ALL = 0.8
FEWEST_VIEWS = 20
SAMPLED_VIEWS = 200_000
# An intranet's users all have private addresses too, but there are more of them than of proxies.
MOST_PROXIES = 20


def coverage_notices(events: Events) -> list[str]:
    if notice := _about_sample(events):
        return [notice]
    if len(events.views) < FEWEST_VIEWS:
        return []
    # Shares this large show in any sample.
    step = 1 + len(events.views) // SAMPLED_VIEWS
    events = events.replace(views=events.views.take(slice(None, None, step)))
    return [notice for notice in (_about_users(events), _about_pages(events)) if notice]


def _about_sample(events: Events) -> str:
    """A proxy that falls outside the sample shows only by the lines that the sample lacks."""
    hours, fraction = events.hourly.rows, events.options["sample"]
    if not fraction or not len(hours):
        return ""
    dropped = {reason: events.dropped.get(name, 0) for reason, name in enumerate(why.REASONS)}
    n_requests = events.lines - dropped[why.BLANK_LINE] - dropped[why.LONG_LINE] - dropped[why.MALFORMED_LINE]
    # One crawler often makes most lines, and that does the sample no harm.
    n_all = n_requests * (1 - hours.lines[hours.kind == ROBOTS].sum() / hours.lines[hours.kind == LINES].sum())
    n_sampled = n_requests - dropped[why.OUTSIDE] - dropped[why.ROBOT]
    if n_all < FEWEST_VIEWS or n_sampled >= (1 - NEARLY_ALL) * fraction * n_all:
        return ""
    return (
        "The sample has far less than its share of the lines, so it is too small or a few addresses, such as a "
        "proxy's, make most of them. Try part of the log without --sample."
    )


def _about_users(events: Events) -> str:
    shares = np.bincount(events.views.user, minlength=len(events.users)) / len(events.views)

    def shares_with(sign: int) -> np.ndarray:
        has_sign = np.zeros(len(shares), bool)
        has_sign[events.evidence.user[events.evidence.signs & sign != 0]] = True
        return shares[has_sign]

    if (share := shares_with(UNTRUSTED_PROXY).sum()) >= NEARLY_ALL:
        return (
            f"{share:.0%} of views came through a proxy with a public address, which is counted as the user. "
            "Name its networks with --trusted-proxy to use the forwarded addresses."
        )
    if shares_with(FROM_TABLE).sum() >= NEARLY_ALL:
        return ""
    private = np.sort(shares_with(PRIVATE_ADDRESS))[-MOST_PROXIES:].sum()
    if private >= NEARLY_ALL or shares.max() >= NEARLY_ALL:
        origin = "one address" if shares.max() >= NEARLY_ALL else "a few private addresses"
        return (
            f"{max(private, shares.max()):.0%} of views came from {origin}, probably a proxy. Log X-Forwarded-For "
            "and give --log-format and --trusted-proxy, or tell users apart with --user-by."
        )
    if (share := shares_with(MASKED_ADDRESS).sum()) >= NEARLY_ALL and events.options["user_by"] == "address":
        return (
            f"{share:.0%} of views have masked addresses, so one user may be many people. "
            "--user-by address+agent tells more of them apart."
        )
    return ""


def _about_pages(events: Events) -> str:
    views = events.views
    by_query = np.bincount(views.page[views.query > 0], minlength=1).max() / len(views)
    share = np.bincount(views.page).max() / len(views)
    if share < NEARLY_ALL or by_query < share / 2:
        return ""
    return (
        f"{share:.0%} of views are of one page, mostly with a query, so the site probably routes by query. "
        "Name the parameters that choose the page with --keep-query."
    )
