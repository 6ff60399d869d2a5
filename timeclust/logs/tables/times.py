"""The SQL that reads a table's times, and the choice between day first and month first."""

from typing import Any

from timeclust.errors import DataError

_HOURS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")
# A year of two digits is tried first, since %Y would take 25 for the year 25.
_DATES = {
    "day-first": ("%d/%m/%y", "%d/%m/%Y"),
    "month-first": ("%m/%d/%y", "%m/%d/%Y"),
    "year-first": ("%Y/%m/%d",),
    "named": ("%d/%b/%y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
}
# By their number of digits. The longest ends in milliseconds.
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S", 17: "%Y%m%d%H%M%S"}
_FRACTION = r"(:\d\d:\d\d)[.,](\d+)"
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([+-]\d\d):?(\d\d)?(?: utc)?)$"
_SPREADSHEET_1970 = 25569  # A spreadsheet's dates are counts of days.
_NUMBER = r"\d+([.,]\d+)?"
_ISO = r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d(:\d\d)?)?"
_SLASHED = r"\d\d?[-/]\d\d?[-/].*"
_DOTTED = r"\d\d?\.\d\d?\.\d\d.*"


def with_times(database: Any, rows: str, name: str, date_order: str | None) -> str:
    """SQL for `rows`, whose `time` is text, with three more columns.

    `moment` is the second on the wall clock, and `zone` may be empty. `position` counts nanoseconds since 1970, and is
    NULL where there is no such time.
    """
    parts = _with_parts(rows)
    # Taking times apart is slow, and most tables' times are in neither form that needs a look at them all.
    [(has_numbers, has_slashed)] = database.sql(
        f"""SELECT bool_or(regexp_full_match(time, '{_NUMBER}')), bool_or(regexp_matches(time, '^{_SLASHED}'))
        FROM ({rows})"""
    ).fetchall()
    order = date_order or (_date_order(database, parts, name) if has_slashed else "day-first")
    compact = _compact_lengths(database, parts) if has_numbers else []
    is_compact = f"list_contains({compact}::INT[], length(digits))"
    is_days = "length(digits) = 5"
    seconds_of_days = f"(replace(time, ',', '.')::DOUBLE - {_SPREADSHEET_1970}) * 86400"
    # Seconds since 1970 had nine digits until 2001. Each finer unit adds three.
    n_whole = f"CASE WHEN {is_compact} THEN 14 WHEN length(digits) % 3 = 0 THEN 9 ELSE 10 END"
    read = rf"""
        SELECT * EXCLUDE (clock, suffix, digits, decimals),
            CASE WHEN {is_compact} THEN {_spelt_date()}
                WHEN length(digits) >= 9 THEN make_timestamp(left(digits, {n_whole})::BIGINT * 1000000)
                WHEN {is_days} THEN make_timestamp(round({seconds_of_days})::BIGINT * 1000000)
                WHEN clock = '' THEN NULL
                WHEN regexp_full_match(clock, '{_ISO}') THEN try_cast(upper(clock) AS TIMESTAMP)
                WHEN regexp_full_match(clock, '\d{{4}}\D.*') THEN {_read_as("year-first")}
                WHEN regexp_full_match(clock, '{_SLASHED}') THEN {_read_as(order)}
                WHEN regexp_full_match(clock, '{_DOTTED}') THEN {_read_as(date_order or "day-first")}
                ELSE {_read_as("named")}
            END AS moment,
            CASE WHEN {is_days} THEN {seconds_of_days} - round({seconds_of_days})
                ELSE concat('0.', substr(digits, {n_whole} + 1), decimals, '0')::DOUBLE
            END AS fraction,
            CASE WHEN suffix.hours != '' THEN suffix.hours || rpad(suffix.minutes, 2, '0')
                WHEN suffix.clock != '' OR (length(digits) >= 9 AND NOT {is_compact}) THEN 'Z'
                ELSE ''
            END AS zone
        FROM ({parts})"""
    offset = "if(length(zone) = 5, zone[:3]::INT * 3600 + (zone[1] || zone[4:])::INT * 60, 0)"
    position = f"(epoch(moment) - {offset})::BIGINT * 1000000000 + (fraction * 1e9)::BIGINT"
    in_range = "year(moment) BETWEEN 1971 AND 2198"
    return f"SELECT * EXCLUDE (fraction), CASE WHEN {in_range} THEN {position} END AS position FROM ({read})"


def _with_parts(rows: str) -> str:
    """SQL for `rows` with the parts of their time: a `clock` and its zone's `suffix`, or `digits`; and `decimals`."""
    # Taking a group out of a match is slow, so it is done only where a quick test finds one.
    split = rf"""
        SELECT *, regexp_full_match(time, '{_NUMBER}') AS is_number,
            regexp_matches(time, '{_FRACTION}') AS has_fraction,
            regexp_matches(lower(time), '{_ZONE}') AS has_zone,
            if(has_zone, regexp_replace(lower(time), '{_ZONE}', '\1'), lower(time)) AS bare
        FROM ({rows})"""
    return rf"""
        SELECT * EXCLUDE (is_number, has_fraction, has_zone, bare),
            if(has_fraction, regexp_replace(bare, '{_FRACTION}', '\1'), bare) AS clock,
            if(has_zone, regexp_extract(lower(time), '{_ZONE}', ['clock', 'hours', 'minutes']), NULL) AS suffix,
            if(is_number, split_part(replace(time, ',', '.'), '.', 1), '') AS digits,
            CASE WHEN is_number THEN split_part(replace(time, ',', '.'), '.', 2)
                WHEN has_fraction THEN regexp_extract(time, '{_FRACTION}', 2)
            END AS decimals
        FROM ({split})"""


def _compact_lengths(database: Any, rows: str) -> list[int]:
    """The lengths at which a table's numbers are dates, such as 202503141504, and not time since 1970.

    A few times since 1970 spell a date by chance, so numbers are dates only where most of their length are.
    """
    n_dates = f"count(if(left(digits, 2) IN ('19', '20'), {_spelt_date()}, NULL))"
    found = f"SELECT length(digits) FROM ({rows}) GROUP BY ALL HAVING 2 * {n_dates} >= count()"
    return [length for (length,) in database.sql(found).fetchall()]


def _spelt_date() -> str:
    cases = (f"WHEN {length} THEN try_strptime(left(digits, 14), '{form}')" for length, form in _COMPACT.items())
    return f"CASE length(digits) {' '.join(cases)} END"


def _read_as(order: str) -> str:
    # Dashes and dots part a date as slashes do. A comma or a colon may lead to the time.
    date = r"regexp_replace(clock, '^(\d+)[-./](\w+)[-./](\d+)(?:[:t]|\.)?', '\1/\2/\3 ')"
    tidy = rf"trim(regexp_replace({date}, '[,\s\pZ]+', ' ', 'g'))"
    return f"try_strptime({tidy}, {[date + hours for date in _DATES[order] for hours in _HOURS]})"


def _date_order(database: Any, rows: str, name: str) -> str:
    """The one order in which all of a table's dates such as 12/03/2025 exist."""
    first, second = (rf"regexp_extract(clock, '^(\d+)\D(\d+)', {part})::INT" for part in (1, 2))
    examples = ", ".join(
        f"first(time) FILTER ({condition})" for condition in (f"{first} > 12", f"{second} > 12", f"{first} != {second}")
    )
    [(day_first, month_first, either)] = database.sql(
        f"SELECT {examples} FROM ({rows}) WHERE regexp_full_match(clock, '{_SLASHED}')"
    ).fetchall()
    if day_first and month_first:
        raise DataError(
            f"{name} has dates with the day first, as in {day_first!r}, and with the month first, as in "
            f"{month_first!r}. A spreadsheet may have swapped some; export it again"
        )
    if either and not (day_first or month_first):
        raise DataError(
            f"{name} has ambiguous dates, such as {either!r}: either the day or the month could be first. "
            "Give --date-order day-first or --date-order month-first"
        )
    return "month-first" if month_first else "day-first"
