from typing import Any

import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.errors import OptionError
from timeclust.logs.options import ParseOptions
from timeclust.people.options import USER_OPTIONS
from timeclust.runtime.messages import counted, log
from timeclust.summary.options import SummaryOptions
from timeclust.unattended.options import hidden_users


@click.command()
@click.argument("events", nargs=-1, type=shared.FILE)
@shared.output_option
@declared.config_option
@declared.flags(SummaryOptions)
@shared.idle_jobs_option
@shared.message_options
def summarize(events: tuple[str, ...], output: str, config: str | None, **options: Any) -> None:
    """Count people's views by user, page, window and frame.

    Several EVENTS files, such as one for each server, are merged.

    \b
    Example:
      timeclust summarize events.npz --window 1w -o summary.npz
    """
    settings = declared.from_files([config])
    options = declared.chosen(options, settings)
    shared.output_format(output, [*events, config, options.get("categories")])
    # The key is read only if it is needed, since it may be kept apart from the results.
    parse = ParseOptions(pseudonymize=settings.get("pseudonymize") if any(map(options.get, USER_OPTIONS)) else None)
    options |= hidden_users(options, parse)
    summary = timeclust.summarize(events or "-", **options)
    if parse.key and summary.origin.options["pseudonymize"] != parse.stored()["pseudonymize"]:
        raise OptionError(f"{config}: these events were not parsed with its pseudonymize key, so no user would match")
    shared.write_record(summary, output)
    sizes = {"user": len(summary.users), "page": len(summary.pages), "window": len(summary.windows)}
    log.info("%s", ", ".join(counted(size, noun) for noun, size in sizes.items()))
