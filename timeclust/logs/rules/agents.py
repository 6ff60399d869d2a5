"""Agents and referrers: which agents are declared robots, and which host a referrer names."""

import functools
import itertools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from timeclust.logs.formats.layout import Escapes
from timeclust.logs.rules.memo import Judged, Verdicts, one_by_one
from timeclust.logs.rules.pages import site_name
from timeclust.logs.scanner.search import BACKSLASH, SPACE, ZERO
from timeclust.runtime.jit import kernel
from timeclust.runtime.simd import PADDING
from timeclust.store.events import AGENT, NO_AGENT, NO_HOST, NO_REFERRER, OTHER_HOST, REFERRER
from timeclust.store.record import Bytes, Int64, Strings
from timeclust.store.strings import taken

# In place of an agent's signs.
DECLARED_ROBOT = -1
_LONGEST_AGENT = 512
_DIGIT, _HEX_LETTER, _OTHER_LETTER, _LEADS_NUMBER, _UNUSUAL = (1 << bit for bit in range(5))
_PATTERNS = {_DIGIT: rb"\d", _HEX_LETTER: rb"[a-fA-F]", _OTHER_LETTER: rb"[g-zG-Z]", _LEADS_NUMBER: rb"[/._=:-]"}
_CLASS_OF = np.array(
    [sum(kind for kind, each in _PATTERNS.items() if re.match(each, bytes([byte]))) for byte in range(256)], np.uint8
)
_CLASS_OF[[*range(SPACE), BACKSLASH, *range(0x7F, 0x100)]] = _UNUSUAL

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
_COMPATIBLE = re.compile(r"compatible; ?(?!MSIE|Konqueror)((?:Yahoo! )?[A-Za-z][A-Za-z_-]{1,38})(?=[/;)]| \d)")
_ROBOT_WORD = re.compile(r"bot|crawl|spider|agent|fetch|scan|monitor|-user", re.IGNORECASE)


class AgentJudge:
    """Many agents differ only in their numbers. They are judged by their outline, in which those are zeros."""

    def __init__(self) -> None:
        self.outlines = Judged()

    def __call__(self, keys: Strings, escapes: Escapes) -> Iterator[Verdicts]:
        text = np.pad(keys.data, (0, PADDING))
        is_plain = np.zeros(len(keys), bool)
        # IIS and CloudFront spell even spaces their own way.
        if escapes not in (Escapes.PLUS, Escapes.PERCENT):
            _outline(text, keys.offsets, is_plain)
        outlines = Strings(text[: len(keys.data)], keys.offsets)
        kinds, names = self.outlines.look_up(outlines, _judge_outlines, np.flatnonzero(is_plain)).T
        people, robots = (np.flatnonzero(is_plain & (kinds == kind)) for kind in (AGENT, DECLARED_ROBOT))
        yield Verdicts(people, AGENT, taken(keys, people))
        yield Verdicts(robots, DECLARED_ROBOT, taken(self.outlines.names(), names[robots]))
        yield from one_by_one(lambda key: judge_agent(escapes.header(key).strip()), keys, ~is_plain)


def judge_agent(agent: str) -> tuple[int, str]:
    """DECLARED_ROBOT and the robot's name, or else the agent's signs and the agent as it is stored."""
    if is_declared_robot(agent):
        return DECLARED_ROBOT, robot_name(agent)
    return AGENT if agent else NO_AGENT, agent[:_LONGEST_AGENT]


def _judge_outlines(outlines: Strings) -> Iterator[Verdicts]:
    return one_by_one(lambda outline: judge_agent(outline.decode()), outlines)


def judge_referrer(start: bytes) -> tuple[int, str]:
    """The signs that a referrer gives, and its host."""
    if not start:
        return NO_REFERRER, NO_HOST
    host = site_name(start.partition(b"//")[2].partition(b"#")[0]).removeprefix("www.")
    return REFERRER, host or OTHER_HOST


@functools.lru_cache(maxsize=1 << 16)
def is_declared_robot(agent: str) -> bool:
    agent = agent.strip().lower()
    if not agent or is_text_browser(agent):
        return False
    if len(agent) > 2 * _READ_AT_EACH_END:
        agent = f"{agent[:_READ_AT_EACH_END]} {agent[-_READ_AT_EACH_END:]}"
    browser_words, names, patterns = _crawler_lists()
    rest = browser_words.sub("", agent)
    return bool(names.search(rest) or patterns.search(rest))


def is_text_browser(agent: str) -> bool:
    return agent.lower().startswith(_TEXT_BROWSERS)


def robot_name(agent: str) -> str:
    """What a declared robot calls itself, without its version; empty if it only imitates a browser."""
    words = _WORD.findall(_CONTACT.sub(" ", agent[:512]))
    first = words[0] if words and words[0] != "Mozilla" and agent.startswith(words[0]) else ""
    compatible = _COMPATIBLE.search(agent[:512])
    return next(filter(_ROBOT_WORD.search, words), compatible[1] if compatible else first)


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


@kernel
def _outline(text: Bytes, offsets: Int64, is_plain: NDArray[np.bool_]) -> None:
    """Zero each hexadecimal word with a digit that is long, or follows punctuation. Short ones can be a robot's name.

    An agent `is_plain` if it is stored just as it is logged.
    """
    for agent in range(len(is_plain)):
        start = offsets[agent]
        end = offsets[agent + 1]
        word = start
        in_word = 0
        before = 0
        seen = 0
        for at in range(start, end + 1):
            kind = _CLASS_OF[text[at]] if at < end else 0
            seen |= kind
            if kind & (_DIGIT | _HEX_LETTER | _OTHER_LETTER):
                in_word |= kind
                continue
            if in_word & (_DIGIT | _OTHER_LETTER) == _DIGIT and at - word >= (2 if before == _LEADS_NUMBER else 6):
                for place in range(word, at):
                    text[place] = ZERO
            word = at + 1
            in_word = 0
            before = kind
        is_trim = start < end and text[start] != SPACE and text[end - 1] != SPACE
        is_plain[agent] = is_trim and end - start <= _LONGEST_AGENT and not seen & _UNUSUAL
