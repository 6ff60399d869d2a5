"""Telling a table of views from a log, and finding its columns."""

import re
from collections.abc import Sequence

from timeclust.errors import DataError
from timeclust.logs.formats.detect import is_access_log
from timeclust.logs.formats.wrappers import mentions_request
from timeclust.logs.options import ParseOptions
from timeclust.runtime.messages import shortened
from timeclust.runtime.table_reader import HEADER_ROWS, PARQUET_START, is_json, is_table

_CELL = re.compile(r'"([^"]*)"|([^,;|\t"]+)')
_KEY = re.compile(r'"([^"]*)"\s*:')


def holds_views(name: str, start: bytes, options: ParseOptions) -> bool:
    """Whether a file that starts with these bytes is a table of views."""
    if is_json(start) and options.has_server_roles:
        return False
    names_a_table = "user" in options.column_names() or not is_json(start)
    if start.startswith(PARQUET_START) or (options.columns and is_table(name) and names_a_table):
        return True
    text = start.decode("utf-8-sig", "replace")
    wanted = {_plain(_name_of(role, options)) for role in options.needed_roles}
    if options.log_format != "auto" and not options.columns:
        return False
    if is_json(start):
        has_keys = {name.rpartition(".")[2] for name in wanted} <= set(map(_plain, _KEY.findall(text)))
        return has_keys and bool(options.columns or not (mentions_request(start) and is_access_log(start.split(b"\n"))))
    first_words = [name.partition(" ")[0] for name in wanted]
    lines = [line for line in text.splitlines()[:HEADER_ROWS] if all(word in line.casefold() for word in first_words)]
    rows = [list(map("".join, _CELL.findall(line))) for line in lines]
    return header_among(rows, options) is not None


def header_among(rows: list[list[str]], options: ParseOptions) -> int | None:
    """The first row that names the needed columns."""
    wanted = {_plain(_name_of(role, options)) for role in options.needed_roles}
    return next((place for place, row in enumerate(rows) if wanted <= set(map(_plain, row))), None)


def places_in(header: Sequence[str], name: str, options: ParseOptions) -> dict[str, int]:
    """The column of each role that has one."""
    places = dict[str, int]()
    given = options.column_names()
    for role in options.roles:
        column = _name_of(role, options)
        found = [at for at, each in enumerate(header) if each == column]
        found = found or [at for at, each in enumerate(header) if _plain(each) == _plain(column)]
        if len(found) > 1:
            raise DataError(f"{name} has {len(found)} columns named {column!r}")
        if not found and (role in options.needed_roles or role in given):
            # Where there is no header, these are a row's cells.
            has = "" if options.key else f"; it has {shortened(', '.join(header), 300) or 'none'}"
            raise DataError(f"{name} has no column {column!r}{has}. Give --columns {role}=NAME")
        if found:
            places[role] = found[0]
    return places


def _name_of(role: str, options: ParseOptions) -> str:
    return options.column_names().get(role, role)


def _plain(name: str) -> str:
    return " ".join(name.split()).casefold()
