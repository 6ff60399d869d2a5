from typing import Any

import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.report.options import FORMATS, ReportOptions
from timeclust.runtime.messages import log


@click.command()
@click.argument("files", nargs=-1, type=shared.FILE, metavar="[FILE]...")
@shared.output_option
@declared.config_option
@shared.format_option("report_format", FORMATS)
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
    from timeclust.store.folder import files_to_report

    options = declared.chosen(options, declared.from_files([*map(declared.own_file, files), config]))
    files = tuple(file for path in files for file in files_to_report(path))
    report_format = shared.output_format(output, [*files, config, options.get("names")], FORMATS, report_format)
    found = timeclust.report(files or "-", **options)
    content = found.render(report_format)
    with shared.writing(output, private=found.names_users) as file:
        file.write(content)
    if output != "-":
        log.info("wrote %s", output)
