"""The query parameters that are part of a page."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from timeclust.logs.scanner.blocks import pad
from timeclust.logs.scanner.search import AMPERSAND, DOT, EQUALS, NEWLINE, SLASH, count, find, find_last, is_word
from timeclust.runtime.jit import inlined
from timeclust.store.record import Bytes
from timeclust.store.string_table import copy_bytes, same_bytes

# The parameters that name a page in forums, wikis, shops and WordPress. A page has them in this order.
CONTENT_PARAMETERS = (
    *("route", "controller", "option", "view", "title", "board", "forum", "showforum", "fid", "f"),
    *("cat", "category", "category_id", "id_category", "cPath", "path", "topic", "showtopic", "thread", "tid", "t"),
    *("article", "article_id", "post", "item", "product", "product_id", "products_id", "id_product"),
    *("page_id", "pageid", "pid", "p", "id", "Id", "ID", "page"),
)
# Under a name of one letter, a longer value is a time or a token, as in ?t=1741000000.
_LONGEST_NUMBER = 9
# The first letters of scripts' extensions, as in .aspx and .action.
_SCRIPTS = np.array([int.from_bytes(start, "little") for start in (b"php", b"asp", b"jsp", b"cgi", b"cfm", b"act")])
_DO, _PL, _SEARCH = (int.from_bytes(word, "little") for word in (b"do", b"pl", b"search"))


class Kept(NamedTuple):
    names: Bytes  # Each ends in a newline.
    by_default: bool  # Then they count only on the home page and on scripts.

    @classmethod
    def of(cls, names: Sequence[str], *, by_default: bool = False) -> "Kept":
        return cls(np.frombuffer(pad("".join(name + "\n" for name in names).encode()), np.uint8), by_default)


@inlined
def may_keep(text: Bytes, start: int, end: int, kept: Kept) -> bool:
    """Whether any parameter could be part of the page at this path."""
    if not kept.by_default:
        return bool(kept.names[0])
    file = find_last(text, start, end, SLASH) + 1
    if file == end:
        # The home page is one slash or, as a whole URL, has three.
        return count(text, start, end, SLASH) == (1 if text[start] == SLASH else 3)
    extension = find_last(text, file, end, DOT) + 1
    if extension == file or is_word(text, file, 6, _SEARCH):
        return False
    if end - extension == 2:
        return is_word(text, extension, 2, _DO) or is_word(text, extension, 2, _PL)
    is_script = False
    for row in range(len(_SCRIPTS)):
        is_script |= is_word(text, extension, 3, _SCRIPTS[row])
    return is_script


@inlined
def copy_kept(text: Bytes, start: int, end: int, kept: Kept, key: Bytes, length: int) -> int:
    """Append a line with the first value of each parameter that is kept, in the order of their names."""
    name = 0
    while kept.names[name]:
        name_end = find(kept.names, name, len(kept.names), NEWLINE)
        at = start
        while at < end:
            stop = find(text, at, end, AMPERSAND)
            size = find(text, at, stop, EQUALS) - at
            if size == name_end - name and same_bytes(text, at, kept.names, name, size):
                if not (kept.by_default and size == 1 and stop - at - 2 > _LONGEST_NUMBER):
                    key[length] = NEWLINE
                    length = copy_bytes(text, at, stop, key, length + 1)
                break
            at = stop + 1
        name = name_end + 1
    return length
