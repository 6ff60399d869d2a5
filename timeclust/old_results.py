"""Repairs to results of earlier format versions.

Those of version 1 may show private pages and hold no model. Metaclusters of versions 1 and 2 have no stability or
verdict.

The repairs need the stages themselves, so they cannot be among the store's migrations. `load_as` applies them to
whatever a command takes in.
"""

import numpy as np

from timeclust.logs.logins import logins_among
from timeclust.logs.rules.private_parts import without_private_parts
from timeclust.store.advice import Advice, Ranking
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.npz import Stored
from timeclust.store.record import Strings
from timeclust.store.summary import Summary
from timeclust.trajectories.metacluster import with_model, with_trust


def repaired(record: Stored) -> Stored:
    """The record, and those that it carries, with what their version lacked. Repairing it again changes nothing."""
    if isinstance(record, Metaclusters):
        return with_trust(with_model(record.replace(clusters=repaired(record.clusters))))
    if isinstance(record, Clusters):
        return with_model(record.replace(summary=repaired(record.summary)))
    if isinstance(record, Summary) and record.made_by is None:
        logins = logins_among(record.users, record.origin.options)
        return record.replace(shown_as=Strings.of(without_private_parts(page, logins) for page in record.pages))
    if isinstance(record, Advice) and record.made_by is None:
        return _without_private_pages(record)
    return record


def _without_private_pages(advice: Advice) -> Advice:
    # Advice does not say what its users are, so any may be a login.
    logins = {user.lower() for user in advice.users}
    private = {place: page for place, page in enumerate(advice.pages) if without_private_parts(page, logins) != page}
    is_public = np.ones(len(advice.pages), bool)
    is_public[list(private)] = False
    advice = advice.replace(prefetch=advice.prefetch.take(is_public[advice.prefetch.subject]))
    rankings = {name: value for name, value in vars(advice).items() if isinstance(value, Ranking)}
    return advice.replace(
        restructure=[trouble for trouble in advice.restructure if trouble.page not in private.values()],
        **{name: ranking.take(is_public[ranking.page]) for name, ranking in rankings.items()},
    )
