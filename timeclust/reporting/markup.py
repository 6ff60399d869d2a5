"""Plain text as HTML whose lines break in the right places. All of it is escaped, since it may come from a log."""

import re

from markupsafe import Markup, escape

from timeclust.runtime.messages import printable, shortened

LONGEST_NAME = 110
# A name of this length fits on a phone, so it stays one piece of text, which a search of the file finds.
_FITS_A_LINE = 28
# Only at the start of a word, so that backticks within a page's name stay as they are.
_COMMAND = re.compile(r"(?<!\S)`([-a-z][^`]*)`")
_AFTER_SLASH = re.compile(r"(?<=\w/)(?=\w)")
_WHOLE = '<span class="whole">{}</span>'
_WORD = re.compile(r"\S+")


def prose(text: str) -> Markup:
    """Sentences, with their commands set as code."""
    pieces = enumerate(_COMMAND.split(text))
    return Markup().join(Markup("<code>%s</code>") % words(piece) if at % 2 else words(piece) for at, piece in pieces)


def words(text: str) -> Markup:
    """Text in which an option, a date or a path is not broken at its hyphens and slashes."""
    return Markup(_WORD.sub(lambda word: _whole(word[0]) if re.search("[-/]", word[0]) else word[0], _escaped(text)))


def name(text: str) -> Markup:
    """The name of a page, a user or a file, with its middle left out if it is very long."""
    return Markup(_whole(_escaped(shortened(text, LONGEST_NAME))))


def _escaped(text: str) -> str:
    return str(escape(printable(text)))


def _whole(escaped: str) -> str:
    """It moves to the next line in one piece. If no line can hold it, it breaks after a slash, not at a hyphen."""
    parts = _AFTER_SLASH.split(escaped) if len(escaped) > _FITS_A_LINE else [escaped]
    if len(parts) > 1:
        parts = [_WHOLE.format(part) if "-" in part else part for part in parts]
    return _WHOLE.format("<wbr>".join(parts))
