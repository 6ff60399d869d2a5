"""What the commands have in common: their flags, their settings files, and where their output goes."""

from __future__ import annotations

import logging
import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import click

from timeclust.errors import DataError, OptionError, flag
from timeclust.logs.overwrite_check import refuse_to_replace_a_log, refuse_to_replace_history
from timeclust.reporting.options import kept_titles
from timeclust.runtime.files import BINARY_FORMATS, RECORD_FORMATS, PathLike, format_for, written
from timeclust.runtime.messages import log
from timeclust.runtime.options import SETTINGS_FILE, Option, Options, WorkOptions
from timeclust.unattended.options import SETTINGS
from timeclust.unattended.settings import read_settings

if TYPE_CHECKING:
    from timeclust.store.npz import Stored

S = TypeVar("S", bound="Stored")
Decorator = Callable[[Any], Any]
# Whether a file exists is the stage's to say, since a missing one is bad data and not bad usage.
FILE = click.Path(readable=False, allow_dash=True)
# The start of the name of a hidden flag, such as --no-since, that turns a setting off.
_NO = "no_"


def run_stage(
    stage: Callable[..., S],
    options: Mapping[str, Any],
    output: str,
    config: str | None,
    inputs: Iterable[PathLike] = (),
    settings: Mapping[str, Any] | None = None,
) -> S:
    """Join a command's options with its settings, check the output, call the stage with them, and write its result.

    The output may not replace the `inputs`, or a file that an option names. `settings` default to those in `config`.
    """
    options = chosen(options, from_files([config]) if settings is None else settings)
    output_format(output, [*inputs, config, *files_in(options)])
    result = stage(**options)
    write_record(result, output)
    return result


class AutoOr(click.ParamType):
    """A number, or the word auto."""

    def __init__(self, number: type) -> None:
        self.number = number
        self.name = "N|auto" if number is int else "X|auto"

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if value == "auto" else self.number(value)
        except ValueError:
            wanted = "a whole number" if self.number is int else "a number"
            self.fail(f"{value!r} is neither {wanted} nor auto", param, ctx)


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
        from timeclust.export.writers import pandas_module
        from timeclust.runtime.table_reader import connection

        connection().close()
        pandas_module()
    return chosen


def format_option(name: str, formats: Sequence[str]) -> Decorator:
    """--format, as the parameter `name`."""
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
    """Write a stage's result."""
    from timeclust.store.npz import write

    with writing(output, private=True) as file:
        write(record, file)


def write_bytes(content: bytes, output: str, *, private: bool) -> None:
    """Write a report, a picture or the like."""
    with writing(output, private=private) as file:
        file.write(content)


def flag_for(option: Option, **changes: Any) -> Decorator:
    """The click flag for a declared option. `changes` override its keywords."""
    form: dict[str, Any] = {"help": option.help, "metavar": option.metavar}
    if option.kind is bool:
        form["is_flag"] = True
    elif option.repeatable:
        form |= {"multiple": True, "help": f"{option.help} Repeatable."}
    else:
        form |= {"type": _type_of(option), "default": option.default, "show_default": option.shown_default}
    names = [option.short, flag(option.name)] if option.short else [flag(option.name)]
    return click.option(*names, **form | changes)


def _type_of(option: Option) -> Any:
    if option.choices:
        return click.Choice(option.choices)
    if option.takes_auto:
        return AutoOr(option.kind)
    return FILE if option.is_path else option.kind


def flags(kind: type[Options], *only: str, without: Collection[str] = ()) -> Decorator:
    """A flag for each of a class's options, or for `only` those."""
    declared = kind.declared()
    return together(*(flag_for(declared[name]) for name in only or declared if name not in without))


jobs_option = flag_for(WorkOptions.declared()["jobs"], type=click.IntRange(min=1))
scheduler_option = flags(WorkOptions, "scheduler")


def config_option(command: Any) -> Any:
    """Add --config, and a hidden --no-NAME for each flag below it that is off by default.

    Without that, the command line could not turn off what a settings file turns on.
    """
    for name in [param.name for param in command.__click_params__ if param.expose_value and param.name in SETTINGS]:
        if SETTINGS[name].default is False or SETTINGS[name].default in (None, ()):
            command = click.option(flag(_NO + name), is_flag=True, hidden=True)(command)
    about = "Read options from this TOML file. Flags win, and --no-NAME turns one off."
    return click.option("--config", type=click.Path(readable=False), metavar="FILE", help=about)(command)


def own_file(folder: PathLike) -> Path | None:
    """A `run` folder's settings file, if it has one."""
    return own if os.path.lexists(own := Path(folder, SETTINGS_FILE)) else None


def of_results(sources: Sequence[str], config: str | None = None) -> dict[str, Any]:
    """The settings of a command that shows results: those of any `run` folders among the sources, and of `config`."""
    return kept_titles(sources) | from_files([*map(own_file, sources), config])


def from_files(paths: Iterable[PathLike | None]) -> dict[str, Any]:
    """The options in these settings files. A later file wins."""
    values: dict[str, Any] = {}
    for path in paths:
        if path is not None:
            values |= read_settings(path, _flags_beside_config())
    return values


def _flags_beside_config() -> set[str]:
    """The long flags of the commands that take --config, without their dashes. A file may hold one by mistake."""
    root: Any = click.get_current_context().find_root().command
    names = set[str]()
    for command in root.commands.values():
        own = [name for param in command.params for name in param.opts]
        if "--config" in own:
            names.update(name[2:] for name in own if name.startswith("--") and not name.startswith("--no-"))
    return names


def files_in(options: Mapping[str, Any]) -> list[PathLike | None]:
    """The files that these options name."""
    return [value for name, value in options.items() if name in SETTINGS and SETTINGS[name].is_path]


def chosen(options: Mapping[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's `options` that the command line or the `settings` give. The others keep their defaults."""
    source = click.get_current_context().get_parameter_source
    values = {name: settings[name] for name in options if name in settings}
    for name in (name for name in options if source(name) is click.core.ParameterSource.COMMANDLINE):
        if not name.startswith(_NO):
            values[name] = options[name]
        elif source(other := name.removeprefix(_NO)) is source(name):
            raise OptionError(f"give {flag(other)} or {flag(name)}, not both")
        else:
            values[other] = SETTINGS[other].default
    return values
