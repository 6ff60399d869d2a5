"""The second paper's edit distance (Levenshtein): the fewest edits that turn one trajectory into another.

An edit inserts, deletes or replaces one state. The textbook fills a table, whose cell (i, j) is the distance between
the first i states of one trajectory, the pattern, and the first j of the other, the text:

    d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + (pattern[i] != text[j]))

Neighbouring cells differ by at most 1, so a column can be kept as two sets of bits, where it rises and where it falls,
and `_step` finds the next column in a few operations on words (Myers 1999, Hyyrö 2003).

In Hyyrö's letters, `plus` is VP, `minus` is VN, `diagonal` is D0, `falls` is HN, and `flat` is the inverse of HP.

A few trajectories are the patterns, one to each lane of a vector, in the narrowest word that holds one. Each other
trajectory in turn is the text.

This file serves `--costs unit`. Other costs, such as the default for a log, go to `optimal_matching.py`. The tests
compare both with the textbook's table, which is `optimal_matching` in `tests/naive.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.vectors import BYTES, aligned_zeros, count_bits, load, shifted, store, zeros_like
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32, Int64

_VECTORS_A_TASK = 4
_TILE = 64
_ONE = np.uint64(1)

Words = NDArray[Any]


class _Texts(NamedTuple):
    """The texts, in the order in which they are read."""

    rows: Int64  # Each one's row of the result.
    symbols: Int32
    first_run: Int64  # For how long each repeats its first symbol.


class _Column(NamedTuple):
    """A column of the patterns' tables, as word by lane."""

    plus: Words  # Where the distance rises, going down the pattern.
    minus: Words  # Where it falls.


class _Work(NamedTuple):
    """One thread's buffers. Each row of words is a vector, with a lane for each pattern."""

    row_of: Int32  # Each symbol's first row of `matches`. The rows from 0 match nothing.
    matches: Words  # For each symbol and word, where the patterns hold that symbol.
    first: _Column  # Before any of a text. It rises at each bit that a pattern uses.
    opening: _Column  # After the text's first run.
    last: _Column  # After all of it.
    totals: Words  # One row, for the distances.


def levenshtein_matrix(table: NDArray[Any], jobs: int = 1) -> NDArray[np.signedinteger]:
    """The n x n matrix, in integers that are wide enough to be subtracted and squared."""
    (symbols,) = _dense(table)
    return _distances(symbols, symbols, jobs, np.int32 if table.shape[1] ** 2 < 1 << 31 else np.int64)


def distances_between(rows: NDArray[Any], columns: NDArray[Any], jobs: int = 1) -> NDArray[np.unsignedinteger]:
    """The distance from each of `rows` to each of `columns`."""
    texts, patterns = _dense(rows, columns)
    return _distances(texts, patterns, jobs, np.min_scalar_type(rows.shape[1]))


def _dense(*tables: NDArray[Any]) -> list[Int32]:
    """The tables as symbols that are small enough to index an array."""
    if max(table.max(initial=0) for table in tables) < 1 << 16:
        return [np.array(table, np.int32, order="C") for table in tables]
    alphabet = np.unique(np.concatenate(tables))
    return [np.searchsorted(alphabet, table).astype(np.int32, order="C") for table in tables]


def _distances(texts: Int32, patterns: Int32, jobs: int, dtype: DTypeLike) -> NDArray[Any]:
    length = texts.shape[1]
    symmetric = texts is patterns
    out = np.zeros((len(texts), len(patterns)), dtype)
    if not out.size or not length:
        return out
    word = np.dtype(np.min_scalar_type((1 << min(length, 64)) - 1))
    size = _VECTORS_A_TASK * BYTES // word.itemsize
    n_symbols = int(max(texts.max(), patterns.max())) + 1
    ordered = _ordered(texts)

    def fill(start: int) -> None:
        own = patterns[start : start + size]
        _compare(ordered, own, _work(own, n_symbols, word), start, symmetric, out)

    list(on_threads(fill, range(0, len(patterns), size), jobs))
    return out


def _ordered(texts: Int32) -> _Texts:
    """Long texts are sorted by their first runs, so that each run continues the work on the one before."""
    differs = texts != texts[:, :1]
    first_run = np.where(differs.any(axis=1), differs.argmax(axis=1), texts.shape[1])
    if texts.shape[1] <= 64:
        return _Texts(np.arange(len(texts)), texts, first_run)
    rows = np.lexsort((first_run, texts[:, 0]))
    return _Texts(rows, texts[rows], first_run[rows])


def _work(patterns: Int32, n_symbols: int, word: np.dtype[Any]) -> _Work:
    """Empty buffers for these patterns."""
    length = patterns.shape[1]
    n_words = -(-length // 64)
    lanes = BYTES // word.itemsize
    present = np.flatnonzero(np.bincount(patterns.reshape(-1)))
    row_of = np.zeros(n_symbols, np.int32)
    row_of[present] = n_words * np.arange(1, len(present) + 1)
    matches = aligned_zeros((n_words * (len(present) + 1), lanes), word)
    first, opening, last = (_Column(*aligned_zeros((2, n_words, lanes), word)) for _ in range(3))
    first.plus.T[:] = np.array([(1 << min(64, length - 64 * index)) - 1 for index in range(n_words)], word)
    return _Work(row_of, matches, first, opening, last, aligned_zeros((1, lanes), word))


@kernel
def _compare(texts: _Texts, patterns: Int32, work: _Work, first_column: int, symmetric: bool, out: Words) -> None:
    """Fill in the columns of `out` for these patterns. Half of a `symmetric` matrix is copied from the other."""
    lanes = work.totals.shape[1]
    for start in range(0, len(patterns), lanes):
        own = patterns[start : start + lanes]
        column = first_column + start
        _toggle_matches(own, work)
        _fill(texts, column if symmetric else 0, work, out, column, len(own))
        _toggle_matches(own, work)
        if symmetric:
            _mirror(out, column, column + len(own))


@inlined
def _fill(texts: _Texts, first_row: int, work: _Work, out: Words, column: int, n_patterns: int) -> None:
    """Write the distances from each text, from `first_row` on, to the patterns of `work`."""
    # `work.opening` is the column after this many of this symbol.
    symbol = -1
    n_opened = 0
    for number, row in enumerate(texts.rows):
        if row < first_row:
            continue
        text = texts.symbols[number]
        if len(text) <= 64:
            _read_with_one_word(text, work)
        else:
            if text[0] != symbol:
                symbol = text[0]
                n_opened = 0
                _copy(work.first, work.opening)
            _read(text, n_opened, texts.first_run[number], work, work.opening)
            n_opened = texts.first_run[number]
            _copy(work.opening, work.last)
            _read(text, n_opened, len(text), work, work.last)
        _write_distances(work, out[row, column : column + n_patterns])


@inlined
def _toggle_matches(patterns: Int32, work: _Work) -> None:
    """Set the bit of each place of each pattern in its symbol's row, or clear it again."""
    for lane in range(patterns.shape[0]):
        for place in range(patterns.shape[1]):
            row = work.row_of[patterns[lane, place]] + place // 64
            work.matches[row, lane] = np.uint64(work.matches[row, lane]) ^ _ONE << np.uint64(place % 64)


@inlined
def _step(match: Any, plus: Any, minus: Any, flat_in: Any, falls_in: Any) -> tuple[Any, Any, Any, Any]:
    """One word of one column of the table: the new vertical differences, and the horizontal ones.

    Across, `flat` marks where the distance does not rise, which takes fewer steps than marking where it does.
    `flat_in` and `falls_in` are those of the word before.
    """
    free = match | minus | shifted(zeros_like(match), falls_in)
    diagonal = (((free & plus) + plus) ^ plus) | free
    flat = (diagonal | plus) & ~minus
    falls = diagonal & plus
    flat_above = shifted(flat, flat_in)
    return shifted(falls, falls_in) | (flat_above & ~diagonal), diagonal & ~flat_above, flat, falls


@inlined
def _copy(source: _Column, target: _Column) -> None:
    for word in range(len(source.plus)):
        store(target.plus, word, load(source.plus, word))
        store(target.minus, word, load(source.minus, word))


@inlined
def _read(text: Int32, start: int, stop: int, work: _Work, column: _Column) -> None:
    """Advance the column over `text[start:stop]`.

    No distance is more than the length, and a step away from the diagonal costs two edits with the step back. So the
    words that are over half the length from the diagonal are passed over (Ukkonen 1985).
    """
    length = len(text)
    for place in range(start, stop):
        row = work.row_of[text[place]]
        flat = zeros_like(load(column.plus, 0))
        falls = flat
        for word in range(max(0, place - length // 2) // 64, min(length - 1, place + length // 2) // 64 + 1):
            match = load(work.matches, row + word)
            plus, minus, flat, falls = _step(match, load(column.plus, word), load(column.minus, word), flat, falls)
            store(column.plus, word, plus)
            store(column.minus, word, minus)


@inlined
def _read_with_one_word(text: Int32, work: _Work) -> None:
    """From the first column to the last, where a column is one word and can stay in registers."""
    plus = load(work.first.plus, 0)
    zeros = zeros_like(plus)
    minus = zeros
    for symbol in text:
        plus, minus, _, _ = _step(load(work.matches, work.row_of[np.uint32(symbol)]), plus, minus, zeros, zeros)
    store(work.last.plus, 0, plus)
    store(work.last.minus, 0, minus)


@inlined
def _write_distances(work: _Work, distances: Words) -> None:
    """The last column starts at the length, so it ends at its rises plus the places where it does not fall."""
    plus, minus = work.last
    total = zeros_like(load(plus, 0))
    for word in range(len(plus)):
        used = load(work.first.plus, word)
        total = total + count_bits(load(plus, word) & used) + count_bits(~load(minus, word) & used)
    store(work.totals, 0, total)
    for lane in range(len(distances)):
        distances[lane] = work.totals[0, lane]


@inlined
def _mirror(out: Words, start: int, end: int) -> None:
    """Copy columns `start:end` below the diagonal block to the rows beside it, tile by tile."""
    for tile in range(end, len(out), _TILE):
        for column in range(start, end):
            row = out[column, tile : tile + _TILE]
            for step in range(len(row)):
                row[step] = out[np.uint64(tile + step), np.uint64(column)]
