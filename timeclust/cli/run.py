"""The `run` command, which keeps a whole folder of results up to date."""

from pathlib import Path
from typing import Any

import click

from timeclust.advice.options import AdviceOptions
from timeclust.cli import common
from timeclust.clustering.options import ClusterOptions
from timeclust.errors import OptionError, flag
from timeclust.logs.options import ParseOptions
from timeclust.reporting.options import ReportOptions
from timeclust.runtime.files import locked
from timeclust.runtime.messages import log
from timeclust.runtime.option_values import seconds
from timeclust.runtime.options import SETTINGS_FILE, setting
from timeclust.runtime.workers import worker_count
from timeclust.summary.options import SummaryOptions
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.unattended.options import META_K, FollowOptions, RunOptions


@click.command()
@click.argument("logs", nargs=-1, type=common.FILE, metavar="LOG...")
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, readable=False, path_type=Path),
    required=True,
    metavar="DIR",
    help="The folder of results.",
)
@common.config_option
@click.option("--fresh", is_flag=True, help="Start over. Views that the logs no longer hold are set aside.")
@click.option("--follow", is_flag=True, help="Keep running, and refresh the folder until SIGTERM.")
@common.flags(FollowOptions)
@common.flags(ParseOptions)
@common.flags(SummaryOptions)
@common.flags(ClusterOptions)
@common.flag_for(META_K)
@common.flags(MetaclusterOptions, without=["k", "seed"])
@common.flags(AdviceOptions)
@common.flags(ReportOptions, without=["user"])
@common.scheduler_option
@common.jobs_option
@common.message_options
def run(logs: tuple[str, ...], output: Path, config: str | None, fresh: bool, follow: bool, **options: Any) -> None:
    """Run every stage, and keep a folder of results up to date.

    Run it again to add only the lines that are new. Groups keep their ids. Options are also read from
    timeclust.toml in the folder.

    \b
    Example:
      timeclust run sample_logs/access.log* -o results
    """
    from timeclust.unattended import follow as service
    from timeclust.unattended.lost_settings import lost_settings
    from timeclust.unattended.run import Folder
    from timeclust.unattended.warm_up import warming_up

    if options["every"] and not follow:
        raise OptionError("--every needs --follow")
    files = [common.own_file(output), config]
    options = common.chosen(options, common.from_files(files))
    interval = seconds("every", options.get("every") or "10m")
    logs = logs or ("-",)
    if "-" in logs and (follow or not fresh):
        raise OptionError(
            "run adds to its folder, which takes logs that can be read again; stdin works only with --fresh, once"
        )
    jobs = worker_count(options.get("jobs"))
    scheduler = options.get("scheduler")
    folder = Folder(output, RunOptions.of(**options), fresh=fresh, follow=follow, jobs=jobs, scheduler=scheduler)
    output.mkdir(parents=True, exist_ok=True)
    with locked(output / "events.npz"), warming_up(jobs):
        if not any(files) and (lost := lost_settings(output, options)):
            _say_how_to_keep(lost, output / SETTINGS_FILE)
        if follow:
            service.follow(folder, logs, interval)
        else:
            log.info("%s", folder.refresh(logs))


def _say_how_to_keep(lost: dict[str, Any], path: Path) -> None:
    """Also under -q, since this run overwrites the only record of them. The lines have no prefix, to be pasted."""
    log.error("the last run had %s, and this one does not. To keep that, put in %s:", ", ".join(map(flag, lost)), path)
    click.echo("\n".join(setting(name, value) for name, value in lost.items()), err=True)
