"""Finding results in a folder that `run` keeps."""

import os
from pathlib import Path

from timeclust.errors import DataError
from timeclust.store.advice import Advice
from timeclust.store.clusters import Clusters, Metaclusters
from timeclust.store.events import Events
from timeclust.store.npz import Stored
from timeclust.store.summary import Summary

# Each of these carries those after it.
_CARRYING: tuple[type[Stored], ...] = (Metaclusters, Clusters, Summary)


def file_with(kinds: tuple[type[Stored], ...], path: str) -> str:
    """The file of the latest stage that holds one of these kinds, or `path` itself if it is no folder."""
    if not os.path.isdir(path):
        return path
    holders = _CARRYING[: _CARRYING.index(kinds[-1]) + 1] if kinds[-1] in _CARRYING else kinds
    if not (files := _present(holders, path)):
        raise DataError(f"{path} is a folder with no {kinds[-1].kind}.npz; give one that `timeclust run` has written")
    return files[0]


def files_to_report(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [*(_present(_CARRYING, path)[:1] or [file_with((Events,), path)]), *_present((Advice,), path)]


def _present(kinds: tuple[type[Stored], ...], folder: str) -> list[str]:
    return [str(file) for kind in kinds if (file := Path(folder, f"{kind.kind}.npz")).exists()]
