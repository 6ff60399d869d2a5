from typing import Any

import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.runtime.messages import counted, log
from timeclust.runtime.tables import is_table
from timeclust.trajectories.options import MetaclusterOptions


@click.command()
@click.argument("clusters", type=shared.FILE, default="-")
@shared.output_option
@declared.config_option
@declared.flags(MetaclusterOptions)
@click.option("--periods", metavar="FIRST..LAST", help="A table's first and last period, if covariates are in doubt.")
@shared.previous_option
@declared.jobs_option
@shared.message_options
def metacluster(clusters: str, output: str, config: str | None, **options: Any) -> None:
    """Group users by their paths between states.

    CLUSTERS may also be a table of your own sequences, in CSV, TSV, Parquet or JSON Lines: an id, and then a column
    for each period, with an empty cell for absent.

    \b
    Example:
      timeclust metacluster clusters.npz -o metaclusters.npz
    """
    settings = declared.from_files([config])
    options = declared.chosen(options, settings | {"k": settings.get("meta_k", MetaclusterOptions.k)})
    shared.output_format(output, [config, options.get("costs"), clusters if is_table(clusters) else None])
    result = timeclust.metacluster(clusters, **options)
    shared.write_record(result, output)
    log.info(
        "%s in %s%s, silhouette %.2f",
        counted(int((result.labels > 0).sum()), "sequence" if result.clusters.kind == "sequences" else "user"),
        counted(len(result.representatives), "metacluster"),
        f" by {result.landmarks} landmarks" if result.landmarks else "",
        result.silhouette,
    )
