"""What the commands have in common: messages, workers and where output goes."""

from __future__ import annotations

import logging
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from timeclust.errors import DataError, OptionError
from timeclust.logs.guard import refuse_to_replace_a_log, refuse_to_replace_history
from timeclust.runtime.files import PathLike
from timeclust.runtime.messages import log
from timeclust.runtime.outputs import BINARY_FORMATS, RECORD_FORMATS, format_for, written

if TYPE_CHECKING:
    from timeclust.store.npz import Stored

Decorator = Callable[[Any], Any]
# Whether a file exists is the stage's to say, since a missing one is bad data and not bad usage.
FILE = click.Path(readable=False, allow_dash=True)


class AutoOr(click.ParamType):
    """A number, or the word auto."""

    def __init__(self, number: type) -> None:
        self.number, self.name = number, "N|auto" if number is int else "X|auto"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if value == "auto" else self.number(value)
        except ValueError:
            self.fail(f"{value!r} is neither a {'whole ' * (self.number is int)}number nor auto", param, ctx)


def together(*decorators: Decorator) -> Decorator:
    """One decorator that applies these, as if they were written one above another."""

    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def _set_quiet(context: click.Context, _: click.Parameter, quiet: bool) -> None:
    if quiet:
        log.setLevel(logging.ERROR)


def _set_debug(context: click.Context, _: click.Parameter, debug: bool) -> None:
    context.meta["debug"] = debug or context.meta.get("debug")


message_options = together(
    click.option("-q", "--quiet", is_flag=True, expose_value=False, callback=_set_quiet, help="Print only errors."),
    click.option("--debug", is_flag=True, expose_value=False, callback=_set_debug, help="Show a traceback on failure."),
)
output_option = click.option(
    "-o", "--output", type=FILE, default="-", show_default="stdout", metavar="FILE", help="Where to write."
)
# For a command that has no use for threads, so that a script can give every stage the same -j.
idle_jobs_option = click.option("-j", "--jobs", type=click.IntRange(min=1), expose_value=False, hidden=True)
previous_option = click.option(
    "--previous", type=FILE, metavar="FILE", help="An earlier result, whose k and ids carry over."
)


def check_output(
    output: str,
    inputs: Iterable[PathLike | None] = (),
    *,
    binary: bool,
    over_log: bool = False,
    appending: bool = False,
) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input, a log or a history."""
    if output == "-":
        if binary and sys.stdout.isatty():
            raise OptionError("the output is binary; pipe it to the next command, or give -o FILE")
        return
    if os.path.isdir(output) or not Path(output).resolve().parent.is_dir():
        raise DataError(f"{output}: {'is a folder' if os.path.isdir(output) else 'its folder does not exist'}")
    for path in inputs:
        with suppress(OSError):
            if path and os.path.isfile(output) and os.path.samefile(path, output):
                raise OptionError(f"-o {output} is also an input, which would be lost")
    if not over_log:
        refuse_to_replace_a_log(output)
    if not appending:
        refuse_to_replace_history(output)


def output_format(
    output: str,
    inputs: Iterable[PathLike | None] = (),
    formats: Sequence[str] = RECORD_FORMATS,
    asked: str | None = None,
    *,
    over_log: bool = False,
    appending: bool = False,
) -> str:
    """Check the output, and return which of `formats` to write: by its suffix, or as --format `asked`."""
    check_output(output, inputs, binary=(asked or formats[0]) in BINARY_FORMATS, over_log=over_log, appending=appending)
    chosen = format_for(output, formats, asked)
    if chosen == "parquet":
        from timeclust.report.frames import pandas_module
        from timeclust.runtime.tables import connection

        connection().close()
        pandas_module()
    return chosen


def format_option(name: str, formats: Sequence[str]) -> Decorator:
    default = f"by the suffix of -o, else {formats[0]}"
    return click.option("--format", name, type=click.Choice(formats), show_default=default, help="What to write.")


@contextmanager
def writing(output: str, *, private: bool) -> Iterator[BinaryIO]:
    """Open the output, or stdout for "-". A `private` file is closed to other users."""
    if output != "-":
        with written(output, private=private) as file:
            yield file
        return
    with suppress(OSError):
        status = os.fstat(sys.stdout.fileno())
        if private and stat.S_ISREG(status.st_mode):
            # The shell made this file, for `>`, and left it open to everyone.
            os.fchmod(sys.stdout.fileno(), status.st_mode & 0o770)
    yield sys.stdout.buffer
    sys.stdout.buffer.flush()


def write_record(record: Stored, output: str) -> None:
    from timeclust.store.npz import write

    with writing(output, private=True) as file:
        write(record, file)
