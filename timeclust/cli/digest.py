import logging
from typing import Any

import click

import timeclust
from timeclust.changes.options import FORMATS, DigestOptions
from timeclust.cli import declared, shared
from timeclust.runtime.messages import log


@click.command()
@click.argument("folder", type=shared.FILE, metavar="DIR")
@shared.output_option
@declared.config_option
@shared.format_option("digest_format", FORMATS)
@declared.flags(DigestOptions)
@shared.idle_jobs_option
@shared.message_options
def digest(folder: str, output: str, digest_format: str | None, config: str | None, **options: Any) -> None:
    """Say what changed in the last whole period.

    Give a folder that `run` wrote, or a summary or later stage's file. With nothing to tell, -q prints no text.

    \b
    Example:
      timeclust digest metaclusters.npz --period 1w
    """
    options = declared.chosen(options, declared.from_files([declared.own_file(folder), config]))
    digest_format = shared.output_format(output, [folder, config, options.get("names")], FORMATS, digest_format)
    found = timeclust.digest(folder, **options)
    content = found.render(digest_format, quiet=output == "-" and not log.isEnabledFor(logging.INFO))
    with shared.writing(output, private=False) as file:
        file.write(content)
    if output != "-":
        log.info("wrote %s", output)
