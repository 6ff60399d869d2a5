"""`assign` over many inputs: all together, or each file by itself, here or on a Dask cluster."""

import functools
import os
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from timeclust.clustering import cluster as in_clusters
from timeclust.errors import DataError, OptionError, TooLittleData
from timeclust.logs.inputs import Input, find_inputs
from timeclust.logs.options import ParseOptions
from timeclust.logs.parse import parse
from timeclust.logs.stream import is_pipe, is_url
from timeclust.runtime.files import PathLike
from timeclust.runtime.memory import ASSIGN, NoRoom
from timeclust.runtime.messages import log
from timeclust.runtime.option_values import options_from
from timeclust.runtime.table_reader import is_frame
from timeclust.runtime.workers import spread
from timeclust.store.clusters import Clusters, Metaclusters, Sequences
from timeclust.store.events import Events
from timeclust.store.npz import Stored, file_with, load_as, name_of
from timeclust.store.record import Record
from timeclust.summary.combine import combine
from timeclust.trajectories import metacluster as in_metaclusters
from timeclust.trajectories.sequences import are_sequences

Model = Clusters | Metaclusters


@dataclass(frozen=True)
class Assigner:
    model: Any
    key_file: PathLike | None
    jobs: int
    scheduler: str | None

    @classmethod
    def of(cls, model: Stored | PathLike, key_file: PathLike | None, jobs: int, scheduler: str | None) -> "Assigner":
        source = model_file(model) if isinstance(model, str | os.PathLike) else model
        return cls(load_as((Metaclusters, Clusters), source), key_file, jobs, scheduler)

    @property
    def is_of_sequences(self) -> bool:
        return isinstance(self.model, Metaclusters) and isinstance(self.model.clusters, Sequences)

    def together(self, inputs: Sequence[Any]) -> Model:
        """`inputs` are events, logs and tables of views or, for a model of sequences, one table of those."""
        if not inputs:
            raise OptionError("assign needs some events or logs")
        if self.is_of_sequences and len(inputs) == 1 and are_sequences(inputs[0]):
            return in_metaclusters.assign_sequences(self.model, inputs[0], self.jobs)
        logs = [each for each in inputs if _is_log(each)]
        stored = [each for each in inputs if not _is_log(each)]
        parts = [load_as(Events, each) for each in stored]
        names = [
            f"input {place}" if isinstance(each, Record) else name_of(each) for place, each in enumerate(stored, 1)
        ]
        if logs:
            parts.append(parse(logs, self._parse_options(), jobs=self.jobs, scheduler=self.scheduler, cost=ASSIGN))
        [result] = spread(self._place, [combine(parts, [*names, "the logs"][: len(parts)])], 1, self.scheduler)
        return result

    def each(self, inputs: Sequence[PathLike]) -> Iterator[tuple[str, Model]]:
        """For each file that has users, a path for its result, and that result. Memory follows the largest file."""
        files = find_inputs(inputs, with_results=True)
        if not files or any(is_pipe(file.path) for file in files):
            raise OptionError("assign names each result in a folder after its input, so it needs some files")
        # A worker has its own working folder.
        whole = [file if is_url(file.path) else replace(file, path=os.path.abspath(file.path)) for file in files]
        names = [f"{name.removesuffix('.npz')}.{self.model.kind}.npz" for name in _relative_paths(whole)]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise OptionError(f"two inputs would both be written to {twice[0]}; give each once, under its own name")
        has_logs = not self.is_of_sequences and any(_is_log(file.path) for file in files)
        task = functools.partial(replace(self, scheduler=None)._place_file, self._parse_options() if has_logs else None)
        n_skipped = 0
        for file, name, result in zip(files, names, spread(task, whole, 1, self.scheduler), strict=True):
            if isinstance(result, str):
                log.warning("%s %s; skipped", file.path, result)
                n_skipped += 1
            else:
                yield name, result
        if n_skipped == len(files):
            raise TooLittleData("no file has users to place")

    def _place_file(self, options: ParseOptions | None, file: Input) -> Model | str:
        """Or why it is skipped. A file that was found in a folder need not be a log."""
        try:
            if options and _is_log(file.path):
                return self._place(parse([file.path], options, jobs=self.jobs, cost=ASSIGN))
            return self.together([file.path])
        except TooLittleData:
            return "has no users to place"
        except DataError as error:
            if file.named or isinstance(error, NoRoom):
                raise
            return f"cannot be read ({error})"

    def _place(self, events: Events) -> Model:
        clusters = in_clusters.assign(load_as(Clusters, self.model), events, self.jobs)
        is_deeper = isinstance(self.model, Metaclusters)
        return in_metaclusters.assign(self.model, clusters, self.jobs) if is_deeper else clusters

    def _parse_options(self) -> ParseOptions:
        """The model's own, but for everyone."""
        origin = load_as(Clusters, self.model).summary.origin
        own = origin.options
        options = options_from(ParseOptions, own | {"sample": None, "retain": None, "pseudonymize": self.key_file})
        if own.get("pseudonymize") not in (None, options.stored()["pseudonymize"]):
            raise OptionError("the model's users are pseudonyms, so logs need the same key file as --pseudonymize")
        return options.with_content_queries(origin.content_queries)


def model_file(path: PathLike) -> str:
    return file_with((Metaclusters, Clusters), os.fspath(path))


def _relative_paths(files: list[Input]) -> list[str]:
    """Each file's path below the folder that holds them all, so that web1/access.log and web2/access.log stay apart."""
    paths = [
        os.path.normpath("/" + file.path.partition("://")[2].partition("?")[0].lstrip("/"))
        if is_url(file.path)
        else file.path
        for file in files
    ]
    folder = os.path.commonpath([os.path.dirname(path) for path in paths])
    return [os.path.relpath(path, folder) for path in paths]


def _is_log(source: Any) -> bool:
    """Or a table of views. A pipe cannot be looked into, and holds events."""
    if not isinstance(source, str | os.PathLike):
        return is_frame(source)
    return not (is_pipe(os.fspath(source)) or Path(source).suffix == ".npz" or zipfile.is_zipfile(source))
