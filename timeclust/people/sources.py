"""Where a visit came from, by its first view's tag and referrer."""

import functools
import re

import numpy as np
from numpy.typing import NDArray

from timeclust.store import events
from timeclust.store.record import Bytes, Int32, Strings
from timeclust.store.summary import SOURCES

_COUNTRY = r"(?:com?\.)?[a-z]{2,3}"
# Each matches a host and those under it. The first match wins, since mail.google.com is no search engine.
_SITES = {
    "ads": r"""doubleclick\.net | googleadservices\.com | googlesyndication\.com | syndicatedsearch\.goog
        | adsensecustomsearchads\.com | (?:taboola|outbrain|criteo|adnxs|amazon-adsystem)\.(?:com|net)""",
    "email": r"""(?:web|e)?mail\d*\.[\w-]+\.[\w.-]+ | outlook\.(?:live|office|office365|cloud)\.(?:com|microsoft)
        | (?:outlook|fastmail|list-manage|superhuman)\.com | app\.(?:hey|tuta)\.com | e\.mail\.ru
        | (?:navigator|deref-[\w-]+|3c)(?:\.gmx|\.web)?\.(?:net|de|com)""",
    "ai": r"""(?:chatgpt|openai|deepseek|grok|poe|phind|you)\.com | (?:perplexity|claude|meta|mistral|qwen)\.ai
        | (?:gemini|bard|notebooklm)\.google\.com | copilot\.(?:microsoft\.com|com|cloud\.microsoft) | duck\.ai""",
    "social": rf"""(?:facebook|fb|messenger|instagram|twitter|x|linkedin|reddit|youtube|tiktok|snapchat|tumblr|quora
        |whatsapp|discord|vk|weibo|xing|nextdoor|stumbleupon|digg)\.com | pinterest\.{_COUNTRY} | threads\.(?:net|com)
        | t\.co | t\.me | fb\.me | lnkd\.in | youtu\.be | bsky\.app | ok\.ru | telegram\.org | lobste\.rs | twitch\.tv
        | news\.ycombinator\.com | plus(?:\.url)?\.google\.com | (?:mastodon|mstdn)\.\w+ | fosstodon\.org""",
    # A portal's other hosts, such as docs.google.com and finance.yahoo.com, are sites like any other.
    "search": rf"""^(?:(?:m|images|encrypted|lens|scholar|cn)\.)?(?:google|bing|yandex|baidu|yahoo|ask)\.{_COUNTRY}
        | (?:duckduckgo|startpage|qwant|kagi|sogou|mojeek|swisscows|presearch|dogpile)\.com | ecosia\.org | ya\.ru
        | ^so\.com | search\.(?:yahoo|naver|seznam|brave|aol|daum|ask|lilo|myway|comcast)\.{_COUNTRY}""",
}
# Android gives the app that a link was in, as in android-app://com.google.android.gm.
_APPS = {
    "email": r"""com\.google\.android\.gm(?:\.lite)? | com\.microsoft\.office\.outlook | ch\.protonmail\.android
        | com\.yahoo\.mobile\.client\.android\.mail | com\.samsung\.android\.email\.provider""",
    "ai": r"com\.openai\.chatgpt | com\.anthropic\.claude | ai\.perplexity\.[\w.]+ | com\.google\.android\.apps\.bard",
    "social": r"""com\.(?:facebook|instagram|twitter|linkedin|reddit|pinterest|whatsapp|discord|snapchat|zhiliaoapp)
        (?:\.[\w.]+)? | org\.(?:telegram|joinmastodon)\.[\w.]+ | com\.google\.android\.youtube
        | xyz\.blueskyweb\.app""",
    "search": r"com\.google\.android\.googlequicksearchbox | com\.google | com\.microsoft\.bing",
}
_KNOWN = {
    source: re.compile(rf"(?:.*\.)?(?:{sites})$ | (?:{_APPS.get(source, '(?!)')})$", re.VERBOSE | re.DOTALL)
    for source, sites in _SITES.items()
}
# What a table's column of sources may say in place of a host. The first match wins, since paid social is ads.
_WORDS = {
    "ads": r"ads? | paid\w* | cp[acmv] | ppc | sem | display | banner | retargeting | adwords | (?:google|bing)ads",
    "email": r"[eg]?mails? | newsletters? | mailchimp | klaviyo | sendgrid | brevo",
    "ai": r"ai | perplexity | claude | gemini",
    "social": r"social\w* | ig | mastodon | bluesky | telegram | hacker-?news",
    "search": r"search | organic | seo | ecosia | naver | brave",
}
_UNNAMED = {events.NO_HOST: "direct", events.UNKNOWN_HOST: "unknown"}
_OF_TAG = {
    events.REFERRAL_TAG: "referral",
    events.SEARCH_TAG: "search",
    events.SOCIAL_TAG: "social",
    events.AI_TAG: "ai",
    events.EMAIL_TAG: "email",
    events.ADS_TAG: "ads",
}


@functools.lru_cache(maxsize=1 << 16)
def source_of_host(host: str) -> str:
    """The source that a referrer's host stands for, if it is not the site's own."""
    return _UNNAMED.get(host) or next((source for source, known in _KNOWN.items() if known.match(host)), "referral")


def source_of_words(words: str) -> str:
    """The source that words such as google or paid-search stand for. The first may be the name of a known site."""
    of_site = source_of_host(words.partition("-")[0] + ".com")
    for source, known in _WORDS.items():
        if source == of_site or re.search(rf"(?<![a-z])(?:{known})(?![a-z])", words, re.VERBOSE):
            return source
    return "referral"


def are_words(host: str) -> bool:
    """Whether a host has no dot, as when a table names a source in words."""
    return events.is_named(host) and "." not in host


def search_engines(hosts: Strings) -> NDArray[np.bool_]:
    """Marks the hosts that are search engines."""
    # Nearly every host fails the one pattern, and is spared the others.
    looks_like_one = _KNOWN["search"].match
    return np.array([bool(looks_like_one(host)) and source_of_host(host) == "search" for host in hosts], bool)


def sources_of(hosts: list[str], is_own: NDArray[np.bool_], host: Int32, tag: Bytes) -> Bytes:
    """The place in SOURCES of each view, from its referrer's place in `hosts` and its tag."""
    names = [source_of_words(name) if are_words(name) else source_of_host(name) for name in hosts]
    for own in np.flatnonzero(is_own):
        names[own] = "internal"
    source = np.fromiter(map(SOURCES.index, names), np.uint8)[host]
    for code, name in _OF_TAG.items():
        source[tag == code] = SOURCES.index(name)
    return source
