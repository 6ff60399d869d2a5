"""The commands that show results: `report`, `digest`, `export`, `query` and `plot`."""

import logging
from typing import Any

import click

import timeclust
from timeclust.changes.options import DIGEST_FORMATS, DigestOptions
from timeclust.cli import common
from timeclust.experiments.options import image_format
from timeclust.reporting.options import FORMATS, TABLE_FORMATS, TABLE_NAMES, ReportOptions, TableOptions
from timeclust.runtime.messages import log

FIGURES = (
    *("clusters", "pages", "times", "sources", "goals", "over-time", "states", "flows", "movement", "paths", "user"),
    *("funnel", "k", "andrews", "andrews-time", "move", "sweep", "table"),
)


@click.command()
@click.argument("files", nargs=-1, type=common.FILE, metavar="[FILE]...")
@common.output_option
@common.config_option
@common.format_option("report_format", FORMATS)
@common.flags(ReportOptions)
@common.idle_jobs_option
@common.message_options
def report(files: tuple[str, ...], output: str, report_format: str | None, config: str | None, **options: Any) -> None:
    """Say what was found, as text, JSON or HTML.

    Give any stage's FILE and, if you have it, the advice; or a folder that `run` wrote.

    \b
    Example:
      timeclust report metaclusters.npz advice.npz -o report.html
    """
    from timeclust.store.npz import files_to_report

    options = common.chosen(options, common.of_results(files, config))
    files = tuple(file for path in files for file in files_to_report(path))
    report_format = common.output_format(output, [*files, config, *common.files_in(options)], FORMATS, report_format)
    found = timeclust.report(files or "-", **options)
    common.write_bytes(found.render(report_format), output, private=found.names_users)
    _say_written(output)


@click.command()
@click.argument("folder", type=common.FILE, metavar="DIR")
@common.output_option
@common.config_option
@common.format_option("digest_format", DIGEST_FORMATS)
@common.flags(DigestOptions)
@common.idle_jobs_option
@common.message_options
def digest(folder: str, output: str, digest_format: str | None, config: str | None, **options: Any) -> None:
    """Say what changed in the last whole period, or between two spans of days.

    Give a folder that `run` wrote, or a summary or later stage's file. With nothing to tell, -q prints no text.

    \b
    Examples:
      timeclust digest metaclusters.npz --period 1w
      timeclust digest metaclusters.npz --period 2025-03-17..2025-03-30 \\
        --baseline 2025-03-03..2025-03-16
    """
    options = common.chosen(options, common.of_results([folder], config))
    digest_format = common.output_format(
        output, [folder, config, *common.files_in(options)], DIGEST_FORMATS, digest_format
    )
    found = timeclust.digest(folder, **options)
    content = found.render(digest_format, quiet=output == "-" and not log.isEnabledFor(logging.INFO))
    common.write_bytes(content, output, private=False)
    _say_written(output)


@click.command(epilog=f"TABLE is one of {', '.join(TABLE_NAMES)}.")
@click.argument("table", type=click.Choice(TABLE_NAMES), metavar="TABLE")
@click.argument("file", type=common.FILE, default="-")
@common.output_option
@common.format_option("table_format", TABLE_FORMATS)
@common.flags(TableOptions)
@common.idle_jobs_option
@common.message_options
def export(table: str, file: str, output: str, table_format: str | None, **options: Any) -> None:
    """Write one table from any file that holds it, or from a folder that `run` wrote.

    End the name in .gz, .bz2, .xz or .zst to compress it. Parquet needs the extra `tables`.

    \b
    Example:
      timeclust export users metaclusters.npz -o users.csv
    """
    from timeclust.export.results import Results
    from timeclust.export.tables import WITHOUT_USERS
    from timeclust.export.writers import write_table

    titles = common.chosen(options, common.of_results([file])).get("titles")
    table_format = common.output_format(output, [file, titles], TABLE_FORMATS, table_format)
    rows = Results(file, titles).table(table)
    with common.writing(output, private=table not in WITHOUT_USERS) as out:
        write_table(rows, table_format, out)
    _say_written(output)


@click.command(epilog=f"The tables are {', '.join(TABLE_NAMES)}.")
@click.argument("results", type=common.FILE)
@click.argument("sql")
@common.output_option
@common.format_option("table_format", TABLE_FORMATS)
@common.flags(TableOptions)
@common.idle_jobs_option
@common.message_options
def query(results: str, sql: str, output: str, table_format: str | None, **options: Any) -> None:
    """Run one SQL query on the tables of `export`, and write its result as `export` does.

    RESULTS is a folder that `run` wrote, or any stage's file. The SQL is DuckDB's, and can join your own files, as in
    `join 'crm.csv' using (user)`. It needs the extra `tables`.

    \b
    Example:
      timeclust query clusters.npz 'select cluster, count(*) from visits group by all'
    """
    from timeclust.export.query import answer_to, files_named
    from timeclust.export.results import Results

    titles = common.chosen(options, common.of_results([results])).get("titles")
    table_format = common.output_format(output, [results, titles, *files_named(sql)], TABLE_FORMATS, table_format)
    with answer_to(sql, Results(results, titles)) as answer, common.writing(output, private=answer.names_users) as out:
        answer.write(table_format, out)
    _say_written(output)


@click.command()
@click.argument("figure", type=click.Choice(FIGURES), metavar="FIGURE")
@click.argument("file", type=common.FILE, default="-")
@common.output_option
@click.option("--cluster", "cluster_id", default=1, metavar="ID", help="The cluster for andrews-time.")
@click.option("--user", metavar="ID", show_default="one who moved much, unnamed", help="The user for user and move.")
@common.flags(ReportOptions, "names", "titles")
@common.message_options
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
    from timeclust.charts.plot import draw
    from timeclust.store.npz import files_to_report

    as_format = image_format(output)
    settings = ReportOptions(**common.chosen(options, common.of_results([file])))
    common.check_output(output, [file, settings.names, settings.titles], binary=True)
    picture = draw(figure, files_to_report(file)[0], as_format, settings, cluster_id)
    common.write_bytes(picture, output, private=settings.names_users)
    log.info("drew %s", figure)


def _say_written(output: str) -> None:
    if output != "-":
        log.info("wrote %s", output)
