"""Prints reference.md from the commands' own help. Run it with `make docs`."""

import click

from timeclust.cli.main import cli


def sections(command, name, parent=None):
    context = click.Context(command, parent, info_name=name, terminal_width=100, **command.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for child_name, child in getattr(command, "commands", {}).items():
        yield from sections(child, child_name, context)


print("# Command reference\n\nGenerated from `--help` by `make docs`.\n", *sections(cli, "timeclust"), sep="\n", end="")
