from typing import Any

import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.runtime.messages import counted, log
from timeclust.trajectories.options import MetaclusterOptions


@click.command()
@click.argument("clusters", type=shared.FILE, default="-")
@shared.output_option
@declared.config_option
@declared.flags(MetaclusterOptions)
@shared.previous_option
@declared.jobs_option
@shared.message_options
def metacluster(clusters: str, output: str, config: str | None, **options: Any) -> None:
    """Group users by their paths between states.

    \b
    Example:
      timeclust metacluster clusters.npz -o metaclusters.npz
    """
    settings = declared.from_files([config])
    options = declared.chosen(options, settings | {"k": settings.get("meta_k", MetaclusterOptions.k)})
    shared.output_format(output, [config])
    result = timeclust.metacluster(clusters, **options)
    shared.write_record(result, output)
    log.info(
        "%s in %s%s, silhouette %.2f",
        counted(int((result.labels > 0).sum()), "user"),
        counted(len(result.representatives), "metacluster"),
        f" by {result.landmarks} landmarks" if result.landmarks else "",
        result.silhouette,
    )
