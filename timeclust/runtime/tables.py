"""Reading CSV, TSV, Parquet, JSON Lines and data frames with DuckDB, every cell as text."""

import io
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import IO, Any

from timeclust.errors import DataError

PARQUET_START = b"PAR1"
# A header is sought among this many rows, and a JSON file's keys among this many records.
HEADER_ROWS, SAMPLED_RECORDS = 30, 1000
_SUFFIX = re.compile(r"\.(?:csv|tsv|tab|parquet|jsonl|ndjson|json)(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{")
_SEPARATORS, _SPARE_CELLS = ",\t;|", 8
_CSV_OPTIONS = "auto_detect = false, header = false, compression = 'none', null_padding = true, parallel = false"
# DuckDB lets a quote that is never closed swallow the rest of a file, unless it meets another, as in this line.
_LAST_LINE = 'the "end'
_CAUSES = {"unterminated quote": ", where quotes do not pair", "Expected Number": ", which has too many cells"}

# Gives the place of the header among a file's first rows, if it knows one.
HeaderRule = Callable[[list[list[str]]], int | None]


@dataclass
class Cells:
    """An open table. Its `rows` are SQL with the columns `line`, `c0`, `c1`... and `spills`.

    `line` numbers the rows that are not blank, a cell is never NULL, and `spills` marks a row with too many cells.
    """

    database: Any
    header: list[str]
    rows: str


def is_table(path: str | os.PathLike[str]) -> bool:
    """Whether a file's name says that it is a table."""
    return _SUFFIX.search(os.fspath(path)) is not None


def is_frame(source: object) -> bool:
    return hasattr(source, "columns") and hasattr(source, "dtypes")


def is_json(start: bytes) -> bool:
    return _JSON_START.match(start) is not None


def connection() -> Any:
    """A database in memory, which fetches no extension and leaves no file."""
    try:
        import duckdb
    except ImportError:
        raise DataError("tables need DuckDB: install timeclust[tables]") from None
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    return database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


def path_of(file: IO[bytes]) -> str:
    """A path for DuckDB to a temporary file that has no name, and so cannot outlive its process."""
    file.flush()
    return f"/dev/fd/{file.fileno()}"


def quoted(text: str, mark: str = "'") -> str:
    """A string in SQL or, with a double quote for `mark`, a name."""
    return mark + text.replace(mark, 2 * mark) + mark


def first_full_row(rows: list[list[str]]) -> int:
    """The place of the likeliest header: the first row that is about as full as the fullest, since titles are not."""
    counts = [sum(map(bool, row[1:])) for row in rows]
    usual = sorted(counts)[-2:][0]
    enough = max(1, min(usual, 2), usual - 1)
    return next((place for place, count in enumerate(counts) if count >= enough), 0)


def read_cells(source: Any) -> tuple[list[str], list[list[str]]]:
    """The header and rows of a data frame, a file or, for "-", stdin. Rows and columns with nothing are left out."""
    from xopen import xopen

    name = "the data frame" if is_frame(source) else "stdin" if source == "-" else os.fspath(source)
    with ExitStack() as stack:
        if not is_frame(source):
            source = stack.enter_context(xopen(sys.stdin.buffer if source == "-" else name, "rb", threads=0))
        table = stack.enter_context(open_table(source, name))
        rows = table.database.sql(table.rows).fetchall()
    for line, *_, spills in rows:
        if spills:
            raise DataError(f"{name}: row {line} has more cells than the header")
    used = [place for place, column in enumerate(table.header) if column or any(row[place + 1] for row in rows)]
    cells = ([row[place + 1] for place in used] for row in rows)
    return [table.header[place] for place in used], [row for row in cells if any(row)]


@contextmanager
def open_table(source: Any, name: str, find_header: HeaderRule = lambda rows: None) -> Iterator[Cells]:
    """`source` is a data frame, or a file's unpacked bytes, which are judged by how they start."""
    try:
        database = connection()
    except DataError as error:
        raise DataError(f"{name} is a table, and {error}") from None
    import duckdb

    try:
        with database, tempfile.TemporaryFile() as copy:
            if is_frame(source):
                database.register("frame", _with_plain_columns(source))
                yield _typed(database, "frame")
            elif source.peek(4).startswith(PARQUET_START):
                shutil.copyfileobj(source, copy)
                yield _typed(database, f"read_parquet('{path_of(copy)}')")
            else:
                holds_json = is_json(source.peek(64))
                _copy_text(source, copy)
                path = path_of(copy)
                yield _json(database, path) if holds_json else _delimited(database, path, name, find_header)
    except UnicodeDecodeError:
        raise DataError(f"{name} is not UTF-8 (perhaps UTF-16, Latin-1 or a workbook); save it as CSV UTF-8") from None
    except duckdb.OutOfMemoryException:
        raise MemoryError from None
    except (duckdb.Error, EOFError) as error:
        # Later lines quote the row, which may name a user.
        reason = re.sub(r"""["']?/dev/fd/\d+["']?""", "", str(error).partition("\n")[0].split("Error: ", 1)[-1])
        reason += "".join(cause for sign, cause in _CAUSES.items() if sign in str(error))
        raise DataError(f"{name} cannot be read as a table: {reason}") from error


def _copy_text(source: IO[bytes], copy: IO[bytes]) -> None:
    """Copy UTF-8 text with one kind of line end, which DuckDB needs."""
    text = io.TextIOWrapper(source, "utf-8-sig")
    try:
        while chunk := text.read(1 << 20):
            copy.write(chunk.encode())
    finally:
        text.detach()


def _with_plain_columns(frame: Any) -> Any:
    """A named index is a column too. Times with a zone become text, since DuckDB would forget the zone."""
    if not hasattr(frame, "index"):
        return frame
    frame = frame.reset_index(drop=not any(name and name not in frame.columns for name in frame.index.names))
    as_text = [name for name, kind in frame.dtypes.items() if getattr(kind, "tz", None) or kind == "O"]
    return frame.astype(dict.fromkeys(as_text, "string")).rename(columns=str)


def _cells(database: Any, columns: list[tuple[str, str]], source: str, spills: str = "false", skip: int = 0) -> Cells:
    """`columns` are each column's name, and the SQL for its text."""
    cells = "".join(
        f"coalesce(nfc_normalize(replace({text}, chr(160), ' ')), '') AS c{place}, "
        for place, (_, text) in enumerate(columns)
    )
    rows = f"SELECT row_number() OVER () AS line, {cells}{spills} AS spills FROM {source} OFFSET {skip}"
    return Cells(database, [name for name, _ in columns], rows)


def _typed(database: Any, source: str) -> Cells:
    def leaves(path: list[str], kind: Any) -> Iterator[tuple[str, str]]:
        column = ".".join(quoted(name, '"') for name in path)
        if kind.id == "struct":
            yield from (leaf for name, inner in kind.children for leaf in leaves([*path, name], inner))
        elif kind.id in ("float", "double"):
            # Whole numbers become floats in a column with gaps.
            yield ".".join(path), rf"regexp_replace(nullif({column}, 'nan')::VARCHAR, '\.0$', '')"
        else:
            yield ".".join(path), f"{column}::VARCHAR"

    relation = database.sql(f"FROM {source}")
    columns = zip(relation.columns, relation.types, strict=True)
    return _cells(database, [leaf for name, kind in columns for leaf in leaves([name], kind)], source)


def _json(database: Any, path: str) -> Cells:
    def leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
        if isinstance(value, dict):
            yield from (leaf for key, inner in value.items() for leaf in leaves(inner, (*keys, key)))
        elif keys:
            yield keys

    def text_at(keys: tuple[str, ...]) -> str:
        return "json ->> " + quoted("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))

    # Records are left as they are, since guessing types would take some ids for dates and numbers.
    source = f"read_json_objects('{path}', format = 'auto', compression = 'uncompressed')"
    records = database.sql(f"SELECT json(json) FROM {source} LIMIT {SAMPLED_RECORDS}").fetchall()
    found = list[tuple[str, ...]]()
    # Records may leave keys out, so each new key goes after the one before it in its own record.
    for own in sorted(dict.fromkeys(tuple(leaves(json.loads(each))) for (each,) in records), key=len, reverse=True):
        for before, keys in zip((None, *own), own, strict=False):
            if keys not in found:
                found.insert(found.index(before) + 1 if before else 0, keys)
    return _cells(database, [(".".join(keys), text_at(keys)) for keys in found], source)


def _delimited(database: Any, path: str, name: str, find_header: HeaderRule) -> Cells:
    def source(separator: str, width: int, lenient: bool = False) -> str:
        # Few programs quote TSV, and in the others' files a cell may begin with a quote.
        quote, columns = '"' * (separator != "\t"), {f"cell{place}": "VARCHAR" for place in range(width)}
        dialect = f"delim = '{separator}', quote = '{quote}', escape = '{quote}', ignore_errors = {lenient}"
        rows = f"read_csv('{path}', {dialect}, {_CSV_OPTIONS}, columns = {columns})"
        return f"(FROM {rows} WHERE cell0 IS DISTINCT FROM '{_LAST_LINE}')"

    def first_rows(separator: str) -> list[list[str]]:
        cells = f"SELECT {_text_of('COLUMNS(*)', separator)} FROM {source(separator, width, True)} LIMIT {HEADER_ROWS}"
        return [[cell or "" for cell in row] for row in database.sql(cells).fetchall()]

    def fitness(rows: list[list[str]]) -> tuple[bool, int, int]:
        return find_header(rows) is not None, sum(any(row[1:]) for row in rows), sum(all(row[:3]) for row in rows)

    with open(path, "r+b") as file:
        start = list(itertools.islice(file, HEADER_ROWS))
        file.seek(0, os.SEEK_END)
        file.write(f"\n{_LAST_LINE}\n".encode())
    if any(line.startswith(b'{"') for line in start):
        raise DataError(f"{name} has other text before its JSON; remove that")
    width = 2 + max((line.count(each.encode()) for line in start for each in _SEPARATORS), default=0)
    # DuckDB's own guess is thrown by a title, or by a few cells full of commas.
    samples = {separator: first_rows(separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda each: fitness(samples[each]))
    if not (rows := samples[separator]):
        return _cells(database, [], source(separator, 1))
    place = first_full_row(rows) if (found := find_header(rows)) is None else found
    n_named = max((at + 1 for at, cell in enumerate(rows[place]) if cell), default=0)
    columns = [(cell, _text_of(f"cell{at}", separator)) for at, cell in enumerate(rows[place][:n_named])]
    spare = ", ".join(f"cell{at}" for at in range(n_named, width + _SPARE_CELLS))
    return _cells(database, columns, source(separator, width + _SPARE_CELLS), f"trim(concat({spare})) != ''", place + 1)


def _text_of(cell: str, separator: str) -> str:
    text = f"trim({cell}, ' ' || chr(160))"
    if separator == "\t":
        text = f"""if(regexp_full_match({text}, '"([^"]|"")*"'), trim(replace({text}[2:-2], '""', '"')), {text})"""
    # `export` puts an apostrophe before what a spreadsheet would run as a formula.
    return rf"""regexp_replace({text}, '^''(''*[-=+@"\t\r])', '\1')"""
