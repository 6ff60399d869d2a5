from pathlib import Path

import click

from timeclust.cli import shared
from timeclust.errors import OptionError
from timeclust.runtime.messages import log

IMAGE_FORMATS = ("png", "svg", "pdf")


def image_format(output: str) -> str:
    if output != "-" and Path(output).suffix.lower()[1:] not in IMAGE_FORMATS:
        raise OptionError(f"a picture's name must end in .png, .svg or .pdf; got {output}")
    shared.check_output(output, binary=True)
    return shared.format_for(output, IMAGE_FORMATS)


@click.command()
@click.argument("figure", type=click.Choice(["andrews", "andrews-time", "move"]), metavar="FIGURE")
@click.argument("clusters", type=shared.FILE, default="-")
@shared.output_option
@click.option("--cluster", "cluster_id", default=1, metavar="ID", help="The cluster for andrews-time.")
@click.option("--user", metavar="ID", show_default="the busiest who moved, unnamed", help="The user for move.")
@shared.message_options
def plot(figure: str, clusters: str, output: str, cluster_id: int, user: str | None) -> None:
    """Draw what reassignment did, as PNG, SVG or PDF.

    \b
    FIGURE is one of:
      andrews       each cluster in page space, before and after
      andrews-time  one cluster, page by page over time, before and after
      move          one user, between their old and new cluster

    \b
    Example:
      timeclust plot andrews clusters.npz -o andrews.png
    """
    from timeclust.experiments import figures
    from timeclust.store.clusters import Clusters
    from timeclust.store.npz import load_as

    as_format, record = image_format(output), load_as(Clusters, clusters)
    if figure == "andrews":
        picture = figures.draw_andrews(record, as_format)
    elif figure == "andrews-time":
        picture = figures.draw_andrews_over_time(record, cluster_id, as_format)
    else:
        picture = figures.draw_move(record, user, as_format)
    with shared.writing(output, private=user is not None) as file:
        file.write(picture)
    log.info("drew %s", figure)
