"""The names that the operator gives to clusters, states and metaclusters."""

import hashlib
import re

from timeclust.errors import DataError
from timeclust.runtime.files import PathLike, written_lines

_GIVEN = re.compile(
    r'"?(?:(cluster|state|metacluster)["\s,;]*)?(\d{1,8})"?[\s,;:=.]+"?(.*?[^\s,;"])[\s,;"]*', re.IGNORECASE
)

GivenNames = dict[tuple[str, int], str]


def read_names(path: PathLike | None) -> GivenNames:
    names = {}
    for place, line in written_lines(path) if path else []:
        if not (found := _GIVEN.fullmatch(line)):
            raise DataError(
                f"{place}: expected an id and a name, such as `2 Apollo fans` or `state 1 News`; got {line!r}"
            )
        names[(found[1] or "cluster").lower(), int(found[2])] = found[3]
    return names


def names_digest(given: GivenNames) -> str | None:
    return hashlib.sha256(repr(sorted(given.items())).encode()).hexdigest()[:16] if given else None
