"""Messages and progress for people. Both go to stderr, and the library alone prints neither."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("timeclust")
log.addHandler(logging.NullHandler())


@contextmanager
def progress(description: str, total: int | None, unit: str) -> Iterator[Callable[[int], object]]:
    """A function to call with each amount done. It draws a bar only on a terminal."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda amount: None
        return
    from tqdm import tqdm

    with tqdm(desc=description, total=total, unit=unit, unit_scale=unit == "B", leave=False, delay=0.5) as bar:
        yield bar.update


def printable(text: str) -> str:
    """`text` with control and direction characters spelled out, so that it cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def storable(text: str) -> str:
    """A file's name as valid UTF-8, which is all that can be stored."""
    return text.encode(errors="replace").decode()


def base_name(path: str) -> str:
    """How a report names a file: its folders, or a URL's host and query, may say more than should be shared."""
    return os.path.basename((path.partition("?")[0] if "://" in path else path).rstrip("/")) or path


def shortened(text: str, longest: int = 60) -> str:
    return text if len(text) <= longest else f"{text[: longest // 2 - 2]}...{text[-(longest - longest // 2 - 1) :]}"


def counted(number: int, noun: str) -> str:
    """For example "1 user" or "1,200 users"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
