"""The kind of device that an agent names."""

import re

import numpy as np

from timeclust.store.record import Bytes, Int32, Strings
from timeclust.store.summary import DEVICES
from timeclust.store.texts import search, taken

# The first match wins. Android's browsers say "Mobile" on a phone, and leave it out on a tablet.
_SIGNS = [
    (device, sign)
    for device, signs in (
        ("unknown", r"smart-?tv|hbbtv|android tv|googletv|crkey|\baft[a-z]|web0s|bravia|playstation|xbox|nintendo"),
        ("tablet", r"ipad|tablet(?! pc)|kindle|\bsilk/|playbook|\bsm-[tx]\d"),
        ("mobile", r"mobi|iphone|ipod|windows phone|blackberry|opera mini|symbian|midp|kaios"),
        ("tablet", r"android(?!.*\bbuild/[^)]*\)$)"),
        ("desktop", r"windows|win16|win32|win64|win9[58]|winnt|macintosh|mac os x|x11|\bcros\b|bsd"),
        ("desktop", r"linux(?!.*android)|^lynx/"),
    )
    for sign in signs.split("|")
]
# Every match of a sign holds the word that the sign begins with.
_RULES = [(re.findall(r"(?:\\b|\^)?([\w ]+)", sign)[0], re.compile(sign, re.IGNORECASE)) for _, sign in _SIGNS]
_DEVICE_OF_SIGN = np.array([DEVICES.index(device) for device, _ in [*_SIGNS, ("unknown", "")]], np.uint8)


def devices_of(agents: Strings, agent: Int32) -> Bytes:
    """The place in DEVICES of each of these agents."""
    used, device = np.flatnonzero(np.bincount(agent)), np.zeros(len(agents), np.uint8)
    device[used] = _DEVICE_OF_SIGN[search(taken(agents, used), _RULES)]
    return device[agent]
