"""`--sample`: which users are kept."""

import numpy as np
from numpy.typing import NDArray

from timeclust.store.codes import mixed, string_codes
from timeclust.store.record import Strings

# Keeps this choice apart from any other that is made by a user's code. Stored samples depend on it.
_SALT = 0x53414D50


def in_sample(users: Strings, fraction: float) -> NDArray[np.bool_]:
    """By the name alone, so that every server and day agrees, and a smaller sample lies within a larger one."""
    codes = string_codes(users)
    return mixed(codes, np.full(len(codes), _SALT), codes) >> np.uint64(11) < fraction * 2**53
