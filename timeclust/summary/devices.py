"""The kind of device that an agent names."""

import re

import numpy as np

from timeclust.runtime.sorting import occurring
from timeclust.store.record import Bytes, Int32, Strings
from timeclust.store.strings import taken
from timeclust.store.summary import DEVICES

# For agents in lower case. The first match wins: Android's browsers say "Mobile" on a phone, and not on a tablet.
_SIGNS = [
    (device, re.compile(signs))
    for device, signs in (
        ("unknown", r"smart-?tv|hbbtv|android tv|googletv|crkey|\baft[a-z]|web0s|bravia|playstation|xbox|nintendo"),
        ("tablet", r"ipad|tablet(?! pc)|kindle|\bsilk/|playbook|\bsm-[tx]\d"),
        ("mobile", r"mobi|iphone|ipod|windows phone|blackberry|opera mini|symbian|midp|kaios"),
        ("tablet", r"android(?!.*\bbuild/[^)]*\)$)"),
        ("desktop", r"windows|win16|win32|win64|win9[58]|winnt|macintosh|mac os x|x11|\bcros\b|bsd"),
        ("desktop", r"linux(?!.*android)|^lynx/"),
    )
]


def devices_of(agents: Strings, agent: Int32) -> Bytes:
    """The place in DEVICES for each of `agent`, which are places in `agents`."""
    used = np.flatnonzero(occurring(agent, len(agents)))
    device = np.zeros(len(agents), np.uint8)
    device[used] = [DEVICES.index(device_of(text)) for text in taken(agents, used)]
    return device[agent]


def device_of(agent: str) -> str:
    """One of DEVICES."""
    lowered = agent.lower()
    return next((device for device, signs in _SIGNS if signs.search(lowered)), "unknown")
