"""Rewriting a table of views as lines, oldest first, so that it is counted and resumed as a log is."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from timeclust.errors import DataError
from timeclust.logs.formats.layout import Dialect, Layout
from timeclust.logs.options import ParseOptions
from timeclust.logs.rules.pages import AS_WRITTEN
from timeclust.logs.scanner import program as op
from timeclust.logs.scanner.program import LACKING, Field, assemble
from timeclust.logs.tables.columns import header_among, places_in
from timeclust.logs.tables.times import with_times
from timeclust.runtime.table_reader import Cells, open_table, path_of, quoted

_SLOTS = (op.IDENTITY, op.SITE, op.URL, op.QUERY, op.REFERRER, op.AGENT)
# The full stop keeps an empty last field from being trimmed.
_LINE = [
    Field(op.STAMP, then=b"\t"),
    *(Field(op.TEXT, slot, b"\t") for slot in _SLOTS),
    Field(op.NOTHING, then=b"."),
    Field(op.END),
]
TABLE = Layout("table", assemble([_LINE], op.IDENTITY, url_marks=b""), Dialect(site_in_url=True, is_table=True))
# A table with a server's fields is a log, and its lines have four more before those.
_SERVERS_FIELDS = [Field(op.TEXT, slot, b"\t") for slot in (op.CLIENT, op.FORWARDED, op.METHOD)]
_SERVERS_LINE = [_LINE[0], *_SERVERS_FIELDS, Field(op.NUMBER, op.STATUS, b"\t"), *_LINE[1:]]
_HOST = r"[\w-]+(\.[\w-]+)*\.[a-zA-Z]{2,}(:\d+)?"
# What follows #/ or #! in an app's address.
_ROUTE = r"^[^#]*#(?:!/?|/)([^?#]*)"
# What analytics tools write in place of a source.
_NO_SOURCE = r"[^\pL\d]*((direct|none|null|nan|n/?a|typed|bookmark(s|ed)?|traffic|entry|no referr?er)[^\pL\d]*)*"
_UNKNOWN_SOURCE = r"\W*(not set|not provided|unknown|unassigned|undefined)\W*|/.*"


def table_layout(options: ParseOptions) -> Layout:
    if not options.has_server_roles:
        return TABLE
    identity = op.AGENT if options.user_by == "address+agent" else op.IDENTITY
    return Layout(TABLE.name, assemble([_SERVERS_LINE], identity), Dialect(site_in_url=True))


class Rewritten(NamedTuple):
    lines: IO[bytes]
    has_waiting_row: bool  # As in `Cells`.


@contextmanager
def as_lines(source: Any, name: str, options: ParseOptions, is_growing: bool) -> Iterator[Rewritten]:
    """`source` is a data frame or a file's unpacked bytes. Faulty rows come first, as `bad_row` reads them."""
    with tempfile.TemporaryFile() as lines:
        with open_table(source, name, lambda rows: header_among(rows, options), is_growing=is_growing) as table:
            if table.header:
                _write(table, name, options, path_of(lines))
        lines.seek(0)
        yield Rewritten(lines, table.has_waiting_row)


def bad_row(line: bytes) -> tuple[int, bytes]:
    """The row's number, and what is wrong with it."""
    number, _, text = line.removeprefix(b"?").partition(b" ")
    return (int(number), text) if number.isdigit() else (0, line)


def _write(table: Cells, name: str, options: ParseOptions, path: str) -> None:
    database = table.database
    places = places_in(table.header, name, options)
    cells = {role: f"c{places[role]}" if role in places else "''" for role in options.roles}
    if "date" in places:
        date = cells["date"]
        time = cells["time"]
        cells["time"] = rf"if(regexp_matches({time}, '^\d\d?:'), {date} || ' ', '') || {time}"
    # A role that has no column would take as much memory as one that has.
    stored = [role for role in options.roles if role in places and role != "date"]
    named = ", ".join(f'{cells[role]} AS "{role}"' for role in stored)
    rows = table.rows(sorted(set(places.values())))
    filled = f"""concat({", ".join(cells[role] for role in options.needed_roles)}) != '' OR fault IS NOT NULL"""
    database.execute(f"CREATE TEMP TABLE cells AS SELECT line, fault, {named} FROM ({rows}) WHERE {filled}")
    _refuse_rounded_numbers(database, name, options.needed_roles[:2])
    lacks = " ".join(f"""WHEN "{role}" = '' THEN 'no {role}'""" for role in options.needed_roles)
    database.execute(
        f"""CREATE TEMP TABLE views AS
        SELECT * EXCLUDE (time) REPLACE (
            coalesce(fault, CASE {lacks} WHEN position IS NULL THEN 'no such time as ' || time END) AS fault)
        FROM ({with_times(database, "FROM cells", name, options.date_order)});
        DROP TABLE cells"""
    )
    [(n_views, first_fault, newest_first)] = database.sql(
        """SELECT count() FILTER (fault IS NULL), arg_min('row ' || line || ' has ' || fault, line),
            arg_min(position, line) > arg_max(position, line) FROM views"""
    ).fetchall()
    if first_fault and not n_views:
        raise DataError(f"no row of {name} is a view: {first_fault[:200]}")
    empty = "".join(f""", '' AS "{role}" """ for role in options.roles if role not in places)
    if options.has_server_roles:
        fields = _servers_fields(places)
    else:
        fields = _fields(exported="site" in places and not options.columns, has_referrer="referrer" in places)
    line = f"concat_ws(chr(9), strftime(moment, '%Y-%m-%dT%H:%M:%S') || zone, {', '.join(map(_escaped, fields))}, '.')"
    order_of_ties = "-line" if newest_first else "line"
    database.execute(
        f"""COPY (SELECT coalesce('?' || line || ' ' || {_escaped("fault")}, {line}) FROM (SELECT *{empty} FROM views)
            ORDER BY fault IS NULL, if(fault IS NULL, position, NULL), {order_of_ties})
        TO '{path}' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', USE_TMP_FILE false, COMPRESSION none)"""
    )


def _refuse_rounded_numbers(database: Any, name: str, roles: tuple[str, ...]) -> None:
    """Raise at an id or time such as 1.2E+18, since users who differ only in the lost digits would become one."""
    for role in roles:
        found = rf"""SELECT line, "{role}" FROM cells WHERE regexp_full_match("{role}", '\d[.,]\d+[eE]\+\d+') LIMIT 1"""
        for line, value in database.sql(found).fetchall():
            raise DataError(
                f"{name}: row {line} has the {role} {value}, a long number that has lost its last digits, "
                "as in a spreadsheet; export the column as text"
            )


def _fields(*, exported: bool, has_referrer: bool) -> list[str]:
    """The SQL for what follows a view's time. In a table that is `exported` by timeclust, a path is already a page."""
    starts = f"https?://|{_HOST}/" if exported else f"https?://|{_HOST}/|/"
    is_url = f"regexp_matches(page, '^({starts})')"
    return [
        # The scanner would take "-" for no user.
        f"""'{AS_WRITTEN}' || "user" """,
        "regexp_replace(site, '^https?://|/$', '', 'g')",
        f"if({is_url}, {_url()}, '{AS_WRITTEN}' || page)",
        f"if({is_url}, {_query()}, '')",
        _referrer() if has_referrer else quoted(LACKING),
        f"if(agent = '', {quoted(LACKING)}, agent)",
    ]


def _servers_fields(places: dict[str, int]) -> list[str]:
    """The same for a server's request, whose page may be its whole request line."""
    method = "regexp_extract(page, '^([A-Z]+) ', 1)"
    return [
        "client",
        "forwarded",
        f"coalesce(nullif(method, ''), nullif({method}, ''), 'GET')",
        "coalesce(nullif(status, ''), '-')" if "status" in places else "'200'",
        '"user"',
        "site",
        r"regexp_replace(page, '^[A-Z]+ | HTTP/[\d.]+$', '', 'g')",
        "''",
        *(role if role in places else quoted(LACKING) for role in ("referrer", "agent")),
    ]


def _url() -> str:
    """The SQL for a page's URL without its query. An app's route is kept, and an anchor is not."""
    url = "if(regexp_matches(page, '^(https?://|/)'), '', 'http://') || regexp_extract(page, '^[^?#]*')"
    # A part with = in it holds parameters, such as the token of a login.
    route = f"regexp_replace(regexp_extract(page, '{_ROUTE}', 1), '[^/;]*=.*', '')"
    app = rf"regexp_replace({url}, '^(https?://[^/]*)$|/index\.(?:html?|php)$', '\1/')"
    return f"CASE WHEN contains(page, '#') AND {route} != '' THEN {app} || '#/' || {route} ELSE {url} END"


def _query() -> str:
    """The SQL for a page's query, with that of its route."""
    own = r"regexp_extract(page, '^[^?#]*\?([^#]*)', 1)"
    of_route = rf"regexp_extract(page, '{_ROUTE}\?([^#]*)', 2)"
    return f"if(contains(page, '#'), concat_ws('&', nullif({own}, ''), nullif({of_route}, '')), {own})"


def _referrer() -> str:
    """The SQL for a referrer's URL. Words, such as Paid Search, become a host with no dot: paid-search."""
    words = "trim(left(regexp_replace(lower(referrer), '[^a-z0-9]+', '-', 'g'), 63), '-')"
    return f"""CASE WHEN referrer = '' OR contains(referrer, '://') THEN referrer
        WHEN regexp_full_match(referrer, '{_HOST}(/.*)?') THEN 'http://' || referrer
        WHEN regexp_full_match(lower(referrer), '{_UNKNOWN_SOURCE}') THEN {quoted(LACKING)}
        WHEN regexp_full_match(lower(referrer), '{_NO_SOURCE}') THEN ''
        ELSE 'http://' || coalesce(nullif({words}, ''), 'other') END"""


def _escaped(text: str) -> str:
    text = rf"replace({text}, '\', '\\')"
    for code in b"\0\t\n\r":
        text = rf"replace({text}, chr({code}), '\x{code:02x}')"
    return text
