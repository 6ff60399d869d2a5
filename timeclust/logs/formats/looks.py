"""What a logged value looks like: an address, a time, a URL, an agent and so on."""

import functools
import re

from timeclust.logs.formats.directives import Directive, Part, apache_directive
from timeclust.logs.rules.agents import is_declared_robot
from timeclust.logs.scanner import program as op

_IPV4 = r"\d{1,3}\.\d{1,3}\.(?:\d{1,3}|x+|\*)\.(?:\d{1,3}|x+|\*)"
_IPV6 = r"(?=[\da-fA-F:]*::|(?:[\da-fA-F]{1,4}:){7})[\da-fA-F:]{2,39}(?:(?:\.\d+){3})?(?:%\w+)?(?::\d+)?"
ADDRESS = rf"(?:(?:{_IPV4}|\[{_IPV6}\])(?::\d+)?|{_IPV6})"
# Some proxies write "unknown" for a hop, and HAProxy cuts a long list anywhere.
ADDRESSES = rf"(?:unknown,\ ?)*{ADDRESS}(?:,[ +]?(?:{ADDRESS}|unknown))*"
_CUT_ADDRESSES = rf"{ADDRESSES},\ ?[\da-fA-F.:]*"

_METHOD = "GET|POST|HEAD|PUT|DELETE|OPTIONS|PATCH|CONNECT|TRACE|PURGE|PROPFIND"
_PRODUCT = r"(?!HTTP/)[A-Za-z][\w.!-]*+/v?\d[\w.+-]*+"
_COMMENT = r"(?:\((?:[^()]|\([^()]*+\))*+\)|\[FB[^\]]*+\])"
# An agent that no quotes enclose: products and comments, with the odd word between them.
AGENT = rf"{_PRODUCT}(?:\ ?{_COMMENT}|\ (?:Mobile\ |Ubuntu\ )?{_PRODUCT}|\ like\ Gecko)*+"

_CLOCK = r"\d\d:\d\d:\d\d"
# Each form of a time up to its seconds, and how strftime would write it. The scanner knows the first by itself.
_TIME_FORMS = {
    rf"\d{{4}}[-/]\d\d[-/]\d\d[T\ ]{_CLOCK}": "",
    rf"\d\d/[A-Za-z]{{3}}/\d{{4}}:{_CLOCK}": "%d/%b/%Y:%T",
    rf"\d\d/[A-Za-z]{{3}}/\d{{4}}\ {_CLOCK}": "%d/%b/%Y %T",
    rf"\d\d-[A-Za-z]{{3}}-\d{{4}}\ {_CLOCK}": "%d-%b-%Y %T",
    rf"\d{{4}}/\d\d/\d\d\ -\ {_CLOCK}": "%Y/%m/%d - %T",
    rf"[A-Z][a-z]{{2}},\ \d\d\ [A-Z][a-z]{{2}}\ \d{{4}}\ {_CLOCK}": "%a, %d %b %Y %T",
    rf"[A-Z][a-z]{{2}}\ [A-Z][a-z]{{2}}\ [\ \d]\d\ {_CLOCK}\ \d{{4}}": "%a %b %e %T %Y",
}
_AFTER_SECONDS = r"([.,]\d+)?(\ [AP]M\b)?(\ ?(?:Z\b|[+-]\d\d:?\d\d\b))?(\ (?:UTC|GMT|[A-Z]{1,2}[SD]T|[CEW]ET)\b)?"
TIME = f"(?:{'|'.join(_TIME_FORMS)}){_AFTER_SECONDS}"

# The first that matches the whole of a value is its look.
_LOOKS = {
    "blank": r"-?|null|\(null\)|None|undefined|REDACTED",
    "time": rf"\[?{TIME}\]?",
    "epoch": r"(?:[12]\d{9}|[89]\d{8})(?:\d{3}){0,3}(?:\.\d+)?",
    "date": r"\d{4}[-/]\d\d[-/]\d\d",
    "clock": rf"{_CLOCK}(?:[.,]\d+)?",
    "status": r"10[01]|20[0-7]|30[0-8]|4(?:0\d|1[0-8]|2[1-9]|31|44|51|60|9[4-9])|5(?:0[0-8]|11|2[0-6])",
    "number": r"-?\d+",
    "decimal": r"\d+\.\d+",
    "address": ADDRESS,
    "addresses": f"{ADDRESSES}|{_CUT_ADDRESSES}",
    "method": _METHOD,
    "request": rf"(?:\x1b\[[\d;]*m)*(?:{_METHOD})\ \S*[/*.].*",
    "protocol": r"HTTP/\d(?:\.\d)?",
    "route": r"/[^?]*\{[\w+*]+\}.*",
    "path": r"/.*",
    "url": r"[a-z][a-z-]*://.*",
    "browser": r"(?:Mozilla|Opera)/\d.*",
    "host": r"(?:(?:[\w-]+\.)+[A-Za-z][A-Za-z\d-]+|localhost)(?::\d+)?",
    "query": r"\??[\w.%\[\]-]+=\S*",
    "product": rf"{_PRODUCT}.*",
}
_LOOK = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _LOOKS.items()), re.DOTALL)
_LONGEST_LOOKED_AT = 512


@functools.lru_cache(maxsize=4096)
def look_of(value: str) -> str:
    """The name of a pattern in _LOOKS, "robot" for a declared robot's agent, or "other"."""
    found = _LOOK.fullmatch(value[:_LONGEST_LOOKED_AT])
    look = str(found.lastgroup) if found else "other"
    may_be_agent = look == "product" or (look == "other" and "http" in value)
    return "robot" if may_be_agent and is_declared_robot(value) else look


def is_agent(value: str) -> bool:
    return look_of(value) in ("browser", "robot")


def time_parts(value: str, separator: str = "") -> list[Part]:
    """How to read times like this one, whose look is "time" or "epoch"."""
    parts: list[Part] = [Directive(op.STAMP)]
    matches = {form: re.match(pattern + _AFTER_SECONDS, value.lstrip("[")) for pattern, form in _TIME_FORMS.items()}
    form, found = next(((form, found) for form, found in matches.items() if found), ("", None))
    if not found:
        return parts
    fraction, half_of_day, offset, zone_name = found.groups()
    if not (form or fraction or offset) and separator == ",":
        # The scanner would take a number in the next field for a fraction of a second.
        form = f"%Y{value[4]}%m{value[4]}%d{value[10]}%T"
    if form:
        parts = apache_directive("", form, "t")
        if fraction:
            parts += [fraction[0], Directive(op.FRACTION)]
    if half_of_day:
        parts += [" ", Directive(op.MERIDIEM)]
    if offset and (form or half_of_day):
        parts += [Directive(op.SPACES), Directive(op.ZONE)]
    if zone_name:
        parts += [" ", Directive(op.ZONE, detail=op.NAMED)]
    return parts
