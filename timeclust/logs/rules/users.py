"""From a logged client, forwarded list and identity to a user, and which users `--sample` keeps."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.formats.layout import Dialect
from timeclust.logs.formats.rows import OMITTED
from timeclust.logs.options import ParseOptions
from timeclust.logs.rules.memo import one_by_one
from timeclust.logs.rules.pages import AS_WRITTEN
from timeclust.logs.rules.plain_users import FIRST_NETWORK, LAST_NETWORK, NOT_PLAIN, plain_users
from timeclust.logs.scanner.program import LACKING
from timeclust.runtime.messages import printable
from timeclust.store.events import FROM_TABLE, MASKED_ADDRESS, PRIVATE_ADDRESS, UNTRUSTED_PROXY
from timeclust.store.hashes import mixed, string_codes
from timeclust.store.record import Int16, Int32, Int64, Strings
from timeclust.store.string_table import Interner
from timeclust.store.strings import numbered, sliced, taken

# Listed here because `ipaddress` also calls the documentation ranges private.
_PRIVATE = (
    *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"),
    *("::1/128", "fc00::/7", "fe80::/10"),
)
_LOCAL_NAMES = ("", "localhost", "unix", "unix:")
_NO_IDENTITY = (b'""', LACKING.encode(), OMITTED.encode())
# IPv4 and IPv6 addresses are numbers on one line, with IPv6 from here up.
_IPV6 = 1 << 128
_SEPARATORS = re.compile(r"[\s,;+]+")
_AROUND_ADDRESS = re.compile(r'(?:for=)?"?(?:\[([^\]]*)\](?::\d+)?|([^:"]*):\d+|([^"]*))"?')
_BEFORE_PORT = re.compile(r"((?:[\da-f]{0,4}:){2,7}[\da-f.]{0,15}):\d{1,5}")
_MASKED_NAME = re.compile(r"\d+\.\d+\.(?:\d+|x+|\*)\.(?:x+|\*)")
# Here a /64 is a whole office, or all who share a translator (NAT64) or a relay (Teredo).
_SHARED_PREFIXES = [ipaddress.IPv6Network(text) for text in ("fc00::/7", "fe80::/10", "64:ff9b::/32", "2001::/32")]
# Last halves that are not random though they fill their groups: one made of a card's own address (EUI-64),
# and an IPv4 address after ISATAP's or SIIT's mark, or spelt in decimal.
_PATTERNED = re.compile(r"......fffe.{6}|(?:0[0-3]005efe|ffff0000).{8}|(?:0[0-2]\d\d){4}")

# Keeps this choice apart from any other that is made by a user's code. Stored samples depend on it.
_SALT = 0x53414D50


class Address(NamedTuple):
    name: str
    number: int | None  # None for a host name.


def read_address(text: str) -> Address:
    """A client in its one spelling: lower case, without port or zone, IPv4 where it is IPv4."""
    text = text.lower()
    if found := _AROUND_ADDRESS.fullmatch(text):
        text = found[found.lastindex or 0]
    try:
        if ":" not in text:
            return Address(text, int.from_bytes(socket.inet_pton(socket.AF_INET, text)))
        packed = socket.inet_pton(socket.AF_INET6, text.partition("%")[0])
    except (OSError, ValueError):
        # A port without brackets shows only by making the address invalid.
        bare = _BEFORE_PORT.fullmatch(text)
        return read_address(f"[{bare[1]}]") if bare else Address(text, None)
    number = int.from_bytes(packed)
    if number >> 32 == 0xFFFF:
        return Address(socket.inet_ntop(socket.AF_INET, packed[12:]), number & 0xFFFFFFFF)
    return Address(socket.inet_ntop(socket.AF_INET6, packed), _IPV6 + number)


def user_name(address: Address) -> str:
    """The address or, if its last 64 bits look random, its /64: devices draw those bits anew every day or so."""
    if address.number is None or address.number < _IPV6:
        return address.name
    number = address.number - _IPV6
    # One random address in 10,000 has two groups this short, and nearly every numbered one has.
    n_short = sum(number >> shift & 0xFFFF < 0x100 for shift in (0, 16, 32, 48))
    if n_short > 1 or _PATTERNED.fullmatch(f"{number % (1 << 64):016x}"):
        return address.name
    if any(number & int(network.netmask) == int(network.network_address) for network in _SHARED_PREFIXES):
        return address.name
    return socket.inet_ntop(socket.AF_INET6, (number >> 64 << 64).to_bytes(16)) + "/64"


def public_addresses(text: str) -> list[str]:
    """Those in a list of addresses that are not private."""
    addresses = map(read_address, _SEPARATORS.split(text))
    return [name for name, number in addresses if number is not None and not _is_within(number, _PRIVATE_RANGES)]


def _ranges(networks: Iterable[str]) -> list[tuple[int, int]]:
    """The first and last number of each network."""
    starts = {4: 0, 6: _IPV6}
    parsed = map(ipaddress.ip_network, networks)
    return [(starts[each.version] + int(each[0]), starts[each.version] + int(each[-1])) for each in parsed]


_PRIVATE_RANGES = _ranges(_PRIVATE)


def _is_within(number: int, ranges: list[tuple[int, int]]) -> bool:
    return any(first <= number <= last for first, last in ranges)


def network_codes(users: Strings, options: ParseOptions) -> Int32:
    """For `Evidence.network`. A network is an address up to its third dot or colon, which is its /24 or /48."""
    # Three more at the end, so that every user has a third.
    separators = np.flatnonzero(np.append((users.data == ord(".")) | (users.data == ord(":")), [True] * 3))
    third = separators[np.searchsorted(separators, users.starts) + 2]
    networks = sliced(users, users.starts, np.minimum(third, users.ends))
    if options.key:
        network_of, networks = numbered(networks)
        networks = taken(Strings.of(options.pseudonym(b"network " + each) for each in networks.raw()), network_of)
    return (mixed(string_codes(networks)) >> np.uint64(33)).astype(np.int32) | 1


class UserRule:
    def __init__(self, options: ParseOptions, dialect: Dialect) -> None:
        self.options = options
        self.escapes = dialect.escapes
        self.is_table = dialect.is_table
        self.proxies = _PRIVATE_RANGES + _ranges(options.trusted_proxy)

    def users_of(self, visitors: Strings) -> tuple[Strings, Int32, Int16]:
        """The distinct users behind the scanner's visitor keys, and each key's user and address signs."""
        if self.is_table:
            users = Interner()
            keys = (key.lstrip(b"\n")[len(AS_WRITTEN) :] for key in visitors.raw())
            ids = users.add(Strings.of(printable(self.escapes.header(key)) for key in keys))
            return users.strings(), ids, np.full(len(ids), FROM_TABLE, np.int16)
        names, signs = plain_users(visitors, self._plain_proxies())
        if np.array_equal(names.offsets, visitors.offsets) and np.array_equal(names.data, visitors.data):
            return visitors, np.arange(len(visitors), dtype=np.int32), signs
        users = Interner()
        ids = np.empty(len(visitors), np.int32)
        is_plain = signs != NOT_PLAIN
        ids[is_plain] = users.add(names)
        for places, own_signs, own_names in one_by_one(lambda key: self.user_of(key)[::-1], visitors, ~is_plain):
            ids[places] = users.add(own_names)
            signs[places] = own_signs
        return users.strings(), ids, signs

    def user_of(self, key: bytes) -> tuple[str, int]:
        client, forwarded, identity = (*key.split(b"\n"), b"", b"")[:3]
        # Where a forwarded list is logged in the client's place, its last entry is the nearest hop.
        *earlier, peer = _SEPARATORS.split(client.decode().strip(", +"))
        hops = [read_address(hop) for hop in (*_SEPARATORS.split(self.escapes.header(forwarded)), *earlier) if hop]
        hops = [hop for hop in hops if hop.number is not None]
        address = read_address(peer)
        signs = 0
        if hops and self._hides_client(address):
            address = next((hop for hop in reversed(hops) if not self._hides_client(hop)), hops[0])
        elif hops and address not in hops:
            signs |= UNTRUSTED_PROXY
        name = printable(self.escapes.header(identity)) if identity not in _NO_IDENTITY else ""
        if name and self.options.user_by != "address+agent":
            return name, 0
        signs |= PRIVATE_ADDRESS * self._hides_client(address) | MASKED_ADDRESS * _is_masked(address)
        return f"{user_name(address) or '-'} {name}".rstrip(), signs

    def _hides_client(self, address: Address) -> bool:
        if address.number is None:
            return address.name in _LOCAL_NAMES
        return _is_within(address.number, self.proxies)

    def _plain_proxies(self) -> Int64:
        """The proxies' ranges, in the numbers of plain addresses."""
        ipv4 = [(first, last) for first, last in self.proxies if first < _IPV6]
        networks = [[number - _IPV6 >> 64 for number in each] for each in self.proxies if each[0] >= _IPV6]
        public = [(max(first, FIRST_NETWORK), min(last, LAST_NETWORK)) for first, last in networks]
        return np.array([(first, last) for first, last in ipv4 + public if first <= last], np.int64)


def _is_masked(address: Address) -> bool:
    if address.number is None:
        return _MASKED_NAME.fullmatch(address.name) is not None
    return address.number % (1 << 64 if address.number >= _IPV6 else 256) == 0


def in_sample(users: Strings, fraction: float) -> NDArray[np.bool_]:
    """By the name alone, so that every server and day agrees, and a smaller sample lies within a larger one."""
    codes = string_codes(users)
    return mixed(codes, np.full(len(codes), _SALT), codes) >> np.uint64(11) < fraction * 2**53
