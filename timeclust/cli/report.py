from typing import Any

import click

from timeclust.cli import declared, shared
from timeclust.report.options import FORMATS, ReportOptions
from timeclust.runtime.messages import log


@click.command()
@click.argument("files", nargs=-1, type=shared.FILE, metavar="[FILE]...")
@shared.output_option
@declared.config_option
@click.option(
    "--format",
    "report_format",
    type=click.Choice(FORMATS),
    show_default="by the suffix of -o, else text",
    help="What to write.",
)
@declared.flags(ReportOptions)
@shared.idle_jobs_option
@shared.message_options
def report(files: tuple[str, ...], output: str, report_format: str | None, config: str | None, **options: Any) -> None:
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

    settings = ReportOptions(**declared.chosen(options, declared.from_files([*map(declared.own_file, files), config])))
    files = tuple(file for path in files for file in files_to_report(path))
    shared.check_output(output, [*files, config, settings.names], binary=False)
    records = list(map(load, files or "-"))
    require_one_run(records, list(map(name_of, files or "-")))
    findings = gather(Records.of(records), settings)
    content = render(findings, report_format or shared.format_for(output, FORMATS))
    with shared.writing(output, private=settings.names_users) as file:
        file.write(content)
    if output != "-":
        log.info("wrote %s", output)
