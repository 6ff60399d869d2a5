import os
from contextlib import nullcontext
from typing import Any

import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.errors import OptionError
from timeclust.logs.options import ParseOptions
from timeclust.runtime.files import locked
from timeclust.runtime.messages import counted, log


@click.command()
@click.argument("logs", nargs=-1, type=shared.FILE, metavar="[LOG]...")
@shared.output_option
@declared.config_option
@click.option("--append", is_flag=True, help="Add only what is new to the file given with -o.")
@declared.flags(ParseOptions)
@declared.scheduler_option
@declared.jobs_option
@shared.message_options
def parse(logs: tuple[str, ...], output: str, append: bool, config: str | None, **options: Any) -> None:
    """Read access logs, or tables of views, into views.

    Each LOG is a file, compressed or not, a folder of them, or - for stdin. A table is CSV, TSV, Parquet or JSON Lines.

    \b
    Example:
      timeclust parse sample_logs/access.log* -o events.npz
    """
    options = declared.chosen(options, declared.from_files([config]))
    shared.output_format(output, [*logs, config, options.get("pseudonymize")], appending=append)
    if append and output == "-":
        raise OptionError("--append needs -o FILE")
    with locked(output) if append else nullcontext():
        stored = _stored_events(output) if append else None
        events = timeclust.parse(logs or "-", append=append, to=stored, **options)
        if events is not stored:
            shared.write_record(events, output)
    new = f" ({events.lines - stored.lines:,} new)" if stored else ""
    log.info(
        "%s%s, %s, %s malformed",
        counted(events.lines, "line"),
        new,
        counted(len(events.views), "view"),
        f"{events.malformed:,}",
    )


def _stored_events(output: str) -> Any:
    from timeclust.store.events import Events
    from timeclust.store.npz import load_as

    return load_as(Events, output) if os.path.exists(output) and os.path.getsize(output) else None
