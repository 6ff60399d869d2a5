"""The options of `parse`."""

import copy
import hashlib
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from timeclust.errors import DataError, OptionError
from timeclust.runtime import option_values
from timeclust.runtime.files import PathLike
from timeclust.runtime.options import Options, option

SHORTEST_KEY = 16
PSEUDONYM = re.compile("[0-9a-f]{24}")
# What a table's columns can hold.
ROLES = ("user", "time", "page", "site", "referrer", "agent", "date")
# These are only a server's, so a file that is given one is a log.
SERVER_ROLES = ("client", "forwarded", "method", "status")
TABLE_OPTIONS = ("columns", "date_order")


def _distinct(value: Any) -> list[str]:
    return sorted(set(option_values.listed(value)))


def _roles(value: Any) -> list[str]:
    """Only a comma before another role parts them, since a column's name may hold one."""
    pairs = map("{0[0]}={0[1]}".format, value.items()) if isinstance(value, Mapping) else option_values.several(value)
    found = [pair.partition("=") for each in pairs for pair in re.split(r",(?=\s*\w+\s*=)", each)]
    for role, _, name in found:
        if role.strip() not in ROLES + SERVER_ROLES or not name.strip():
            roles = ", ".join(ROLES + SERVER_ROLES)
            raise OptionError(f"--columns takes ROLE=NAME, for the roles {roles}; got {role + _ + name!r}")
    return sorted(f"{role}={name}" for role, name in {role.strip(): name.strip() for role, _, name in found}.items())


def _require_fraction(name: str, value: float) -> None:
    if not 0 < value <= 1:
        raise OptionError(f"--sample must be above 0 and at most 1, such as 0.05; got {value}")


def _networks(value: Any) -> list[str]:
    return _distinct(map(_network, option_values.listed(value)))


@dataclass
class ParseOptions(Options):
    log_format: str = option("auto", "A format's name, or an Apache LogFormat or nginx log_format string.", "FORMAT")
    log_tz: str = option("UTC", "The zone of times that are logged without one.", "ZONE", check=option_values.zone)
    user_by: str = option("address", "address, address+agent, auth, or a field of the format, such as a cookie.", "KEY")
    keep_query: tuple[str, ...] = option(
        (),
        "A query parameter that is part of the page.",
        "NAME",
        shown_default="p, id, title and their like, on scripts and the home page",
        tidy=_distinct,
    )
    trusted_proxy: tuple[str, ...] = option((), "A proxy whose forwarded list is believed.", "NETWORK", tidy=_networks)
    retain: str | None = option(
        None, "Drop views this much older than the newest, such as 90d.", "AGE", check=option_values.age
    )
    pseudonymize: PathLike | None = option(None, "Store a keyed hash in place of each user.", "KEYFILE", stored=False)
    columns: tuple[str, ...] = option(
        (),
        "A table's columns or a JSON log's keys, such as user=visitor_id,time=timestamp,page=url.",
        "ROLE=NAME",
        tidy=_roles,
        also=Mapping[str, str],
    )
    date_order: str | None = option(
        None, "How a table's dates such as 01/02/2025 read.", choices=("day-first", "month-first")
    )
    sample: float | None = option(
        None, "Keep only this share of users, the same ones every time.", "FRACTION", check=_require_fraction
    )
    key: bytes = field(init=False, default=b"", repr=False, metadata={"stored": False})
    # Whether pages have the parameters that are kept by default. Stored events decide that for the lines added to them.
    content_queries: bool = field(init=False, default=True, metadata={"stored": False})

    def __post_init__(self) -> None:
        super().__post_init__()
        self.content_queries = not self.keep_query
        if self.sample == 1:
            self.sample = None
        if self.pseudonymize is not None:
            self.key = _read_key(Path(self.pseudonymize))

    def with_content_queries(self, content_queries: bool) -> "ParseOptions":
        options = copy.copy(self)
        options.content_queries = content_queries
        return options

    def column_names(self) -> dict[str, str]:
        return {role: name for role, _, name in (pair.partition("=") for pair in self.columns)}

    @property
    def has_server_roles(self) -> bool:
        return not self.column_names().keys().isdisjoint(SERVER_ROLES)

    @property
    def needed_roles(self) -> tuple[str, ...]:
        """Those that a table must have."""
        return ("client" if "client" in self.column_names() else "user", "time", "page")

    @property
    def roles(self) -> tuple[str, ...]:
        """Those that a table may have."""
        return ROLES + SERVER_ROLES if self.has_server_roles else ROLES

    def pseudonym(self, user: bytes) -> str:
        return hashlib.blake2b(user, key=self.key, digest_size=12).hexdigest()

    def stored(self) -> dict[str, Any]:
        """What an events file records. A key is recorded by a digest that tells keys apart."""
        key_name = hashlib.blake2b(b"name", key=self.key, digest_size=8).hexdigest()
        return option_values.as_stored(self) | {"pseudonymize": f"key {key_name}" if self.key else None}


def _network(text: str) -> str:
    try:
        return str(ipaddress.ip_network(text, strict=False))
    except ValueError:
        raise OptionError(f"--trusted-proxy takes an address or a network such as 192.0.2.0/24; got {text!r}") from None


def _read_key(path: Path) -> bytes:
    try:
        # An editor's byte-order mark or final newline must not rename every user.
        secret = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}; make a key with `head -c 32 /dev/urandom > {path}`") from error
    if len(secret) < SHORTEST_KEY:
        raise DataError(
            f"{path} holds {len(secret)} bytes, and a key needs {SHORTEST_KEY}; "
            f"make one with `head -c 32 /dev/urandom > {path}`"
        )
    return hashlib.blake2b(secret).digest()
