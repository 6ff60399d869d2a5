"""The flags that follow from declared options, and how they combine with settings files."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from timeclust.cli import shared
from timeclust.errors import OptionError, flag
from timeclust.runtime.declaration import Option, Options
from timeclust.runtime.files import PathLike
from timeclust.runtime.options import WorkOptions
from timeclust.runtime.toml import SETTINGS_FILE
from timeclust.unattended.options import SETTINGS
from timeclust.unattended.settings_file import read_settings

_NO = "no_"


def flag_for(option: Option, *short: str, **changes: Any) -> shared.Decorator:
    """The click flag for a declared option. `changes` override its keywords."""
    form: dict[str, Any] = {"help": option.help + " Repeatable." * option.repeatable, "metavar": option.metavar}
    if option.kind is bool:
        form["is_flag"] = True
    elif option.repeatable:
        form["multiple"] = True
    else:
        form |= {"type": _type_of(option), "default": option.default, "show_default": option.shown_default}
    return click.option(*short, flag(option.name), **form | changes)


def _type_of(option: Option) -> Any:
    if option.choices:
        return click.Choice(option.choices)
    if option.takes_auto:
        return shared.AutoOr(option.kind)
    return shared.FILE if option.is_path else option.kind


def flags(kind: type[Options], *only: str, without: Collection[str] = ()) -> shared.Decorator:
    """A flag for each of a class's options, or for `only` those."""
    declared = kind.declared()
    return shared.together(*(flag_for(declared[name]) for name in only or declared if name not in without))


jobs_option = flag_for(WorkOptions.declared()["jobs"], "-j", type=click.IntRange(min=1))
scheduler_option = flags(WorkOptions, "scheduler")


def config_option(command: Any) -> Any:
    """Add --config, and a hidden --no-NAME for each flag below it that is off by default.

    Without that, the command line could not turn off what a settings file turns on.
    """
    for name in [each.name for each in command.__click_params__ if each.expose_value and each.name in SETTINGS]:
        if SETTINGS[name].default is False or SETTINGS[name].default in (None, ()):
            command = click.option(flag(_NO + name), is_flag=True, hidden=True)(command)
    about = "Read options from this TOML file. Flags win, and --no-NAME turns one off."
    return click.option("--config", type=click.Path(readable=False), metavar="FILE", help=about)(command)


def own_file(folder: PathLike) -> Path | None:
    """A `run` folder's settings file, if it has one."""
    return own if os.path.lexists(own := Path(folder, SETTINGS_FILE)) else None


def from_files(paths: Iterable[PathLike | None]) -> dict[str, Any]:
    """The options in these settings files. A later file wins."""
    root: Any = click.get_current_context().find_root().command
    commands = [each for each in root.commands.values() if any(param.name == "config" for param in each.params)]
    known = {name[2:] for each in commands for param in each.params for name in param.opts if name.startswith("--")}
    known = {name for name in known if not name.startswith("no-")}
    return {name: value for path in paths if path is not None for name, value in read_settings(path, known).items()}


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
