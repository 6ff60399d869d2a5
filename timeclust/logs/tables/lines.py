"""Rewriting a table of views as lines, oldest first, so that it is counted and resumed as a log is."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from timeclust.errors import DataError
from timeclust.logs.formats.layout import Dialect, Layout
from timeclust.logs.formats.rows import LACKING
from timeclust.logs.options import NEEDED_ROLES, ROLES, ParseOptions
from timeclust.logs.rules.pages import AS_WRITTEN
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import Field, assemble
from timeclust.logs.tables.columns import header_among, places_in
from timeclust.logs.tables.times import with_times
from timeclust.runtime.tables import Cells, open_table, path_of, quoted

_SLOTS = (op.IDENTITY, op.SITE, op.URL, op.QUERY, op.REFERRER, op.AGENT)
# The full stop keeps an empty last field from being trimmed.
_LINE = [
    Field(op.STAMP, then=b"\t"),
    *(Field(op.TEXT, slot, b"\t") for slot in _SLOTS),
    Field(op.NOTHING, then=b"."),
    Field(op.END),
]
TABLE = Layout("table", assemble([_LINE], op.IDENTITY, url_marks=b""), Dialect(site_in_url=True, is_table=True))
_HOST = r"[\w-]+(\.[\w-]+)*\.[a-zA-Z]{2,}(:\d+)?"


@contextmanager
def as_lines(source: Any, name: str, options: ParseOptions) -> Iterator[IO[bytes]]:
    """`source` is a data frame or a file's unpacked bytes. Faulty rows come first, as `bad_row` reads them."""
    with tempfile.TemporaryFile() as lines:
        with open_table(source, name, lambda rows: header_among(rows, options)) as table:
            if table.header:
                _write(table, name, options, path_of(lines))
        lines.seek(0)
        yield lines


def bad_row(line: bytes) -> tuple[int, bytes]:
    """The row's number, and what is wrong with it."""
    number, _, text = line.removeprefix(b"?").partition(b" ")
    return (int(number), text) if number.isdigit() else (0, line)


def _write(table: Cells, name: str, options: ParseOptions, path: str) -> None:
    database, places = table.database, places_in(table.header, name, options)
    cells = {role: f"c{places[role]}" if role in places else "''" for role in ROLES}
    if "date" in places:
        date, time = cells["date"], cells["time"]
        cells["time"] = rf"if(regexp_matches({time}, '^\d\d?:'), {date} || ' ', '') || {time}"
    named = ", ".join(f'{cell} AS "{role}"' for role, cell in cells.items())
    database.execute(f"CREATE TABLE cells AS SELECT line, spills, {named} FROM ({table.rows})")
    _refuse_rounded_numbers(database, name)
    filled = """FROM cells WHERE concat("user", time, page) != '' """
    lacks = " ".join(f"""WHEN "{role}" = '' THEN 'no {role}'""" for role in NEEDED_ROLES)
    database.execute(
        f"""CREATE TABLE views AS
        SELECT * EXCLUDE (clock, suffix), CASE WHEN spills THEN 'more cells than the header' {lacks}
            WHEN moment IS NULL OR year(moment) NOT BETWEEN 1971 AND 2198 THEN 'no such time as ' || time END AS fault
        FROM ({with_times(database, filled, name, options.date_order)});
        DROP TABLE cells"""
    )
    [(n_views, first_fault, newest_first)] = database.sql(
        """SELECT count() FILTER (fault IS NULL), arg_min('row ' || line || ' has ' || fault, line),
            arg_min(moment, line) > arg_max(moment, line) FROM views"""
    ).fetchall()
    if first_fault and not n_views:
        raise DataError(f"no row of {name} is a view: {first_fault[:200]}")
    line = _line(exported="site" in places and not options.columns, has_referrer="referrer" in places)
    database.execute(
        f"""COPY (SELECT coalesce('?' || line || ' ' || {_escaped("fault")}, {line}) FROM views
            ORDER BY fault IS NULL, if(fault IS NULL, moment, NULL), {"-" * bool(newest_first)}line)
        TO '{path}' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', USE_TMP_FILE false, COMPRESSION none)"""
    )


def _refuse_rounded_numbers(database: Any, name: str) -> None:
    """Raise at an id or time such as 1.2E+18, since users who differ only in the lost digits would become one."""
    for role in ("user", "time"):
        found = rf"""SELECT line, "{role}" FROM cells WHERE regexp_full_match("{role}", '\d[.,]\d+[eE]\+\d+') LIMIT 1"""
        for line, value in database.sql(found).fetchall():
            raise DataError(
                f"{name}: row {line} has the {role} {value}, a long number that has lost its last digits, "
                "as in a spreadsheet; export the column as text"
            )


def _line(*, exported: bool, has_referrer: bool) -> str:
    """The SQL for a view's line. In a table that is `exported` by timeclust, a path is already a page."""
    is_url = f"regexp_matches(page, '^(https?://|{_HOST}/{'' if exported else '|/'})')"
    url = "if(regexp_matches(page, '^(https?://|/)'), '', 'http://') || regexp_extract(page, '^[^?#]*')"
    referrer = f"""CASE WHEN contains(referrer, '://') THEN referrer
        WHEN regexp_full_match(referrer, '{_HOST}(/.*)?') THEN 'http://' || referrer ELSE '' END"""
    fields = [
        # The scanner would take "-" for no user.
        f"""'{AS_WRITTEN}' || "user" """,
        "regexp_replace(site, '^https?://|/$', '', 'g')",
        f"if({is_url}, {url}, '{AS_WRITTEN}' || page)",
        rf"if({is_url}, regexp_extract(page, '^[^?#]*\?([^#]*)', 1), '')",
        referrer if has_referrer else quoted(LACKING),
        f"if(agent = '', {quoted(LACKING)}, agent)",
    ]
    return f"concat_ws(chr(9), strftime(moment, '%Y-%m-%dT%H:%M:%S') || zone, {', '.join(map(_escaped, fields))}, '.')"


def _escaped(text: str) -> str:
    text = rf"replace({text}, '\', '\\')"
    for code in b"\0\t\n\r":
        text = rf"replace({text}, chr({code}), '\x{code:02x}')"
    return text
