"""The SQL that reads a table's times, and the choice between day first and month first."""

from typing import Any

from timeclust.errors import DataError

_HOURS = (" %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M:%S %p", " %I:%M %p", "")
# A year of two digits is tried first, since %Y would take 25 for the year 25.
_DATES = {
    "day-first": ("%d/%m/%y", "%d/%m/%Y"),
    "month-first": ("%m/%d/%y", "%m/%d/%Y"),
    "year-first": ("%Y/%m/%d",),
    "named": ("%d/%b/%y", "%d/%b/%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
}
_COMPACT = ["%Y%m%d%H%M%S", "%Y%m%d%H%M", "%Y%m%d%H", "%Y%m%d"]
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:z|utc|gmt|(?:utc|gmt)?([+-]\d\d):?(\d\d)?(?: utc)?)$"
_SPREADSHEET_1970 = 25569  # A spreadsheet's dates are counts of days.
_ISO = r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_NUMBER, _SLASHED, _DOTTED = r"\d+([.,]\d+)?", r"\d\d?[-/]\d\d?[-/].*", r"\d\d?\.\d\d?\.\d\d.*"


def with_times(database: Any, rows: str, name: str, date_order: str | None) -> str:
    """SQL for `rows`, whose `time` is text, with its `moment` on the wall clock and its `zone`, which may be empty."""
    rows = rf"""
        SELECT *, regexp_replace(lower(time), '{_ZONE}', '\1') AS clock,
            regexp_extract(lower(time), '{_ZONE}', ['clock', 'hours', 'minutes']) AS suffix
        FROM ({rows})"""
    order = date_order or _date_order(database, rows, name)
    from_days = f"round((replace(clock, ',', '.')::DOUBLE - {_SPREADSHEET_1970}) * 86400)"
    # Analytics tools write 2025031210 for an hour. As seconds since 1970, that would be years from now.
    compact = rf"if(regexp_full_match(clock, '20\d{{6}}(\d\d){{0,3}}'), try_strptime(clock, {_COMPACT}), NULL)"
    return rf"""
        SELECT *,
            CASE WHEN regexp_full_match(clock, '{_ISO}') THEN try_cast(upper(clock) AS TIMESTAMP)
                WHEN regexp_full_match(clock, '\d{{5}}([.,]\d+)?') THEN make_timestamp({from_days}::BIGINT * 1000000)
                WHEN regexp_full_match(clock, '{_NUMBER}') THEN coalesce({compact}, {_epoch("clock")})
                WHEN regexp_full_match(clock, '\d{{4}}\D.*') THEN {_read_as("year-first")}
                WHEN regexp_full_match(clock, '{_SLASHED}') THEN {_read_as(order)}
                WHEN regexp_full_match(clock, '{_DOTTED}') THEN {_read_as(date_order or "day-first")}
                ELSE {_read_as("named")}
            END AS moment,
            CASE WHEN suffix.hours != '' THEN suffix.hours || rpad(suffix.minutes, 2, '0')
                WHEN suffix.clock != '' OR (regexp_matches(clock, '^\d{{9}}') AND {compact} IS NULL) THEN 'Z'
                ELSE ''
            END AS zone
        FROM ({rows})"""


def _epoch(text: str) -> str:
    """Time since 1970, whose first ten digits are its seconds."""
    return rf"make_timestamp(try_cast(regexp_extract({text}, '^\d{{9,10}}') AS BIGINT) * 1000000)"


def _read_as(order: str) -> str:
    # Dashes and dots part a date as slashes do. A comma or a colon may lead to the time.
    date = r"regexp_replace(clock, '^(\d+)[-./](\w+)[-./](\d+)(?:[:t]|\.)?', '\1/\2/\3 ')"
    tidy = rf"trim(regexp_replace(regexp_replace({date}, '(:\d\d),(\d)', '\1.\2'), '[,\s\pZ]+', ' ', 'g'))"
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
