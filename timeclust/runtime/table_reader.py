"""Reading CSV, TSV, Parquet, JSON Lines and data frames with DuckDB, every cell as text."""

import csv
import functools
import io
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import IO, Any

from timeclust.errors import DataError
from timeclust.runtime import frame_columns

PARQUET_START = b"PAR1"
# A header is sought among this many rows, and a JSON file's keys among this many records.
HEADER_ROWS = 30
SAMPLED_RECORDS = 1000
MOST_COLUMNS = 10_000
MOST_LEVELS = 100
# In bytes: a row of text, and a record of JSON or Parquet.
LONGEST_ROW = 2_000_000
LONGEST_RECORD = 16_000_000
# Millions of rows cannot be so short and still differ, so more of them are junk.
_SHORT_ROW = 8
MOST_SHORT_ROWS = 2_000_000
# DuckDB sets memory aside for thousands of rows at each step of each column, however few rows there are.
_COLUMNS_AT_ONCE = 1000
_SUFFIX = re.compile(r"\.(?:csv|tsv|tab|parquet|jsonl|ndjson|json)(?:\.(?:gz|bz2|xz|zst))?$", re.IGNORECASE)
_JSON_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{")
_SEPARATORS = ",\t;|"
_NO_DUCKDB = "tables need DuckDB: install timeclust[tables]"
_SETTINGS = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"
_SMALL_FILE = 1_000_000
_SPARE_CELLS = 8
_CSV_OPTIONS = "auto_detect = false, header = false, compression = 'none', null_padding = true, parallel = false"
# DuckDB lets a quote that is never closed swallow the rest of a file, unless it meets another, as in this line.
_LAST_LINE = 'the "end'
# `export` puts an apostrophe before what a spreadsheet would run as a formula.
_GUARDED_FORMULA = r"""^'('*[-=+@"\t\r])"""
_CAUSES = {"unterminated quote": ", where quotes do not pair", "Expected Number": ", which has too many cells"}
# What the decompressors and DuckDB say of a file that ends too soon.
_CUT_SHORT = re.compile(
    "ended before|unexpected end of data|unterminated quote|No magic bytes|too small to be|Missing closing brace"
)

# Gives the place of the header among a file's first rows, if it knows one.
HeaderRule = Callable[[list[list[str]]], int | None]


class CutShort(DataError):
    """A table cannot be read, but might be once its writer has finished."""


@dataclass
class Cells:
    """An open table. Only the columns that are asked for are ever read."""

    database: Any
    header: list[str]
    # Given places in the header, the SQL for a source of rows, and for the text of each of those columns in it.
    select: Callable[[Sequence[int]], tuple[str, list[str]]]
    fault: str = "NULL"  # The SQL for what is wrong with a row.
    separator: str = ""  # Only in delimited text.
    n_skipped: int = 0  # The header, and any titles above it.
    has_waiting_row: bool = False  # Whether a last row was left out, since it may be half written.

    def rows(self, places: Sequence[int], *, as_list: bool = False) -> str:
        """SQL with the columns `line`, `fault`, and `c0`, `c1`... for these places, or else one list of those.

        `line` numbers the rows that are not blank, and a cell is never NULL. DuckDB takes a while to prepare each
        expression, so a list, which needs only one, suits many columns.
        """
        source, texts = self.select(places)
        if as_list:
            cells = f"list_transform([{', '.join(texts)}], lambda cell: {self._plain('cell')})"
        else:
            cells = ", ".join(f"{self._plain(text)} AS c{place}" for place, text in zip(places, texts, strict=True))
        line = "row_number() OVER () AS line"
        return f"SELECT {line}, ({self.fault})::VARCHAR AS fault, {cells} FROM {source} OFFSET {self.n_skipped}"

    def _plain(self, text: str) -> str:
        text = f"replace({text}, chr(160), ' ')"
        return f"coalesce(nfc_normalize({_text_of(text, self.separator) if self.separator else text}), '')"


def is_table(path: str | os.PathLike[str]) -> bool:
    """Whether a file's name says that it is a table."""
    return _SUFFIX.search(os.fspath(path)) is not None


def is_frame(source: object) -> bool:
    # Asking the class spares a lazy frame from working out its schema.
    return hasattr(type(source), "columns") and hasattr(type(source), "dtypes")


def is_json(start: bytes) -> bool:
    return _JSON_START.match(start) is not None


def connection() -> Any:
    """A database in memory, which fetches no extension and leaves no file."""
    try:
        import duckdb
    except ImportError:
        raise DataError(_NO_DUCKDB) from None
    database = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})
    return database.execute(_SETTINGS)


@functools.cache
def _shared_database(process: int) -> Any:
    """One for each process, since starting one takes as long as reading a small table. Its tables must be TEMP."""
    return connection()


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


def read_cells(source: Any, find_header: HeaderRule = lambda rows: None) -> tuple[list[str], list[list[str]]]:
    """The header and rows of a data frame, a file or, for "-", stdin. Rows and columns with nothing are left out."""
    from xopen import xopen

    name = "the data frame" if is_frame(source) else "stdin" if source == "-" else os.fspath(source)
    with ExitStack() as stack:
        if not is_frame(source):
            source = stack.enter_context(xopen(sys.stdin.buffer if source == "-" else name, "rb", threads=0))
        table = stack.enter_context(open_table(source, name, find_header))
        rows = _rows(table, name)
    used = [place for place, heading in enumerate(table.header) if heading or any(row[place] for row in rows)]
    if len(used) < len(table.header):
        rows = [[row[place] for place in used] for row in rows]
    return [table.header[place] for place in used], list(filter(any, rows))


def _rows(table: Cells, name: str) -> list[list[str]]:
    rows = defaultdict[int, list[str]](list)
    for first in range(0, len(table.header), _COLUMNS_AT_ONCE):
        places = range(len(table.header))[first : first + _COLUMNS_AT_ONCE]
        result = table.database.execute(table.rows(places, as_list=True))
        while some := result.fetchmany(1024):
            for line, fault, cells in some:
                if fault:
                    raise DataError(f"{name}: row {line} has {fault}")
                # States recur, so sharing their strings saves most of the memory.
                rows[line] += map(sys.intern, cells)
    return list(rows.values())


@contextmanager
def open_table(
    source: Any, name: str, find_header: HeaderRule = lambda rows: None, *, is_growing: bool = False
) -> Iterator[Cells]:
    """`source` is a data frame, or a file's unpacked bytes, which are judged by how they start.

    If the file `is_growing`, a last row that may be half written is left out.
    """
    try:
        import duckdb
    except ImportError:
        raise DataError(f"{name} is a table, and {_NO_DUCKDB}") from None
    shared = _shared_database(os.getpid())
    try:
        with shared.cursor().execute(_SETTINGS) as database, _scratch_file(source) as copy:
            if is_frame(source):
                table = _frame(database, source, copy)
            elif source.peek(4).startswith(PARQUET_START):
                shutil.copyfileobj(source, copy)
                table = _parquet(database, path_of(copy), name)
            else:
                table = _text(database, source, copy, name, find_header, is_growing)
            _require_few_columns(name, len(table.header))
            yield table
    except (duckdb.OutOfMemoryException, MemoryError):
        raise DataError(f"{name} does not fit in the memory that is free; give it in several files") from None
    except (duckdb.Error, EOFError, UnicodeDecodeError) as error:
        raise _explained(error, name) from error


@contextmanager
def _scratch_file(source: Any) -> Iterator[IO[bytes]]:
    """A file to copy a table to. Unless that proves small, the database ends with it, or it would keep its memory."""
    with tempfile.TemporaryFile() as copy:
        try:
            yield copy
        finally:
            if is_frame(source) or os.fstat(copy.fileno()).st_size > _SMALL_FILE:
                _shared_database.cache_clear()


def _explained(error: Exception, name: str) -> DataError:
    """A library's error in the user's terms."""
    said = str(error)
    kind = CutShort if _CUT_SHORT.search(said) else DataError
    if isinstance(error, UnicodeDecodeError):
        return kind(f"{name} is not UTF-8 (perhaps UTF-16, Latin-1 or a workbook); save it as CSV UTF-8")
    if "Maximum line size" in said:
        return _too_long(name, LONGEST_ROW)
    if "maximum_object_size" in said:
        return _too_long(name, LONGEST_RECORD)
    # Later lines quote the row, which may name a user.
    reason = re.sub(r"""["']?/dev/fd/\d+["']?""", "", said.partition("\n")[0].split("Error: ", 1)[-1])
    reason += "".join(cause for sign, cause in _CAUSES.items() if sign in said)
    return kind(f"{name} cannot be read as a table: {reason}")


def _too_long(name: str, limit: int) -> DataError:
    return DataError(f"{name} has a row that is longer than the limit of {limit // 1_000_000} MB")


def _require_few_columns(name: str, n_columns: int) -> None:
    if n_columns > MOST_COLUMNS:
        raise DataError(f"{name} has {n_columns:,} columns, and the limit is {MOST_COLUMNS:,}")


def _frame(database: Any, frame: Any, copy: IO[bytes]) -> Cells:
    """Columns are converted only when asked for, so the types of the others do not matter."""
    is_pandas = hasattr(frame, "index")
    columns = frame_columns.of_pandas(frame) if is_pandas else frame_columns.of_polars(frame)

    def select(places: Sequence[int]) -> tuple[str, list[str]]:
        chosen = {f"cell{place}": columns[place][1] for place in places}
        if is_pandas:
            source = "frame"
            database.register(source, frame_columns.plain_pandas(chosen))
        else:
            # DuckDB takes a Polars frame itself only through pyarrow.
            source = f"read_parquet('{path_of(copy)}')"
            with open(path_of(copy), "wb") as file:
                frame_columns.plain_polars(chosen).write_parquet(file, compression="lz4")
        relation = database.sql(f"FROM {source}")
        return source, list(map(_typed_text, relation.columns, relation.types))

    return Cells(database, [name for name, _ in columns], select)


def _typed_text(column: str, kind: Any) -> str:
    if kind.id in ("float", "double"):
        # Whole numbers become floats in a column with gaps.
        return rf"regexp_replace(nullif({column}, 'nan')::VARCHAR, '\.0$', '')"
    return f"{column}::VARCHAR"


def _parquet(database: Any, path: str, name: str) -> Cells:
    def leaves(keys: list[str], kind: Any) -> Iterator[tuple[list[str], Any]]:
        if kind.id == "struct" and len(keys) < MOST_LEVELS:
            yield from (leaf for key, inner in kind.children for leaf in leaves([*keys, key], inner))
        else:
            yield keys, kind

    def select(places: Sequence[int]) -> tuple[str, list[str]]:
        chosen = [columns[place] for place in places]
        if any(", ".join(keys) in oversized for keys, _ in chosen):
            raise _too_long(name, LONGEST_RECORD)
        return source, [_typed_text(".".join(quoted(key, '"') for key in keys), kind) for keys, kind in chosen]

    source = f"read_parquet('{path}')"
    relation = database.sql(f"FROM {source}")
    columns = [leaf for key, kind in zip(relation.columns, relation.types, strict=True) for leaf in leaves([key], kind)]
    # A cell's size is known only once it is unpacked, but a column's is stated.
    found = f"""SELECT path_in_schema FROM parquet_metadata('{path}')
        WHERE total_uncompressed_size > {LONGEST_RECORD} + {LONGEST_ROW}::BIGINT * num_values"""
    oversized = {column for (column,) in database.sql(found).fetchall()}
    return Cells(database, [".".join(keys) for keys, _ in columns], select)


def _text(database: Any, source: Any, copy: IO[bytes], name: str, find_header: HeaderRule, is_growing: bool) -> Cells:
    """A table of delimited text or of JSON."""
    holds_json = is_json(source.peek(64))
    last_line_start = _copy_text(source, copy, name, holds_json)
    is_json_lines = holds_json and _starts_with_a_record_line(copy)
    has_waiting_row = False
    if is_growing and (is_json_lines or not holds_json):
        copy.seek(last_line_start)
        last_line = copy.read(LONGEST_RECORD)
        has_waiting_row = bool(last_line.strip()) and not (holds_json and _record(last_line))
    if has_waiting_row:
        copy.truncate(last_line_start)
    if holds_json:
        table = _json(database, path_of(copy), name, is_json_lines)
    else:
        table = _delimited(database, copy, name, find_header)
    table.has_waiting_row = has_waiting_row
    return table


def _copy_text(source: IO[bytes], copy: IO[bytes], name: str, holds_json: bool) -> int:
    """Copy UTF-8 text with one kind of line end, which DuckDB needs. Returns where the last line end leaves off."""
    text = io.TextIOWrapper(source, "utf-8-sig")
    line_start = 0
    n_short_rows = 0
    try:
        while chunk := text.read(LONGEST_ROW // 8).encode():
            if n_lines := chunk.count(b"\n"):
                line_start = copy.tell() + chunk.rindex(b"\n") + 1
            if n_lines * _SHORT_ROW > len(chunk):
                n_short_rows += n_lines
            if n_short_rows > MOST_SHORT_ROWS:
                raise DataError(f"{name} has more than the limit of {MOST_SHORT_ROWS:,} blank or very short lines")
            copy.write(chunk)
            # A whole array of JSON may be on one line.
            if not holds_json and copy.tell() - line_start > LONGEST_ROW:
                raise _too_long(name, LONGEST_ROW)
    finally:
        text.detach()
    return line_start


def _starts_with_a_record_line(copy: IO[bytes]) -> bool:
    """Whether JSON has a record to a line, as against an array or records that are spread over lines."""
    copy.seek(0)
    first_line = next(filter(bytes.strip, iter(lambda: copy.readline(LONGEST_RECORD), b"")), b"")
    return first_line.lstrip().startswith(b"{") and _record(first_line) is not None


def _json(database: Any, path: str, name: str, is_json_lines: bool) -> Cells:
    def select(places: Sequence[int]) -> tuple[str, list[str]]:
        pointers = ", ".join(_pointer(fields[place]) for place in places)
        rows = f"(SELECT json IS NULL AS is_broken, json_extract_string(json, [{pointers}]) AS cells FROM {source})"
        return rows, [f"cells[{at + 1}]" for at in range(len(places))]

    # Only where each record has a line of its own can reading go on after a broken one.
    form = "format = 'newline_delimited', ignore_errors = true" if is_json_lines else "format = 'auto'"
    # Records are left as they are, since guessing types would take some ids for dates and numbers.
    source = f"read_json_objects('{path}', {form}, compression = 'uncompressed')"
    texts = database.execute(f"SELECT json FROM {source} WHERE json IS NOT NULL LIMIT {SAMPLED_RECORDS}")
    shapes = dict[tuple[tuple[str, ...], ...], None]()
    for (text,) in iter(texts.fetchone, None):
        if (record := _record(text)) is not None:
            shape = tuple(_fields(record))
            _require_few_columns(name, len(shape))
            shapes[shape] = None
    fields = _in_one_order(shapes)
    if not shapes and database.sql(f"FROM {source} WHERE json IS NOT NULL LIMIT 1").fetchall():
        raise DataError(f"{name} has fields that are nested deeper than the limit of {MOST_LEVELS} levels")
    return Cells(database, list(map(".".join, fields)), select, "if(is_broken, 'broken JSON', NULL)")


def _record(text: str | bytes) -> Any:
    """A JSON value, or None if it is broken or too deep for Python. DuckDB still reads the cells of a deep one."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=str)
    return None


def _fields(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """The keys that lead to each of a record's cells."""
    if isinstance(value, dict) and len(keys) < MOST_LEVELS:
        for key, inner in value.items():
            yield from _fields(inner, (*keys, key))
    elif keys:
        yield keys


def _pointer(keys: tuple[str, ...]) -> str:
    return quoted("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys))


def _in_one_order(shapes: Iterable[tuple[tuple[str, ...], ...]]) -> list[tuple[str, ...]]:
    """All the records' fields. Records may leave some out, so each new one goes after the one before it in its own."""
    following: dict[tuple[str, ...], tuple[str, ...]] = {(): ()}
    for shape in sorted(shapes, key=len, reverse=True):
        for before, field in itertools.pairwise([(), *shape]):
            if field not in following:
                following[field] = following[before]
                following[before] = field
    fields = []
    field = following[()]
    while field:
        fields.append(field)
        field = following[field]
    return fields


def _delimited(database: Any, copy: IO[bytes], name: str, find_header: HeaderRule) -> Cells:
    def fitness(rows: list[list[str]]) -> tuple[bool, int, int]:
        n_full = sum(len(row) > 2 and all(row[:3]) for row in rows)
        return find_header(rows) is not None, sum(any(row[1:]) for row in rows), n_full

    copy.seek(0)
    start = [line.decode() for line in itertools.islice(filter(b"\n".__ne__, copy), HEADER_ROWS)]
    copy.seek(0, os.SEEK_END)
    copy.write(f"\n{_LAST_LINE}\n".encode())
    if any(line.startswith('{"') for line in start):
        raise DataError(f"{name} has other text before its JSON; remove that")
    # DuckDB's own guess is thrown by a title, or by a few cells full of commas.
    samples = {separator: _first_rows(start, separator) for separator in _SEPARATORS}
    separator = max(samples, key=lambda each: fitness(samples[each]))
    rows = samples[separator] or [[]]
    place = first_full_row(rows) if (found := find_header(rows)) is None else found
    n_named = max((at + 1 for at, cell in enumerate(rows[place]) if cell), default=0)
    header = [re.sub(_GUARDED_FORMULA, r"\1", cell) for cell in rows[place][:n_named]]
    _require_few_columns(name, max(map(len, rows)))
    width = max(map(len, rows)) + _SPARE_CELLS

    # Few programs quote TSV, and in the others' files a cell may begin with a quote.
    quote = "" if separator == "\t" else '"'
    columns = {f"cell{at}": "VARCHAR" for at in range(width)}
    dialect = f"delim = '{separator}', quote = '{quote}', escape = '{quote}', max_line_size = {LONGEST_ROW}"
    reader = f"read_csv('{path_of(copy)}', {dialect}, {_CSV_OPTIONS}, columns = {columns})"
    source = f"(FROM {reader} WHERE cell0 IS DISTINCT FROM '{_LAST_LINE}')"
    spare = ", ".join(list(columns)[n_named:])
    return Cells(
        database,
        header,
        lambda places: (source, [f"cell{at}" for at in places]),
        fault=f"if(trim(concat({spare})) != '', 'more cells than the header', NULL)",
        separator=separator,
        n_skipped=place + 1,
    )


def _first_rows(lines: list[str], separator: str) -> list[list[str]]:
    """The cells of a file's first lines, as far as this separator can part them."""
    # A row of TSV never goes on past its line.
    pieces = [[line] for line in lines] if separator == "\t" else [lines]
    rows = []
    with suppress(csv.Error):
        for piece in pieces:
            for row in csv.reader(piece, delimiter=separator, skipinitialspace=True):
                rows.append([cell.strip(" \xa0\n") for cell in row])
    return rows


def _text_of(cell: str, separator: str) -> str:
    text = f"trim({cell})"
    if separator == "\t":
        text = f"""if(regexp_full_match({text}, '"([^"]|"")*"'), trim(replace({text}[2:-2], '""', '"')), {text})"""
    return rf"regexp_replace({text}, {quoted(_GUARDED_FORMULA)}, '\1')"
