from typing import Any

import click

from timeclust.cli import shared
from timeclust.report.options import FORMATS, ReportOptions
from timeclust.runtime.messages import log

report_options = shared.together(
    click.option("--show-users", is_flag=True, help="Name users. Without it, the report holds no address or login."),
    click.option(
        "--names", type=shared.FILE, metavar="FILE", help="Your own names for groups: an id and a name on each line."
    ),
)


@click.command()
@click.argument("files", nargs=-1, type=shared.FILE, metavar="[FILE]...")
@shared.output_option
@click.option(
    "--format",
    "report_format",
    type=click.Choice(FORMATS),
    show_default="by the suffix of -o, else text",
    help="What to write.",
)
@report_options
@click.option("--user", metavar="ID", help="Show this user's pages, times and path.")
@shared.idle_jobs_option
@shared.message_options
def report(files: tuple[str, ...], output: str, report_format: str | None, **options: Any) -> None:
    """Say what was found, as text, JSON or HTML.

    Give any stage's FILE and, if you have it, the advice; or a folder that `run` wrote.

    \b
    Example:
      timeclust report metaclusters.npz advice.npz -o report.html
    """
    from timeclust.report.gather import Records, gather
    from timeclust.report.render import render
    from timeclust.store.folder import files_to_report
    from timeclust.store.lineage import require_one_run
    from timeclust.store.npz import load, name_of

    settings = ReportOptions(**options)
    files = tuple(file for path in files for file in files_to_report(path))
    shared.check_output(output, [*files, options["names"]], binary=False)
    records = list(map(load, files or "-"))
    require_one_run(records, list(map(name_of, files or "-")))
    findings = gather(Records.of(records), settings)
    content = render(findings, report_format or shared.format_for(output, FORMATS))
    with shared.writing(output, private=settings.names_users) as file:
        file.write(content)
    if output != "-":
        log.info("wrote %s", output)
