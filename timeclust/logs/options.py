"""The options of `parse`."""

import hashlib
import ipaddress
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from timeclust.errors import DataError, OptionError
from timeclust.runtime import settings
from timeclust.runtime.files import PathLike

SHORTEST_KEY = 16
PSEUDONYM = re.compile("[0-9a-f]{24}")


@dataclass
class ParseOptions:
    log_format: str = "auto"
    log_tz: str = "UTC"
    user_by: str = "address"
    keep_query: tuple[str, ...] = ()
    trusted_proxy: tuple[str, ...] = ()
    retain: str | None = None
    pseudonymize: PathLike | None = None
    key: bytes = field(init=False, default=b"", repr=False)

    def __post_init__(self) -> None:
        settings.zone("log_tz", self.log_tz)
        if self.retain is not None:
            settings.age("retain", self.retain)
        self.keep_query = tuple(sorted(set(settings.listed(self.keep_query))))
        self.trusted_proxy = tuple(sorted({_network(text) for text in settings.listed(self.trusted_proxy)}))
        if self.pseudonymize is not None:
            self.key = _read_key(Path(self.pseudonymize))

    def pseudonym(self, user: bytes) -> str:
        return hashlib.blake2b(user, key=self.key, digest_size=12).hexdigest()

    def stored(self) -> dict[str, Any]:
        """What an events file records. A key is recorded by a digest that tells keys apart."""
        key_name = hashlib.blake2b(b"name", key=self.key, digest_size=8).hexdigest()
        return {
            "log_format": self.log_format,
            "log_tz": self.log_tz,
            "user_by": self.user_by,
            "keep_query": list(self.keep_query),
            "trusted_proxy": list(self.trusted_proxy),
            "retain": self.retain,
            "pseudonymize": f"key {key_name}" if self.key else None,
        }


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
