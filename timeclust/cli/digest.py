import logging
from typing import Any

import click

import timeclust
from timeclust.changes.options import FORMATS, DigestOptions
from timeclust.cli import declared, shared
from timeclust.runtime.messages import log


@click.command()
@click.argument("folder", type=shared.FILE, metavar="DIR")
@declared.config_option
@click.option("--format", "digest_format", type=click.Choice(FORMATS), default=FORMATS[0], help="What to write.")
@declared.flags(DigestOptions)
@shared.idle_jobs_option
@shared.message_options
def digest(folder: str, digest_format: str, config: str | None, **options: Any) -> None:
    """Say what changed in the last whole period.

    Give a folder that `run` wrote, or a summary or later stage's file. With nothing to tell, -q prints no text.

    \b
    Example:
      timeclust digest metaclusters.npz --period 1w
    """
    from timeclust.report.digest import render_digest

    settings = declared.from_files([declared.own_file(folder), config])
    found = timeclust.digest(folder, **declared.chosen(options, settings))
    with shared.writing("-", private=False) as file:
        file.write(render_digest(found, digest_format, quiet=not log.isEnabledFor(logging.INFO)))
