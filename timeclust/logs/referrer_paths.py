"""Digests of referrers' paths.

`parse` cannot know which referrers are the site's own, and the path of any other is not to be stored. A digest shows
nothing, and `summarize` can still tell that it names one of the site's pages.
"""

import numpy as np

from timeclust.store.hashes import mixed, string_codes
from timeclust.store.record import Strings
from timeclust.store.strings import sliced

_SLASH = ord("/")
_LENGTH = 10


def path_digests(paths: Strings) -> Strings:
    """Stored files hold these, so they must never change.

    /a and /a/ have one digest. That of the home page is empty, since a referrer policy can cut any referrer to it.
    """
    starts = paths.offsets[:-1]
    ends = paths.offsets[1:]
    ends_in_slash = (starts < ends) & (np.append(np.uint8(0), paths.data)[ends] == _SLASH)
    bare = sliced(paths, starts, ends - ends_in_slash)
    codes = mixed(string_codes(bare)).astype(">u8")
    digits = np.frombuffer(bytearray(codes.tobytes().hex().encode()), np.uint8).reshape(len(codes), 16)
    has_digest = np.diff(bare.offsets) > 0
    return Strings(digits[has_digest, :_LENGTH].ravel(), np.append(0, _LENGTH * np.cumsum(has_digest)))
