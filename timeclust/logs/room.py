"""Refusing work that would not fit in memory, and naming the sample that would."""

from typing import NamedTuple

from timeclust.errors import DataError
from timeclust.runtime.memory import memory_allowed

_FRACTIONS = [digit / 10**place for place in range(1, 8) for digit in (5, 2, 1)]
# Python, NumPy and Numba, and the blocks in hand.
_BASE = 200e6
# An estimate must be this clearly over to be refused, and a sample this clearly under to be advised.
_DOUBT, _SPARE = 0.85, 0.6


class NoRoom(DataError):
    """The work would not fit in memory."""


class Size(NamedTuple):
    views: float
    user_days: float  # Unlike users, these grow in step with the lines.


class Cost(NamedTuple):
    """Bytes at the peak of a command, as docs/speed.md measures them."""

    command: str
    a_view: int
    a_user_day: int

    def of(self, size: Size) -> float:
        return self.a_view * size.views + self.a_user_day * size.user_days


PARSE, RUN, ASSIGN = Cost("parse", 70, 160), Cost("run", 110, 250), Cost("assign", 110, 250)


def fits(cost: Cost, size: Size, allowed: float) -> bool:
    return _BASE + _DOUBT * cost.of(size) <= allowed or not cost.of(size) > _BASE / 10


def require_room(
    cost: Cost, size: Size, sample: float | None, *, is_stored: bool = False, so_far: bool = False
) -> None:
    """`size` is within the `sample`. It is the size `so_far` of a stream whose length cannot be known."""
    if fits(cost, size, allowed := memory_allowed()):
        return
    needed = f"about {(_BASE + cost.of(size)) / 1e9:,.1f} GB for {size.views:,.0f} views{' so far' * so_far}"
    problem = f"{cost.command} would need {needed}, and {allowed / 1e9:,.1f} GB is available"
    if allowed < _BASE:
        raise NoRoom(f"{problem}, which is too little even for a sample")
    if cost == ASSIGN:
        raise NoRoom(f"{problem}. Give -o a folder, to take a file at a time, and cut large files with `split -C`")
    most = (sample or 1) * _SPARE * max(allowed - _BASE, _BASE / 10) / cost.of(size)
    fraction = f"{next((each for each in _FRACTIONS if each <= most), _FRACTIONS[-1]):.7f}".rstrip("0")
    raise NoRoom(
        f"{problem}. {'Start afresh with' if is_stored else 'Give'} --sample {fraction}{' or less' * so_far}, which "
        "keeps that share of users; `timeclust assign` can label the rest"
    )
