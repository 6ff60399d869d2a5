"""Telling a table's periods from the columns beside them, such as sex or a weight, which are called covariates.

Periods stand together, draw on one set of states, and mostly have names of one form, such as Jul.93 or a15.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import DataError, OptionError
from timeclust.runtime.messages import shortened
from timeclust.store.record import Int32

_COUNTER = re.compile(
    r"""\d+ | (?<![a-z]) (?: jan(?:uary)? | feb(?:ruary)? | mar(?:ch)? | apr(?:il)? | may | june? | july? | aug(?:ust)?
        | sep(?:t|tember)? | oct(?:ober)? | nov(?:ember)? | dec(?:ember)? | spring | summer | autumn | fall | winter
        | (?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)? ) (?![a-z])""",
    re.VERBOSE,
)
# Cohen's kappa between neighbours. States persist, so it is high between periods, and near 0 for a covariate.
_LEAST_AGREEMENT = 0.4


def named_periods(columns: list[str], span: str, name: str) -> list[int]:
    """The places of the columns in a span such as a15..a30."""
    for cut in re.finditer(r"(?=\.\.)", span):
        first = span[: cut.start()].strip()
        last = span[cut.start() + 2 :].strip()
        if first in columns and last in columns[columns.index(first) + 1 :]:
            return list(range(columns.index(first), columns.index(last) + 1))
    raise OptionError(
        f"--periods must be FIRST..LAST, two columns of {name} in their order, and it has "
        f"{shortened(', '.join(columns), 300)}; got {span!r}"
    )


def find_periods(columns: list[str], codes: Int32, name: str, known: Collection[str]) -> list[int]:
    """The places of the periods. `codes` has -1 for an empty cell, and `known` are an earlier result's periods."""
    forms = list(map(_form, columns))
    known_forms = set(map(_form, known)) - {""}
    familiar = [place for place, column in enumerate(columns) if column in known or forms[place] in known_forms]
    groups = [familiar] if familiar else _named_alike(forms) or _runs_with_shared_states(codes)
    if not groups or len(groups[0]) == len(columns):
        return list(range(len(columns)))
    core = groups[0]
    holds_states = _hold_states_of(codes, core)
    periods = set(core) | {place for place in range(core[0], core[-1]) if holds_states[place]}
    for edge, step in ((core[0], -1), (core[-1], 1)):
        place = edge + step
        while 0 <= place < len(columns) and holds_states[place]:
            if _agreement(codes[:, place], codes[:, place - step]) < _LEAST_AGREEMENT:
                if familiar:
                    break
                raise _ambiguous(name, columns, place, core)
            periods.add(place)
            place += step
    for others in groups[1:]:
        if periods.isdisjoint(others) and _could_replace(codes, others, core):
            raise _ambiguous(name, columns, others[0], core)
    return sorted(periods)


def _form(column: str) -> str:
    """A name with # for its numbers, months and days, or nothing if it has none."""
    form = re.sub(r"[^\w#]|_", "", _COUNTER.sub("#", column.lower().replace("#", "")))
    return re.sub("#+", "#", form) if "#" in form else ""


def _named_alike(forms: list[str]) -> list[list[int]]:
    """The groups of columns whose names have one form, largest first."""
    groups = defaultdict[str, list[int]](list)
    for place, form in enumerate(forms):
        if form:
            groups[form].append(place)
    return _largest_first(list(groups.values()))


def _runs_with_shared_states(codes: Int32) -> list[list[int]]:
    """The runs of columns in which each has a value of those before it, largest first."""
    runs: list[list[int]] = [[]]
    seen = set[int]()
    for place, column in enumerate(codes.T):
        values = set(np.unique(column).tolist()) - {-1}
        if values and seen and seen.isdisjoint(values):
            runs.append([])
            seen = set()
        runs[-1].append(place)
        seen |= values
    return _largest_first(runs)


def _largest_first(groups: list[list[int]]) -> list[list[int]]:
    return sorted((group for group in groups if len(group) > 1), key=len, reverse=True)


def _hold_states_of(codes: Int32, periods: list[int]) -> NDArray[np.bool_]:
    """Marks the columns in which most filled cells hold a state of these periods."""
    is_filled = codes >= 0
    is_state = np.isin(codes, np.unique(codes[:, periods])) & is_filled
    return 2 * is_state.sum(axis=0) > is_filled.sum(axis=0)


def _could_replace(codes: Int32, others: list[int], core: list[int]) -> bool:
    """Whether other columns are as likely the periods: they are nearly as many, or only their values persist."""
    if 2 * len(others) >= len(core):
        return True
    return len(others) > 2 and _values_persist(codes, others) and not _values_persist(codes, core)


def _values_persist(codes: Int32, places: list[int]) -> bool:
    """Whether these columns mostly agree with their neighbours, as periods do."""
    agreements = [_agreement(codes[:, first], codes[:, second]) for first, second in itertools.pairwise(places)]
    return bool(np.median(agreements) >= _LEAST_AGREEMENT)


def _agreement(first: Int32, second: Int32) -> float:
    """Cohen's kappa of two columns, over the rows that fill both."""
    both = (first >= 0) & (second >= 0)
    if not both.any():
        return 0.0
    first = first[both]
    second = second[both]
    n_codes = max(first.max(), second.max()) + 1
    by_chance = np.bincount(first, minlength=n_codes) @ np.bincount(second, minlength=n_codes) / len(first) ** 2
    return 1.0 if by_chance == 1 else float((np.mean(first == second) - by_chance) / (1 - by_chance))


def _ambiguous(name: str, columns: list[str], place: int, core: list[int]) -> DataError:
    span = f"{shortened(columns[core[0]])}..{shortened(columns[core[-1]])}"
    return DataError(
        f"{name}: the column {shortened(columns[place])!r} could be a period or a covariate. "
        f"Name the first and last period: --periods {span!r} would leave it out"
    )
