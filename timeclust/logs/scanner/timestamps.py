"""Reading the parts of a time into slots, and putting them together."""

import numpy as np

from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.search import (
    COLON,
    COMMA,
    DASH,
    DOT,
    FAIL,
    LOWER_CASE,
    PLUS,
    SLASH,
    SPACE,
    ZERO,
    is_digit,
    is_letter,
    read_digits,
)
from timeclust.runtime.jit import inlined
from timeclust.runtime.simd import word_at
from timeclust.store.events import DAY, LAST_TIME
from timeclust.store.record import Bytes, Int64

MILLION = 1_000_000
# Servers write English month names whatever their locale.
_MONTHS = np.array(
    [int.from_bytes(name, "little") for name in b"jan feb mar apr may jun jul aug sep oct nov dec".split()]
)
_DAYS_BEFORE = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
# The abbreviations that the tz database gives to one offset only, by that offset in hours.
_ZONES = """
    0 UTC GMT WET, 1 WEST BST CET WAT, 2 CEST EET CAT SAST, 3 EEST EAT MSK, 5 PKT, 7 WIB, 8 HKT AWST, 9 JST KST,
    9.5 ACST, 10 AEST, 10.5 ACDT, 11 AEDT, 12 NZST, 13 NZDT, -3 ADT, -4 AST EDT, -5 EST, -6 MDT, -7 MST PDT, -10 HST
"""
_ZONE_TABLE = np.array(
    [
        (int.from_bytes(name.encode()), int(60 * float(hours)))
        for hours, *names in map(str.split, _ZONES.split(","))
        for name in names
    ]
)
_A, _M, _P, _T, _Z = b"amptz"


@inlined
def _pair(text: Bytes, at: int) -> int:
    """Two digits' value, or so far below zero that no sum with it is valid."""
    if is_digit(text[at]) and is_digit(text[at + 1]):
        return (text[at] - ZERO) * 10 + text[at + 1] - ZERO
    return -MILLION


@inlined
def _read_month_name(text: Bytes, at: int, slots: Int64) -> int:
    name = int(np.int64(word_at(text, at))) & 0xFFFFFF | 0x202020
    for month in range(12):
        if _MONTHS[month] == name:
            slots[op.MONTH] = month + 1
            return at + 3
    return FAIL


@inlined
def _read_hours_to_seconds(text: Bytes, at: int, slots: Int64) -> int:
    slots[op.HOUR] = _pair(text, at)
    slots[op.MINUTE] = _pair(text, at + 3)
    slots[op.SECOND] = _pair(text, at + 6)
    return at + 8 if text[at + 2] == COLON and text[at + 5] == COLON else FAIL


@inlined
def _read_zone(text: Bytes, at: int, slots: Int64) -> int:
    if text[at] | LOWER_CASE == _Z:
        slots[op.OFFSET] = 0
        return at + 1
    minutes_at = at + 4 if text[at + 3] == COLON else at + 3
    hours = _pair(text, at + 1)
    minutes = _pair(text, minutes_at)
    if (text[at] != PLUS and text[at] != DASH) or not (0 <= hours < 24 and 0 <= minutes < 60):
        return FAIL
    slots[op.OFFSET] = (60 * hours + minutes) * (1 if text[at] == PLUS else -1)
    return minutes_at + 2


@inlined
def _read_zone_name(text: Bytes, start: int, end: int, slots: Int64) -> int:
    """strftime's %Z: "+04", "+0530" or an abbreviation. One that is not known leaves the offset unset."""
    if not is_letter(text[start]):
        hours = _pair(text, start + 1)
        if (text[start] == PLUS or text[start] == DASH) and 0 <= hours < 24 and not is_digit(text[start + 3]):
            slots[op.OFFSET] = 60 * hours * (1 if text[start] == PLUS else -1)
            return start + 3
        return _read_zone(text, start, slots)
    name = 0
    at = start
    while at < min(end, start + 6) and is_letter(text[at]):
        name = name << 8 | text[at]
        at = at + 1
    for zone in range(len(_ZONE_TABLE)):
        if _ZONE_TABLE[zone, 0] == name and slots[op.OFFSET] == op.UNSET:
            slots[op.OFFSET] = _ZONE_TABLE[zone, 1]
    return at


@inlined
def _read_fraction(text: Bytes, at: int, end: int, slots: Int64, slot: int) -> int:
    """Digits after a point, in millionths."""
    value = 0
    place = MILLION
    while at < end and is_digit(text[at]):
        place //= 10
        value += (text[at] - ZERO) * place
        at += 1
    slots[slot] = value
    return at


@inlined
def read_clf(text: Bytes, at: int, end: int, slots: Int64) -> int:
    """12/Mar/2025:10:00:01 +0000"""
    if at + 20 > end or text[at + 2] != SLASH or text[at + 6] != SLASH or text[at + 11] != COLON:
        return FAIL
    slots[op.DAY] = _pair(text, at)
    slots[op.YEAR] = _pair(text, at + 7) * 100 + _pair(text, at + 9)
    if _read_month_name(text, at + 3, slots) == FAIL or _read_hours_to_seconds(text, at + 12, slots) == FAIL:
        return FAIL
    return max(_read_zone(text, at + 21, slots), at + 20) if text[at + 20] == SPACE else at + 20


@inlined
def _read_iso_date(text: Bytes, at: int, slots: Int64) -> int:
    slots[op.YEAR] = _pair(text, at) * 100 + _pair(text, at + 2)
    slots[op.MONTH] = _pair(text, at + 5)
    slots[op.DAY] = _pair(text, at + 8)
    return at + 10 if text[at + 4] == text[at + 7] and (text[at + 4] == DASH or text[at + 4] == SLASH) else FAIL


@inlined
def _read_iso_time(text: Bytes, at: int, end: int, slots: Int64) -> int:
    at = _read_hours_to_seconds(text, at, slots)
    if at != FAIL and (text[at] == DOT or text[at] == COMMA) and is_digit(text[at + 1]):
        at = _read_fraction(text, at + 1, end, slots, op.MICROS)
    return at


@inlined
def _read_epoch(text: Bytes, start: int, end: int, slots: Int64) -> int:
    """Time since 1970. Seconds have ten digits from 2001 to 2286, so any more are a fraction of one."""
    at = read_digits(text, start, min(end, start + 10), slots, op.EPOCH)
    if at < start + 9:
        return FAIL
    if text[at] == DOT and is_digit(text[at + 1]):
        at += 1
    if at < end and is_digit(text[at]):
        at = _read_fraction(text, at, end, slots, op.MICROS)
    if at == start + 13 and text[at] == DOT and is_digit(text[at + 1]) and text[start + 10] != DOT:
        at = _read_fraction(text, at + 1, end, slots, op.IGNORED)
    return at


@inlined
def _read_stamp(text: Bytes, start: int, end: int, slots: Int64) -> int:
    slots[op.EPOCH] = op.UNSET  # An earlier try at this line may have taken a word for a time.
    if text[start + 2] == SLASH:
        return read_clf(text, start, end, slots)
    if is_digit(text[start + 4]):
        return _read_epoch(text, start, end, slots)
    at = _read_iso_date(text, start, slots)
    if at == FAIL or (text[at] != SPACE and text[at] | LOWER_CASE != _T):
        return FAIL
    at = _read_iso_time(text, at + 1, end, slots)
    if at == FAIL or at >= end:
        return at
    return max(at, _read_zone(text, at + 1 if text[at] == SPACE else at, slots))


@inlined
def _read_duration(text: Bytes, at: int, end: int, slots: Int64, unit: int) -> int:
    if text[at] == DASH:
        return at + 1
    at = read_digits(text, at, end, slots, op.DURATION)
    whole = min(slots[op.DURATION], MILLION * MILLION)
    slots[op.DURATION] = 0
    if at != FAIL and text[at] == DOT:
        at = _read_fraction(text, at + 1, end, slots, op.DURATION)
    slots[op.DURATION] = whole * unit + slots[op.DURATION] * unit // MILLION
    return at


@inlined
def read_time_part(text: Bytes, at: int, end: int, slots: Int64, reads: int, detail: int) -> int:
    """Any field of a time but CLF_TIME. It may end past `end`, which its caller rejects."""
    if reads == op.STAMP:
        return _read_stamp(text, at, end, slots)
    if reads == op.ISO_DATE:
        return _read_iso_date(text, at, slots)
    if reads == op.ISO_TIME:
        return _read_iso_time(text, at, end, slots)
    if reads == op.ZONE:
        return _read_zone_name(text, at, end, slots) if detail == op.NAMED else _read_zone(text, at, slots)
    if reads == op.FRACTION:
        return _read_fraction(text, at, end, slots, op.MICROS)
    if reads == op.DECIMAL:
        return _read_duration(text, at, end, slots, detail)
    if reads == op.MONTH_NAME:
        at = _read_month_name(text, at, slots)
        while FAIL < at < end and is_letter(text[at]):
            at += 1
        return at
    half = text[at] | LOWER_CASE
    slots[op.AFTERNOON] = half == _P
    return at + 2 if (half in (_A, _P)) and text[at + 1] | LOWER_CASE == _M else FAIL


@inlined
def _seconds_on_clock(slots: Int64) -> int:
    year = slots[op.YEAR]
    month = slots[op.MONTH]
    day = slots[op.DAY]
    hour = slots[op.HOUR]
    if 0 <= year < 100:
        year += 2000 if year < 69 else 1900
    if not (1970 <= year < 2200 and 1 <= month <= 12 and 0 <= hour < 24):
        return FAIL
    if slots[op.AFTERNOON] != op.UNSET:
        hour = hour % 12 + 12 * slots[op.AFTERNOON]
    leap = year % 4 == 0 and year != 2100
    minute = slots[op.MINUTE]
    second = slots[op.SECOND]
    month_length = _DAYS_BEFORE[month] - _DAYS_BEFORE[month - 1] + (leap and month == 2)
    if not (1 <= day <= month_length and 0 <= minute < 60 and 0 <= second <= 60):
        return FAIL
    leap_days = (year - 1969) // 4 - (year > 2100) + (leap and month > 2)
    days = 365 * (year - 1970) + leap_days + _DAYS_BEFORE[month - 1] + day - 1
    return days * DAY + 3600 * hour + 60 * minute + second


@inlined
def instant(slots: Int64, utc: bool) -> int:
    """The request's time in UTC, or on the wall clock if the offset stays unset; FAIL for no such time."""
    if slots[op.OFFSET] == op.UNSET and (utc or slots[op.EPOCH] != op.UNSET):
        slots[op.OFFSET] = 0
    time = slots[op.EPOCH]
    if time == op.UNSET:
        time = _seconds_on_clock(slots)
        if time != FAIL and slots[op.OFFSET] != op.UNSET:
            time -= 60 * slots[op.OFFSET]
    # A duration taken from a whole-second stamp would put fast requests in the second before.
    if slots[op.DURATION] != op.UNSET and slots[op.MICROS] != op.UNSET:
        time += (slots[op.MICROS] - slots[op.DURATION]) // MILLION
    # A day's margin keeps the wall clock in range in every zone.
    return time if DAY <= time < LAST_TIME - DAY else FAIL
