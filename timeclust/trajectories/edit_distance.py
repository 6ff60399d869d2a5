"""The second paper's edit distance (Levenshtein): the fewest edits that turn one trajectory into another.

An edit inserts, deletes or replaces one state. The textbook fills a table, whose cell (i, j) is the distance between
the first i states of one trajectory, the pattern, and the first j of the other, the text:

    d[i, j] = min(d[i - 1, j] + 1, d[i, j - 1] + 1, d[i - 1, j - 1] + (pattern[i] != text[j]))

Neighbouring cells differ by at most 1, so a column can be kept as two sets of bits, where it rises and where it falls,
and `_step` finds the next column in a few operations on words (Myers 1999, Hyyrö 2003).

In Hyyrö's letters, `plus` is VP, `minus` is VN, `diagonal` is D0, `falls` is HN, and `flat` is the inverse of HP.

A block of trajectories are the patterns, one to a lane, which is one slot of the processor's vectors. Each other
trajectory in turn is the text. The inner loop runs across the lanes, in the narrowest word that holds a pattern, so
LLVM vectorises it.

This file serves `--costs unit`. Other costs, such as the default for a log, go to `optimal_matching.py`. The tests
compare both with the textbook's table, which is `optimal_matching` in `tests/naive.py`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from timeclust.runtime.jit import inlined, kernel
from timeclust.runtime.simd import count_bits
from timeclust.runtime.workers import on_threads
from timeclust.store.record import Int32

# A block's bit vectors take this many bytes each, so that its working set stays in the nearest cache.
_BLOCK_BYTES = 2048
_TILE = 64
_ONE = np.uint64(1)
_TOP = np.uint64(63)

Words = NDArray[Any]


class _Block(NamedTuple):
    """A block of patterns, and their state while one text is read. Arrays are word by lane."""

    row_of: Int32  # Each symbol's row of `matches`. Row 0 matches nothing.
    matches: Words  # Where each pattern holds a symbol.
    plus: Words  # Where the distance rises, going down the pattern.
    minus: Words  # Where it falls.
    carries: Words  # The same across, from one word to the next.
    masks: Words  # The bits of each word that a pattern uses.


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
    lanes = max(32, _BLOCK_BYTES // word.itemsize // -(-length // 64))
    n_symbols = int(max(texts.max(), patterns.max())) + 1

    def fill(start: int) -> None:
        own = patterns[start : start + lanes]
        _compare(texts, own, _block(own, n_symbols, word), start, symmetric, out)

    list(on_threads(fill, range(0, len(patterns), lanes), jobs))
    return out


def _block(patterns: Int32, n_symbols: int, word: np.dtype[Any]) -> _Block:
    """Empty buffers for these patterns."""
    lanes, length = patterns.shape
    n_words = -(-length // 64)
    present = np.flatnonzero(np.bincount(patterns.reshape(-1)))
    row_of = np.zeros(n_symbols, np.int32)
    row_of[present] = np.arange(1, len(present) + 1)
    matches = np.zeros((len(present) + 1, n_words, lanes), word)
    masks = np.array([(1 << min(64, length - 64 * index)) - 1 for index in range(n_words)], word)
    plus = np.empty((n_words, lanes), word)
    minus = np.empty((n_words, lanes), word)
    carries = np.empty((2, lanes), word)
    return _Block(row_of, matches, plus, minus, carries, masks)


@kernel
def _compare(texts: Int32, patterns: Int32, block: _Block, first_column: int, symmetric: bool, out: Words) -> None:
    """Fill in the columns of `out` for one block of patterns. Half of a `symmetric` matrix is copied from the other."""
    _mark(patterns, block.row_of, block.matches)
    _fill(texts, first_column if symmetric else 0, block, out, first_column)
    if symmetric:
        _mirror(out, first_column, first_column + len(patterns))


@inlined
def _mark(patterns: Int32, row_of: Int32, matches: Words) -> None:
    """Set the bit of each place of each pattern, in its symbol's row."""
    for lane in range(patterns.shape[0]):
        for place in range(patterns.shape[1]):
            words = matches[row_of[patterns[lane, place]], place // 64]
            words[lane] = np.uint64(words[lane]) | _ONE << np.uint64(place % 64)


@inlined
def _step(word: Any, match: Any, plus: Any, minus: Any, flat_in: Any, minus_in: Any) -> tuple[Any, Any, Any, Any]:
    """One word of one column of the table: the new vertical differences, and the horizontal ones.

    Across, `flat` marks where the distance does not rise, which takes fewer steps than marking where it does.
    Numba widens each result to 64 bits, and narrowing it again to `word` lets LLVM use narrow lanes.
    """
    match = word(match | minus_in)
    diagonal = word(word(word(word(match & plus) + plus) ^ plus) | word(match | minus))
    flat = word(word(diagonal | plus) & word(~minus))
    falls = word(diagonal & plus)
    flat_above = word(word(flat << _ONE) | flat_in)
    falls_above = word(word(falls << _ONE) | minus_in)
    return word(falls_above | word(flat_above & word(~diagonal))), word(diagonal & word(~flat_above)), flat, falls


@inlined
def _advance_by_four(block: _Block, symbols: Int32) -> None:
    """Advance one-word patterns over four symbols of the text at once, for a quarter of the loads and stores."""
    plus = block.plus[0]
    minus = block.minus[0]
    word = block.plus.dtype.type
    first = block.matches[block.row_of[symbols[0]], 0]
    second = block.matches[block.row_of[symbols[1]], 0]
    third = block.matches[block.row_of[symbols[2]], 0]
    fourth = block.matches[block.row_of[symbols[3]], 0]
    for lane in range(len(plus)):
        up, down, _, _ = _step(word, first[lane], plus[lane], minus[lane], word(0), word(0))
        up, down, _, _ = _step(word, second[lane], up, down, word(0), word(0))
        up, down, _, _ = _step(word, third[lane], up, down, word(0), word(0))
        plus[lane], minus[lane], _, _ = _step(word, fourth[lane], up, down, word(0), word(0))


@inlined
def _advance(block: _Block, symbol: int) -> None:
    """Advance patterns of any length over one symbol of the text."""
    flat_carry = block.carries[0]
    minus_carry = block.carries[1]
    word = block.plus.dtype.type
    for lane in range(len(flat_carry)):
        flat_carry[lane] = minus_carry[lane] = 0
    for index in range(len(block.masks)):
        plus = block.plus[index]
        minus = block.minus[index]
        matches = block.matches[block.row_of[symbol], index]
        for lane in range(len(plus)):
            plus[lane], minus[lane], flat, falls = _step(
                word, matches[lane], plus[lane], minus[lane], flat_carry[lane], minus_carry[lane]
            )
            flat_carry[lane] = flat >> _TOP
            minus_carry[lane] = falls >> _TOP


@inlined
def _fill(texts: Int32, first_text: int, block: _Block, out: Words, first_column: int) -> None:
    """Write the distance from each text, from `first_text` on, to each of the block's patterns."""
    length = texts.shape[1]
    lanes = block.plus.shape[1]
    in_fours = length - length % 4 if length <= 64 else 0
    narrow = block.plus.dtype.type
    for text in range(first_text, len(texts)):
        for index in range(len(block.masks)):
            plus = block.plus[index]
            minus = block.minus[index]
            mask = block.masks[index]
            for lane in range(lanes):
                plus[lane] = mask
                minus[lane] = 0
        for place in range(0, in_fours, 4):
            _advance_by_four(block, texts[text, place:])
        for place in range(in_fours, length):
            _advance(block, texts[text, place])
        # The last column starts at the text's length, and its differences add up to the distance.
        distances = out[text, first_column:]
        for index in range(len(block.masks)):
            plus = block.plus[index]
            minus = block.minus[index]
            mask = block.masks[index]
            start = length if index == 0 else 0
            for lane in range(lanes):
                distances[lane] += (
                    start + count_bits(narrow(plus[lane] & mask)) - count_bits(narrow(minus[lane] & mask))
                )


@inlined
def _mirror(out: Words, start: int, end: int) -> None:
    """Copy columns `start:end` below the diagonal block to the rows beside it, tile by tile."""
    for tile in range(end, len(out), _TILE):
        for column in range(start, end):
            row = out[column, tile : tile + _TILE]
            for step in range(len(row)):
                row[step] = out[np.uint64(tile + step), np.uint64(column)]
