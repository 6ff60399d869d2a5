from typing import Any

import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.model.options import ClusterOptions
from timeclust.runtime.messages import counted, log


@click.command()
@click.argument("summary", type=shared.FILE, default="-")
@shared.output_option
@declared.config_option
@declared.flags(ClusterOptions)
@shared.previous_option
@declared.jobs_option
@shared.message_options
def cluster(summary: str, output: str, config: str | None, **options: Any) -> None:
    """Group users by what they read and when.

    Also finds each user's state in each window.

    \b
    Example:
      timeclust cluster summary.npz -k 4 -o clusters.npz
    """
    options = declared.chosen(options, declared.from_files([config]))
    shared.output_format(output, [config])
    clusters = timeclust.cluster(summary, **options)
    shared.write_record(clusters, output)
    aspects = {0.0: "time alone", 1.0: "pages alone"}.get(clusters.alpha, "pages and time")
    log.info(
        "%s in %s by %s, R^2 %.2f for pages and %.2f for time, silhouette %.2f",
        counted(len(clusters.labels), "user"),
        counted(len(clusters.trust.stability), "cluster"),
        aspects,
        clusters.explained.pages,
        clusters.explained.time,
        clusters.silhouette,
    )
