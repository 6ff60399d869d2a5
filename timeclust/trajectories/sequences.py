"""Reading a wide table of sequences: an id, and then a state for each period."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from timeclust.clustering.ids import ids_by_size
from timeclust.errors import DataError
from timeclust.runtime.messages import base_name, log, printable, shortened, storable
from timeclust.runtime.table_reader import is_frame, is_table, read_cells
from timeclust.store.clusters import Sequences, States
from timeclust.store.record import Int32, Record, Strings
from timeclust.trajectories.periods import find_periods, named_periods

MOST_STATES = 1000
# How an absence is written where a cell cannot be left empty, as in TraMineR.
ABSENT_MARK = "*"
_LIKE_ABSENT = ("na", "n/a", "#n/a", "nan", "null", "<na>", "-", ".", "%", ABSENT_MARK)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_SHAPE = "a table of sequences has an id and then one column for each period"


def are_sequences(source: object) -> bool:
    """Whether this is a table, a data frame or an array, and not a stage's result or its file."""
    return is_table(source) if isinstance(source, str | os.PathLike) else not isinstance(source, Record)


def read_sequences(source: Any, span: str | None = None, known: Collection[str] = ()) -> Sequences:
    """Read sequences from a table's file, a data frame or an array. States are numbered largest first.

    The periods are the columns in `span`, or else are found, with the help of the `known` ones of an earlier result.
    """
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        users, periods, cells = _with_ids(*read_cells(source))
    elif is_frame(source):
        name = "the data frame"
        users, periods, cells = _of_frame(source)
    else:
        name = "the array"
        users, periods, cells = _of_array(source)
    users = list(map(_plain, users))
    periods = list(map(tidy, periods))
    _require_shape(name, users, periods)
    codes, names = _coded(cells)
    columns = periods
    if span is None:
        # R writes NA in every kind of column, so it does not show that two are alike.
        like_absent = [code for code, state in enumerate(names) if state.lower() in _LIKE_ABSENT]
        places = find_periods(columns, np.where(np.isin(codes, like_absent), -1, codes), name, set(known))
    else:
        places = named_periods(columns, span, name)
    periods = [columns[place] for place in places]
    if len(periods) < len(columns):
        codes, names = _coded(cells[:, places])
    if not 0 < len(names) <= MOST_STATES:
        raise DataError(f"{name} has {len(names):,} distinct states, and must have 1 to {MOST_STATES:,}; {_SHAPE}")
    user, window = (index.astype(np.int32) for index in np.nonzero(codes >= 0))
    state = codes[user, window]
    ids = ids_by_size(state, len(names))
    notices = _notices(names)
    if span is None and len(periods) < len(columns):
        notices.append(_covariates_notice(columns, periods))
    if isinstance(source, str | os.PathLike) and set(periods) <= set(names):
        notices.append("The first row counts as the header, but it names only states. If it is data, add a header.")
    for notice in notices:
        log.warning("%s", notice)
    return Sequences(
        source=storable(base_name(name)),
        notices=notices,
        users=Strings.of(users),
        windows=periods,
        state_names=dict(sorted(zip(ids.tolist(), names, strict=True))),
        states=States(user, window, ids[state]),
    )


def with_ids_of(known: dict[int, str], sequences: Sequences) -> Sequences:
    """The same sequences, with the ids that their states' names have in `known`, and further ones after those."""
    id_of = {name: id_ for id_, name in known.items()}
    new_id = np.zeros(len(sequences.state_names) + 1, np.int32)
    for id_, name in sequences.state_names.items():
        new_id[id_] = id_of.setdefault(name, len(id_of) + 1)
    states = sequences.states.replace(state=new_id[sequences.states.state])
    return sequences.replace(state_names={id_: name for name, id_ in id_of.items()}, states=states)


def tidy(name: str) -> str:
    """The name of a state or a period, on one line."""
    return _plain(" ".join(name.split()))


def _plain(text: str) -> str:
    """The text with control characters spelled out, since they would break a row of TSV or drive a terminal."""
    return _CONTROL.sub(lambda found: printable(found[0]), storable(text))


def _with_ids(header: list[str], rows: list[list[str]]) -> tuple[list[str], list[str], NDArray[Any]]:
    cells = np.array(rows, object).reshape(len(rows), len(header))
    return [row[0] for row in rows], header[1:], cells[:, 1:]


def _of_frame(frame: Any) -> tuple[list[str], list[str], NDArray[Any]]:
    """A frame's ids, periods and cells. The ids are its first column, unless they are plainly in its index."""
    if not hasattr(frame, "index"):
        return _with_ids(*read_cells(frame))
    frame = frame.astype(object).where(frame.notna(), None)
    first_is_id = frame.shape[1] > 1 and not any(frame.index.names) and frame.index.dtype.kind in "iu"
    if first_is_id:
        first = frame.iloc[:, 0].dropna()
        second = frame.iloc[:, 1]
        # States repeat, and recur in the next period. A frame that was made from an array has numbered columns.
        holds_states = first.duplicated().any() and first.isin(second).mean() > 0.5
        first_is_id = not holds_states and frame.columns.dtype.kind not in "iu"
    ids = frame.index
    if first_is_id:
        ids = frame.iloc[:, 0]
        frame = frame.iloc[:, 1:]
    return list(map(_text, ids)), list(map(_text, frame.columns)), frame.to_numpy()


def _of_array(source: Any) -> tuple[list[str], list[str], NDArray[Any]]:
    """An array's ids, periods and cells. Rows and periods are numbered from 0, as pandas would."""
    cells = source if isinstance(source, np.ndarray) else np.array(source, object)
    if cells.ndim != 2:
        raise DataError(
            "expected clusters, or sequences as a table or as an array of user by period, with None for absent; "
            f"got {type(source).__name__} of shape {cells.shape}"
        )
    if isinstance(cells, np.ma.MaskedArray):
        cells = np.array(cells.tolist(), object).reshape(cells.shape)
    return list(map(str, range(len(cells)))), list(map(str, range(cells.shape[1]))), np.asarray(cells)


def _text(value: Any) -> str:
    if isinstance(value, float | np.floating):
        # Whole numbers become floats in a column with gaps.
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return "" if value is None or type(value).__name__ == "NAType" else str(value)


def _coded(cells: NDArray[Any]) -> tuple[Int32, list[str]]:
    """Each cell's place among the states' names, which are sorted, or -1 where it is empty."""
    if cells.dtype == object:
        flat = cells.ravel().tolist()
        if set(map(type, flat)) != {str}:
            flat = list(map(_text, flat))
        texts = list(set(flat))
        code_of = {text: code for code, text in enumerate(texts)}
        codes = np.fromiter(map(code_of.__getitem__, flat), np.intp, len(flat))
    else:
        values, codes = np.unique(cells, return_inverse=True)
        texts = list(map(_text, values))
    texts = list(map(tidy, texts))
    place = {name: code for code, name in enumerate(sorted(set(texts) - {""}))}
    return np.array([place.get(text, -1) for text in texts], np.int32)[codes].reshape(cells.shape), list(place)


def _require_shape(name: str, users: list[str], periods: list[str]) -> None:
    if not users or len(periods) < 2:
        raise DataError(f"{name} has {'fewer than two periods' if users else 'no rows'}; {_SHAPE}")
    for kind, values, place, remedy in (
        ("id", users, "row", f"{_SHAPE}, so a table of views goes through `timeclust parse`"),
        ("period", periods, "period", "its first row must be a header, with a name for each period"),
    ):
        if "" in values:
            raise DataError(
                f"{name}: {place} {values.index('') + 1} has no {'name' if kind == place else kind}; {remedy}"
            )
        ((commonest, times),) = Counter(values).most_common(1)
        if times > 1:
            raise DataError(f"{name} has the {kind} {shortened(commonest)!r} {times:,} times; {remedy}")


def _notices(names: list[str]) -> list[str]:
    """Warnings of likely slips: words for absent, and near-equal spellings."""
    notices = [
        f'"{name}" counts as a state. If it means absent, leave those cells empty.'
        for name in names
        if name.lower() in _LIKE_ABSENT
    ]
    words = {name: unicodedata.normalize("NFKC", name).casefold().rstrip(".") for name in names if len(name) > 1}
    spellings = Counter(words.values())
    if alike := [f'"{shortened(name)}"' for name in sorted(words, key=words.__getitem__) if spellings[words[name]] > 1]:
        notices.append(f"These are spelled almost alike, and count as different states: {', '.join(alike[:6])}.")
    return notices


def _covariates_notice(columns: list[str], periods: list[str]) -> str:
    kept = set(periods)
    others = ", ".join(f'"{shortened(column)}"' for column in columns if column not in kept)
    return (
        f'The {len(periods):,} periods run from "{shortened(periods[0])}" to "{shortened(periods[-1])}", so the values '
        f"of {shortened(others, 300)} are left out. To choose otherwise, give --periods FIRST..LAST."
    )
