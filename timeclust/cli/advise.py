from typing import Any

import click

import timeclust
from timeclust.advice.options import AdviceOptions
from timeclust.cli import shared
from timeclust.runtime.messages import log

advice_options = shared.together(
    click.option(
        "--top",
        default=AdviceOptions.top,
        metavar="N",
        help="Pages to recommend to each user, and to prefetch after each page.",
    ),
    click.option("--cache-pages", default=AdviceOptions.cache_pages, metavar="N", help="The cache's budget, in pages."),
)


@click.command()
@click.argument("events", type=shared.FILE)
@click.argument("clusters", type=shared.FILE, default="-")
@shared.output_option
@advice_options
@shared.jobs_option
@shared.message_options
def advise(events: str, clusters: str, output: str, **options: Any) -> None:
    """Say what to recommend, prefetch, cache and restructure.

    Each method is first tested on the log itself. CLUSTERS may also be metaclusters.

    \b
    Example:
      timeclust advise events.npz metaclusters.npz -o advice.npz
    """
    shared.check_output(output, [events, clusters], binary=True)
    advice = timeclust.advise(events, clusters, **options)
    shared.write_record(advice, output)
    if test := advice.backtest:
        log.info("chose %s, with a hit rate at 5 of %.1f%%", test.chosen, 100 * test.hit_rate["chosen"])
    else:
        log.info("the log is too small to tell which method works; chose next_page")
