"""The kind of device that an agent names."""

import re

import numpy as np

from timeclust.store.record import Bytes, Int32, Strings
from timeclust.store.summary import DEVICES

# The first match wins. Android's browsers say "Mobile" on a phone, and leave it out on a tablet.
_SIGNS = [
    (device, re.compile(signs))
    for device, signs in (
        ("unknown", r"smart-?tv|hbbtv|android tv|googletv|crkey|\baft[a-z]|web0s|bravia|playstation|xbox|nintendo"),
        ("tablet", r"ipad|tablet(?! pc)|kindle|\bsilk/|playbook|\bsm-[tx]\d"),
        ("mobile", r"mobi|iphone|ipod|windows phone|blackberry|opera mini|symbian|midp|kaios"),
        ("tablet", r"android(?!.*\bbuild/[^)]*\)$)"),
        ("desktop", r"windows|win(?:16|32|64|9[58]|nt)|macintosh|mac os x|x11|\bcros\b|bsd|linux(?!.*android)|^lynx/"),
    )
]


def device_of(agent: str) -> str:
    agent = agent.lower()
    return next((device for device, signs in _SIGNS if signs.search(agent)), "unknown")


def devices_of(agents: Strings, agent: Int32) -> Bytes:
    """The place in DEVICES of each of these agents."""
    used, device = np.flatnonzero(np.bincount(agent)), np.zeros(len(agents), np.uint8)
    device[used] = [DEVICES.index(device_of(agents[each])) for each in used.tolist()]
    return device[agent]
