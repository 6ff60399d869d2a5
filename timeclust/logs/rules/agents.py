"""Declared robots, and referrers that are search engines."""

import functools
import itertools
import re

# Robots that crawlerdetect does not list, and text browsers that it does.
_MORE_ROBOTS = (
    r"internal dummy connection|health.?check|envoy/hc|prometheus/|blackbox.exporter|^node$|^undici$"
    r"|^portscout|^distilator|^chef client|irssiurllog|\+https?://"
    # AI crawlers and fetchers. Their makers' apps, which people browse in, have other names.
    r"|^[\w.]+-ai\b|anthropic-ai|cohere-(?:ai|training)|meta-(?:external|webindexer)|[a-z]-user/\d|^[a-z]+-user$"
    r"|(?:perplexity|mistralai|manus)-user|google-(?:extended|notebooklm|agent)|googleagent-|gemini-deep-research"
    r"|img2dataset|novaact|\bdevin(?:/\d|$)|chatgpt agent|sitelock"
)
_TEXT_BROWSERS = ("lynx/", "links ", "elinks", "w3m/")
_LITERAL = re.compile(r"\w(?:[^\\\[\](){}|*+?^$]|\\\W)*")
# A robot names itself at the start or the end.
_READ_AT_EACH_END = 1024
# A robot's contact address may be a person's, so its name is sought in the rest.
_CONTACT = re.compile(r"\S*(?:@|://|\[at\]|\(at\))\S*")
_WORD = re.compile(r"(?<![\w./-])[A-Za-z][A-Za-z_-]{1,38}(?:\d{1,2}[A-Za-z]{1,9})?(?![\w.-])")
_ROBOT_WORD = re.compile(r"bot|crawl|spider|agent|fetch|scan|monitor|-user", re.IGNORECASE)

_SEARCH = re.compile(
    rb"[/.](google|bing|yahoo|duckduckgo|yandex|baidu|ecosia|qwant|startpage|naver|seznam|sogou|kagi|ask)\."
    rb"|//search\."
)


def is_search_engine(referring_host: bytes) -> bool:
    return _SEARCH.search(referring_host) is not None


@functools.lru_cache(maxsize=1 << 16)
def is_declared_robot(agent: str) -> bool:
    agent = agent.strip().lower()
    if not agent or agent.startswith(_TEXT_BROWSERS):
        return False
    if len(agent) > 2 * _READ_AT_EACH_END:
        agent = f"{agent[:_READ_AT_EACH_END]} {agent[-_READ_AT_EACH_END:]}"
    browser_words, names, patterns = _crawler_lists()
    rest = browser_words.sub("", agent)
    return bool(names.search(rest) or patterns.search(rest))


def robot_name(agent: str) -> str:
    """What a declared robot calls itself, without its version; empty if it only imitates a browser."""
    words = _WORD.findall(_CONTACT.sub(" ", agent[:512]))
    first = words[0] if words and words[0] != "Mozilla" and agent.startswith(words[0]) else ""
    return next(filter(_ROBOT_WORD.search, words), first)


@functools.cache
def _crawler_lists() -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """crawlerdetect's lists and method, with its 1,400 plain names grouped by their first letter.

    Its own single pattern takes ten times as long on each agent, and seconds on a long one.
    """
    from crawlerdetect.providers import crawlers, exclusions

    names = sorted(pattern.lower() for pattern in crawlers.data if _LITERAL.fullmatch(pattern))
    by_letter = [
        f"{letter}(?:{'|'.join(name[1:] for name in group)})"
        for letter, group in itertools.groupby(names, key=lambda name: name[0])
    ]
    patterns = [p.removeprefix(r"[a-z0-9\-_]*") for p in crawlers.data if not _LITERAL.fullmatch(p)]
    return (
        re.compile("|".join(map(_in_lower_case, exclusions.data))),
        re.compile("|".join(by_letter)),
        re.compile("|".join([*map(_in_lower_case, patterns), _MORE_ROBOTS])),
    )


def _in_lower_case(pattern: str) -> str:
    return re.sub(r"(?<!\\)[A-Z]|(?<=\\\\)[A-Z]", lambda letter: letter[0].lower(), pattern)
