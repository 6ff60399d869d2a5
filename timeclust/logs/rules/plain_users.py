"""The users of the commonest visitor keys, found in a kernel by the rules of users.py.

A plain key is a host name, or an address with or without a list of those that it forwards. A plain address is IPv4, or
public IPv6 that is written in full and has a random last half. Its number is the IPv4 address or the IPv6 network.
"""

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.scanner.search import COLON, COMMA, DASH, DOT, NEWLINE, PLUS, SPACE, ZERO, is_digit
from timeclust.runtime.jit import inlined, kernel
from timeclust.store.events import MASKED_ADDRESS, PRIVATE_ADDRESS, UNTRUSTED_PROXY
from timeclust.store.record import Bytes, Int16, Int64, Strings
from timeclust.store.strings import copy_range

NOT_PLAIN = -1
# The numbers of plain IPv6 addresses lie in this range, which is 2000::/3.
FIRST_NETWORK = 1 << 61
LAST_NETWORK = (1 << 62) - 1
_TEREDO = 0x20010000
_A, _X, _Z = b"axz"
_AFTER_NETWORK = np.array(list(b"::/64"), np.uint8)
_HEX = np.array([b"0123456789abcdef".find(byte) for byte in range(256)])


def plain_users(keys: Strings, proxies: NDArray[np.int64]) -> tuple[Strings, Int16]:
    """The name of each plain key's user, and every key's signs or NOT_PLAIN. `proxies` has a row for each range."""
    names = np.empty_like(keys.data)
    offsets = np.zeros(len(keys) + 1, np.int64)
    signs = np.empty(len(keys), np.int16)
    n_plain = _name_users(keys.data, keys.offsets, proxies, names, offsets, signs)
    return Strings(names[: offsets[n_plain]], offsets[: n_plain + 1]), signs


@inlined
def _read_ipv4(text: Bytes, start: int, end: int) -> int:
    number = octet = digits = dots = 0
    for at in range(start, end):
        if text[at] == DOT and digits > 0:
            number = number << 8 | octet
            octet = 0
            digits = 0
            dots = dots + 1
        elif is_digit(text[at]) and (octet > 0 or digits == 0) and octet * 10 + text[at] - ZERO < 256:
            octet = octet * 10 + text[at] - ZERO
            digits = digits + 1
        else:
            return NOT_PLAIN
    return number << 8 | octet if dots == 3 and digits > 0 else NOT_PLAIN


@inlined
def _read_ipv6(text: Bytes, start: int, end: int) -> tuple[int, int]:
    """The network's number, and where its last group that is not 0 ends.

    A last half is taken as random only if no group of it could belong to one of the patterns in users.py.
    """
    network = 0
    name_end = start
    group = digits = n_groups = n_short = largest = 0
    for at in range(start, end + 1):
        if at < end and _HEX[text[at]] >= 0 and digits < 4 and (group > 0 or digits == 0):
            group = group << 4 | _HEX[text[at]]
            digits = digits + 1
            continue
        if digits == 0 or (at < end and text[at] != COLON) or (n_groups > 3 and group & 0xFF >= 0xFE):
            return NOT_PLAIN, end
        if n_groups < 4:
            network = network << 16 | group
            name_end = at if group else name_end
        else:
            n_short = n_short + (group < 0x100)
            largest = max(largest, group)
        group = 0
        digits = 0
        n_groups = n_groups + 1
    is_public = FIRST_NETWORK <= network <= LAST_NETWORK and network >> 32 != _TEREDO
    return network if n_groups == 8 and is_public and n_short < 2 and largest >= 0x300 else NOT_PLAIN, name_end


@inlined
def _is_proxy(number: int, proxies: NDArray[np.int64]) -> bool:
    inside = False
    for row in range(len(proxies)):
        inside |= (proxies[row, 0] <= number) & (number <= proxies[row, 1])
    return inside


@inlined
def _read_address(text: Bytes, start: int, end: int, proxies: NDArray[np.int64]) -> tuple[int, int, int]:
    """The number of the address that starts here, the end of what its user's name takes of it, and its own end."""
    stop = start
    while stop < end and text[stop] != NEWLINE and text[stop] != COMMA:
        stop += 1
    number = _read_ipv4(text, start, stop)
    if number != NOT_PLAIN:
        return number, stop, stop
    network, name_end = _read_ipv6(text, start, stop)
    # Only the whole address can tell whether it is the proxy or its neighbour.
    return NOT_PLAIN if _is_proxy(network, proxies) else network, name_end, stop


@inlined
def _is_host_name(text: Bytes, start: int, end: int) -> bool:
    """It has a dot, so it is not a local name, and a letter besides x, so it is not a masked address."""
    has_dot = has_letter = False
    for at in range(start, end):
        has_dot |= text[at] == DOT
        has_letter |= _A <= text[at] <= _Z and text[at] != _X
        if not (_A <= text[at] <= _Z or is_digit(text[at]) or text[at] == DOT or text[at] == DASH):
            return False
    return has_dot and has_letter


@inlined
def _user_of(text: Bytes, start: int, end: int, proxies: NDArray[np.int64]) -> tuple[int, int, int, int]:
    """The number of a key's user, the range that the name takes of the key, and the signs or NOT_PLAIN."""
    peer, name_end, at = _read_address(text, start, end, proxies)
    if peer == NOT_PLAIN or (at < end and not text[at] == text[end - 1] == NEWLINE):
        return 0, start, end, 0 if _is_host_name(text, start, end) else NOT_PLAIN
    user = peer
    is_behind = _is_proxy(peer, proxies)
    n_hops = 0
    names_peer = False
    while at < end - 1:
        first = at + 1
        while text[first] == SPACE or text[first] == PLUS:
            first += 1
        hop, hop_end, at = _read_address(text, first, end, proxies)
        if hop == NOT_PLAIN or hop == peer >= FIRST_NETWORK or (text[at] == NEWLINE and at < end - 1):
            return 0, start, end, NOT_PLAIN
        if is_behind and not (n_hops and _is_proxy(hop, proxies)):
            user = hop
            start = first
            name_end = hop_end
        n_hops = n_hops + 1
        names_peer = names_peer or hop == peer
    signs = PRIVATE_ADDRESS * _is_proxy(user, proxies) | MASKED_ADDRESS * (user < FIRST_NETWORK and user & 0xFF == 0)
    return user, start, name_end, signs | UNTRUSTED_PROXY * (n_hops > 0 and not (is_behind or names_peer))


@kernel
def _name_users(
    text: Bytes, bounds: Int64, proxies: NDArray[np.int64], names: Bytes, offsets: Int64, signs: Int16
) -> int:
    n_plain = 0
    for key in range(len(signs)):
        user, start, end, signs[key] = _user_of(text, bounds[key], bounds[key + 1], proxies)
        if signs[key] != NOT_PLAIN:
            at = copy_range(text, start, end, names, offsets[n_plain])
            n_plain += 1
            offsets[n_plain] = copy_range(_AFTER_NETWORK, 0, len(_AFTER_NETWORK) * (user >= FIRST_NETWORK), names, at)
    return n_plain
