"""What `parse` stores beside the views: errors, requests, bytes and referrers."""

import re
from collections import Counter

import numpy as np
import pytest
from awkward_site import awkward_site
from helpers import DAY, as_bytes, events_of, line, write_log

import timeclust
from timeclust.logs.merge import merge_once

SITE = awkward_site(5, people=60, days=4, robots=0.2, ipv6=False, shared_prefix=False)
LINES = [each + "\n" for each in SITE.combined()]


def evidence_of(events):
    """All of it, with names in place of ids."""
    users, urls, paths = events.users.tolist(), events.error_urls.tolist(), events.referrer_paths.tolist()
    days, errors, references = events.evidence, events.errors, events.references
    columns = {
        "days": ([users[id] for id in days.user], days.day, days.signs, days.requests, days.bytes),
        "errors": ([users[id] for id in errors.user], errors.time, [urls[id] for id in errors.url], errors.status),
        "references": ([users[id] for id in references.user], [paths[id] for id in references.referrer_path]),
    }
    return {name: sorted(zip(*table, strict=True)) for name, table in columns.items()}


@pytest.mark.parametrize("form", ["common", "combined", "iis", "caddy"])
def test_requests_bytes_and_errors_are_the_sites_own(form):
    events = events_of(each + "\n" for each in getattr(SITE, form)())
    users, days = events.users.tolist(), events.evidence
    sent, stored = Counter(), Counter()
    for request in SITE.requests:
        sent.update({(request.address, "requests"): 1, (request.address, "bytes"): request.size})
    for user, n_requests, n_bytes in zip(days.user, days.requests, days.bytes, strict=True):
        stored.update({(users[user], "requests"): n_requests, (users[user], "bytes"): n_bytes})
    assert len(users) > 60
    assert stored == {key: count for key, count in sent.items() if key[0] in users}
    dead_links = sorted((each.address, int(each.time)) for each in SITE.requests if each.kind == "dead link")
    errors = {(user, time) for user, time, _, status in evidence_of(events)["errors"] if status == 404}
    assert dead_links
    assert errors.issuperset(dead_links)


def test_it_is_the_same_however_the_lines_are_split_appended_or_copied(cli, tmp_path):
    expected, third = evidence_of(events_of(LINES)), len(LINES) // 3
    for number, part in enumerate([LINES[:third], LINES[third:-third], LINES[-third:]]):
        write_log(f"logs/{number}.log", part)
        cli("parse", "logs", "--append", "-o", "appended.npz")
    assert evidence_of(timeclust.load("appended.npz")) == evidence_of(timeclust.parse("logs")) == expected
    assert evidence_of(merge_once([timeclust.parse(path) for path in sorted(tmp_path.glob("logs/*"))])[0]) == expected
    write_log("copies/whole.log", LINES)
    write_log("copies/cut.log", LINES[1:])
    assert evidence_of(timeclust.parse("copies")) == expected


def test_it_expires_with_the_views():
    events = events_of(LINES, retain="1d")
    start = events.views.time.max() - DAY
    assert min(table.time.min() for table in (events.errors, events.references, events.fetches)) >= start
    assert events.evidence.day.min() == start // DAY


def test_no_address_or_referrers_path_is_stored(tmp_path):
    (tmp_path / "key").write_text("a secret of some length")
    lines = [line("192.0.2.77", page, referrer="https://other.example.net/private-memo") for page in ("/a", "/a.png")]
    plain, keyed = events_of(lines), events_of(lines, pseudonymize=tmp_path / "key")
    assert not re.search(rb"192\.0\.2|private-memo", as_bytes(keyed))
    assert not np.any(plain.evidence.network == keyed.evidence.network)
