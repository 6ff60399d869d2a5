"""The names that the operator gives to clusters, states and metaclusters."""

import hashlib
import re

from timeclust.errors import DataError
from timeclust.runtime.files import PathLike, written_lines

_GIVEN = re.compile(
    r'"?(?:(?:(cluster|state|metacluster)["\s,;]*)?(\d{1,8})|(state)["\s,;]+((?a:[a-z]{1,2})))'
    r'"?[\s,;:=.]+"?(.*?[^\s,;"])[\s,;"]*',
    re.IGNORECASE,
)

GivenNames = dict[tuple[str, int], str]


def read_names(path: PathLike | None) -> GivenNames:
    """The names in a --names file, by kind of group and id."""
    names = {}
    for place, line in written_lines(path) if path else []:
        if not (found := _GIVEN.fullmatch(line)):
            raise DataError(
                f"{place}: expected an id and a name, such as `2 Apollo fans` or `state A News`; got {line!r}"
            )
        kind = (found[1] or found[3] or "cluster").lower()
        id_ = int(found[2]) if found[2] else _id_of(found[4])
        names[kind, id_] = found[5]
    return names


def _id_of(letters: str) -> int:
    """The id of a state's letters: A is 1, and AA is 27."""
    return 26 * _id_of(letters[:-1]) + ord(letters[-1].upper()) - ord("A") + 1 if letters else 0


def names_digest(given: GivenNames) -> str | None:
    """A short hash of the names, by which `run` can tell when they change."""
    return hashlib.sha256(repr(sorted(given.items())).encode()).hexdigest()[:16] if given else None
