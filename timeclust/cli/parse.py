import os
from contextlib import nullcontext
from typing import Any

import click

import timeclust
from timeclust.cli import shared
from timeclust.errors import OptionError
from timeclust.logs.options import ParseOptions
from timeclust.runtime.files import locked
from timeclust.runtime.messages import counted, log

parse_options = shared.together(
    click.option(
        "--log-format",
        default=ParseOptions.log_format,
        metavar="FORMAT",
        help="A format's name, or an Apache LogFormat or nginx log_format string.",
    ),
    click.option(
        "--log-tz", default=ParseOptions.log_tz, metavar="ZONE", help="The zone of times that are logged without one."
    ),
    click.option(
        "--user-by",
        default=ParseOptions.user_by,
        metavar="KEY",
        help="address, address+agent, auth, or a field of the format, such as a cookie.",
    ),
    click.option(
        "--keep-query", multiple=True, metavar="NAME", help="A query parameter that is part of the page. Repeatable."
    ),
    click.option(
        "--trusted-proxy",
        multiple=True,
        metavar="NETWORK",
        help="A proxy whose forwarded list is believed. Repeatable.",
    ),
    click.option("--retain", metavar="AGE", help="Drop views this much older than the newest, such as 90d."),
    click.option(
        "--pseudonymize", type=shared.FILE, metavar="KEYFILE", help="Store a keyed hash in place of each user."
    ),
)


@click.command()
@click.argument("logs", nargs=-1, type=shared.FILE, metavar="[LOG]...")
@shared.output_option
@click.option("--append", is_flag=True, help="Add only what is new to the file given with -o.")
@parse_options
@shared.scheduler_option
@shared.jobs_option
@shared.message_options
def parse(logs: tuple[str, ...], output: str, append: bool, **options: Any) -> None:
    """Read access logs into views.

    Each LOG is a file, compressed or not, a folder of them, or - for stdin.

    \b
    Example:
      timeclust parse sample_logs/access.log* -o events.npz
    """
    shared.check_output(output, [*logs, options["pseudonymize"]], binary=True)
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
