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
    names = {}
    for place, line in written_lines(path) if path else []:
        if not (found := _GIVEN.fullmatch(line)):
            raise DataError(
                f"{place}: expected an id and a name, such as `2 Apollo fans` or `state A News`; got {line!r}"
            )
        names[(found[1] or found[3] or "cluster").lower(), int(found[2]) if found[2] else _id_of(found[4])] = found[5]
    return names


def _id_of(letters: str) -> int:
    return 26 * _id_of(letters[:-1]) + ord(letters[-1].upper()) - ord("A") + 1 if letters else 0


def names_digest(given: GivenNames) -> str | None:
    return hashlib.sha256(repr(sorted(given.items())).encode()).hexdigest()[:16] if given else None
