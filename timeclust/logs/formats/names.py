"""The names that logs give to the parts of a request, as JSON keys and as labels."""

import functools
import re

from timeclust.logs.formats.directives import FORWARDING_HEADERS, MARKING_HEADERS

# The keys that lead to a value, or its one label, or nothing.
Name = tuple[str, ...]

_FORWARDED = ("forwarded_for", "forward_for", "xff", "fwd", "real_ip", "original_ip", "envoy_external_address")
# Each role's names, best first. Case and separators do not count, and other words may come before them.
USUAL_NAMES = {
    "time": "start_time start_timestamp time_iso8601 time_local msec timestamp @timestamp time ts datetime date",
    "date": "date",
    "duration": "request_time",
    "client": """remote_addr remote_ip downstream_remote_address downstream_remote_address_without_port client_ip c_ip
        cli_ip remote_address client_addr client_address source_ip src_ip remote_host client remote ip""",
    "forwarded": " ".join([FORWARDING_HEADERS[0], *_FORWARDED[:4], *FORWARDING_HEADERS[1:], *_FORWARDED[4:]]),
    "auth": "remote_user cs_username user",
    "site": "original_host authority :authority host vhost server_name domain server_address",
    "method": "request_method method :method verb",
    "url": """original_request_uri_with_args x_envoy_origin_path x_envoy_original_path original_uri original_url
        request_uri request_url request uri url uri_stem raw_path path :path target""",
    "query": "args query_string query",
    "referrer": "referer referrer",
    "agent": "user_agent agent ua",
    "status": "status status_code response_status response_code response code",
    "size": "body_bytes_sent bytes_sent sent_bytes response_bytes sc_bytes response_size body_size bytes size",
    "request_id": "request_id req_id",
    **{role: " ".join(names) for role, (_, names) in MARKING_HEADERS.items()},
}
# These are plain words, so they name their role only when they are the whole of a key.
_ONLY_WHOLE = ("user", "date", "request", "response", "code", "size", "bytes", "agent", "request_time", "purpose")
# A field with one of these words is about the servers or the answer, and not about what the visitor sent.
_OF_SERVERS = frozenset(
    """upstream backend origin server local destination dest dst cache target sent resp location node pod machine
    computer filename file level severity pid""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[A-Z]{2,}\d*(?![a-z])|[A-Z]?[a-z\d]+|[A-Z]")
UNUSUAL = 1000


def words_of(name: Name) -> list[str]:
    return [word.lower() for key in name for word in _WORD.findall(key)]


def plain(key: str) -> str:
    """Without case or separators."""
    return "".join(words_of((key,)))


@functools.lru_cache(maxsize=4096)
def ranks_of(name: Name) -> dict[str, int]:
    """For each role that this name suggests, its place among that role's names."""
    words = words_of(name)
    endings = {"".join(words[start:]) for start in range(len(words))}
    whole = _whole(name)
    ranks = {}
    for role, usual in _plain_names().items():
        for rank, (each, may_end_another) in enumerate(usual):
            if each == whole or (may_end_another and each in endings):
                ranks[role] = rank
                break
    return ranks


@functools.lru_cache(maxsize=4096)
def is_about_servers(name: Name) -> bool:
    whole = _whole(name)
    is_usual = any(whole == each for usual in _plain_names().values() for each, _ in usual)
    return not _OF_SERVERS.isdisjoint(words_of(name[:-1] if is_usual else name))


def _whole(name: Name) -> str:
    """The last key, less what nginx and Traefik put before a header's name."""
    return re.sub("^http|^request(?=sec)", "", plain(name[-1])) if name else ""


@functools.cache
def _plain_names() -> dict[str, list[tuple[str, bool]]]:
    return {
        role: [(plain(name), name not in _ONLY_WHOLE) for name in names.split()] for role, names in USUAL_NAMES.items()
    }
