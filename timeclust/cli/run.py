from pathlib import Path
from typing import Any

import click

from timeclust.cli import shared
from timeclust.cli.advise import advice_options
from timeclust.cli.cluster import cluster_options
from timeclust.cli.metacluster import metacluster_options
from timeclust.cli.parse import parse_options
from timeclust.cli.report import report_options
from timeclust.cli.summarize import frame_option, goal_option, summary_options
from timeclust.errors import OptionError
from timeclust.runtime.files import locked
from timeclust.runtime.messages import log
from timeclust.runtime.settings import seconds
from timeclust.runtime.workers import worker_count
from timeclust.unattended.options import RunOptions


@click.command()
@click.argument("logs", nargs=-1, type=shared.FILE, metavar="LOG...")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, readable=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder of results.",
)
@click.option("--fresh", is_flag=True, help="Start over. Views that the logs no longer hold are set aside.")
@click.option("--follow", is_flag=True, help="Keep running, and refresh the folder until SIGTERM.")
@click.option("--every", metavar="TIME", show_default="10m", help="How often --follow refreshes.")
@parse_options
@frame_option
@summary_options
@goal_option
@cluster_options
@click.option("--meta-k", type=shared.AutoOr(int), default="auto", help="The number of metaclusters.")
@metacluster_options
@advice_options
@report_options
@shared.scheduler_option
@shared.jobs_option
@shared.message_options
def run(
    logs: tuple[str, ...],
    output: Path,
    fresh: bool,
    follow: bool,
    every: str | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Run every stage, and keep a folder of results up to date.

    Run it again to add only the lines that are new. Groups keep their ids.

    \b
    Example:
      timeclust run sample_logs/access.log* -o results
    """
    from timeclust.unattended import service
    from timeclust.unattended.folder import Folder

    if every and not follow:
        raise OptionError("--every needs --follow")
    interval, logs = seconds("every", every or "10m"), logs or ("-",)
    if "-" in logs and (follow or not fresh):
        raise OptionError(
            "run adds to its folder, which takes logs that can be read again; stdin works only with --fresh, once"
        )
    folder = Folder(output, RunOptions.of(**options), fresh=fresh, jobs=worker_count(jobs), scheduler=scheduler)
    output.mkdir(parents=True, exist_ok=True)
    with locked(output / "events.npz"):
        if follow:
            service.follow(folder, logs, interval)
        else:
            log.info("%s", folder.refresh(logs))
