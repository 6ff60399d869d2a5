"""Remembering the logins that a log names, as hashes, so that a URL that spells one is never shown."""

from typing import Any

import numpy as np

from timeclust.logs.options import ParseOptions
from timeclust.logs.rules.private_parts import PART, login_forms
from timeclust.store.events import Events, Logins, split_page
from timeclust.store.record import Strings, run_starts


def hashed(last_days: dict[str, int], options: ParseOptions) -> Logins:
    # Windows logs DOMAIN\ann, and Kerberos ann@REALM, where a URL has only ann.
    rows = [
        (_code(form, options), day)
        for login, day in last_days.items()
        for form in {login.lower(), login.lower().rpartition("\\")[2].partition("@")[0]} - {"", '""'}
    ]
    code, day = np.array(rows, np.int64).reshape(-1, 2).T
    return latest_of(Logins(code, day.astype(np.int32)))


def latest_of(logins: Logins) -> Logins:
    logins = logins.take(np.lexsort((-logins.day, logins.code)))
    return logins.take(run_starts(logins.code))


def in_pages(events: Events, options: ParseOptions) -> list[str]:
    """The parts of the events' pages and hosts that are logins. One that was found stays so while any has it."""
    if not (len(events.logins) or events.logins_in_pages):
        return []
    parts = (part for page in events.pages.tolist() for part in PART.finditer(split_page(page)[1]))
    forms = {form for part in parts for form in login_forms(part)}
    forms |= {label for host in events.hosts.tolist() for label in host.split(".")[:-1]}
    codes = set(events.logins.code.tolist())
    found = set(events.logins_in_pages)
    return sorted(form for form in forms if form in found or _code(form, options) in codes)


def logins_among(users: Strings, parse_options: dict[str, Any]) -> set[str]:
    return {user.lower() for user in users.tolist()} if parse_options.get("user_by") == "auth" else set()


def logins_of(events: Events) -> set[str]:
    return {*events.logins_in_pages, *logins_among(events.users, events.options)}


def short_code(login: str, options: ParseOptions) -> int:
    """For `Evidence.login`. Apache logs an empty name as two quotes, and that is no login."""
    return 0 if login == '""' else 1 + _code(login.lower(), options) % (2**31 - 1)


def _code(login: str, options: ParseOptions) -> int:
    return int(options.pseudonym(b"login " + login.encode())[:15], 16)
