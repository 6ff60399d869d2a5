import logging
from typing import Any

import click

import timeclust
from timeclust.changes.options import FORMATS, DigestOptions
from timeclust.cli import shared
from timeclust.runtime.messages import log


@click.command()
@click.argument("folder", type=shared.FILE, metavar="DIR")
@click.option("--period", default=DigestOptions.period, metavar="LENGTH", help="Such as 1d, 1w, 2w or 1mo.")
@click.option("--format", "digest_format", type=click.Choice(FORMATS), default=FORMATS[0], help="What to write.")
@click.option(
    "--names", type=shared.FILE, metavar="FILE", help="Your own names for groups: an id and a name on each line."
)
@shared.idle_jobs_option
@shared.message_options
def digest(folder: str, digest_format: str, **options: Any) -> None:
    """Say what changed in the last whole period.

    Give a folder that `run` wrote, or a summary or later stage's file. With nothing to tell, -q prints no text.

    \b
    Example:
      timeclust digest metaclusters.npz --period 1w
    """
    from timeclust.report.digest import render_digest

    found = timeclust.digest(folder, **options)
    with shared.writing("-", private=False) as file:
        file.write(render_digest(found, digest_format, quiet=not log.isEnabledFor(logging.INFO)))
