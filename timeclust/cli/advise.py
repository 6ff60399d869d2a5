from typing import Any

import click

import timeclust
from timeclust.advice.options import AdviceOptions
from timeclust.cli import declared, shared
from timeclust.runtime.messages import log


@click.command()
@click.argument("events", type=shared.FILE)
@click.argument("clusters", type=shared.FILE, default="-")
@shared.output_option
@declared.config_option
@declared.flags(AdviceOptions)
@declared.jobs_option
@shared.message_options
def advise(events: str, clusters: str, output: str, config: str | None, **options: Any) -> None:
    """Say what to recommend, prefetch, cache and restructure.

    Each method is first tested on the log itself. CLUSTERS may also be metaclusters.

    \b
    Example:
      timeclust advise events.npz metaclusters.npz -o advice.npz
    """
    options = declared.chosen(options, declared.from_files([config]))
    shared.output_format(output, [events, clusters, config])
    advice = timeclust.advise(events, clusters, **options)
    shared.write_record(advice, output)
    if test := advice.backtest:
        log.info("chose %s, with a hit rate at 5 of %.1f%%", test.chosen, 100 * test.hit_rate["chosen"])
    else:
        log.info("the log is too small to tell which method works; chose next_page")
