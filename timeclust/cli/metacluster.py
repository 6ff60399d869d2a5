from typing import Any

import click

import timeclust
from timeclust.cli import shared
from timeclust.cli.cluster import previous_option, seed_option
from timeclust.runtime.messages import counted, log
from timeclust.trajectories.options import DISTANCES, MetaclusterOptions

metacluster_options = shared.together(
    click.option(
        "--min-windows",
        default=MetaclusterOptions.min_windows,
        metavar="N",
        help="Leave out users active in fewer windows.",
    ),
    click.option(
        "--distance",
        type=click.Choice(DISTANCES),
        default=MetaclusterOptions.distance,
        help="Absences take the nearest state, or the last; count, as in the paper; or count relative to activity.",
    ),
)


@click.command()
@click.argument("clusters", type=shared.FILE, default="-")
@shared.output_option
@click.option("-k", type=shared.AutoOr(int), default=MetaclusterOptions.k, help="The number of metaclusters.")
@metacluster_options
@seed_option
@previous_option
@shared.jobs_option
@shared.message_options
def metacluster(clusters: str, output: str, **options: Any) -> None:
    """Group users by their paths between states.

    \b
    Example:
      timeclust metacluster clusters.npz -o metaclusters.npz
    """
    shared.check_output(output, binary=True)
    result = timeclust.metacluster(clusters, **options)
    shared.write_record(result, output)
    log.info(
        "%s in %s%s, silhouette %.2f",
        counted(int((result.labels > 0).sum()), "user"),
        counted(len(result.representatives), "metacluster"),
        f" by {result.landmarks} landmarks" if result.landmarks else "",
        result.silhouette,
    )
