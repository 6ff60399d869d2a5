from typing import Any

import click

from timeclust.cli import declared, shared
from timeclust.experiments.options import image_format
from timeclust.report.options import ReportOptions
from timeclust.runtime.messages import log

FIGURES = (
    *("clusters", "pages", "times", "sources", "goals", "over-time", "states", "flows", "movement", "paths", "user"),
    *("funnel", "k", "andrews", "andrews-time", "move", "sweep", "table"),
)


@click.command()
@click.argument("figure", type=click.Choice(FIGURES), metavar="FIGURE")
@click.argument("file", type=shared.FILE, default="-")
@shared.output_option
@click.option("--cluster", "cluster_id", default=1, metavar="ID", help="The cluster for andrews-time.")
@click.option("--user", metavar="ID", show_default="one who moved much, unnamed", help="The user for user and move.")
@declared.flags(ReportOptions, "names")
@shared.message_options
def plot(figure: str, file: str, output: str, cluster_id: int, **options: Any) -> None:
    """Draw a chart or a paper's figure, as PNG, SVG or PDF.

    \b
    The report's charts, from a stage's FILE or a folder that `run` wrote:
      clusters      each cluster's users, views and stability
      pages         the pages that set clusters apart
      times         when each cluster's members come
      sources       visits by source, device, first and last page
      goals         who reaches each goal
      over-time     each cluster's users, window by window
      states        the users in each state, window by window
      flows         the transitions between states
      movement      how many users stay, switch, arrive and leave
      paths         the paths of each metacluster's members
      user          one user's path, pages and times
      funnel        from lines to people
      k             the score of each number of groups tried

    \b
    What reassignment did, from the same:
      andrews       each cluster in page space, before and after
      andrews-time  one cluster, page by page over time, before and after
      move          one user, between their old and new cluster

    \b
    From the scores that `sweep` wrote:
      sweep         improvements or objectives, and their spread over seeds
      table         the first paper's Table IV

    \b
    Example:
      timeclust plot paths metaclusters.npz -o paths.svg
    """
    from timeclust.experiments.pictures import draw
    from timeclust.store.folder import files_to_report

    as_format = image_format(output)
    settings = ReportOptions(**declared.chosen(options, declared.from_files([declared.own_file(file)])))
    shared.check_output(output, [file, settings.names], binary=True)
    picture = draw(figure, files_to_report(file)[0], as_format, settings, cluster_id)
    with shared.writing(output, private=settings.names_users) as out:
        out.write(picture)
    log.info("drew %s", figure)
