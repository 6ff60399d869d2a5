import click

from timeclust.cli import shared
from timeclust.report.options import TABLE_FORMATS, TABLE_NAMES
from timeclust.runtime.messages import log


@click.command(epilog=f"TABLE is one of {', '.join(TABLE_NAMES)}.")
@click.argument("table", type=click.Choice(TABLE_NAMES), metavar="TABLE")
@click.argument("file", type=shared.FILE, default="-")
@shared.output_option
@shared.format_option("table_format", TABLE_FORMATS)
@shared.idle_jobs_option
@shared.message_options
def export(table: str, file: str, output: str, table_format: str | None) -> None:
    """Write one table from any file that holds it, or from a folder that `run` wrote.

    End the name in .gz, .bz2, .xz or .zst to compress it. Parquet needs the extra `tables`.

    \b
    Example:
      timeclust export users metaclusters.npz -o users.csv
    """
    from timeclust.report.delimited import write_table
    from timeclust.report.tables import TABLES, WITHOUT_USERS
    from timeclust.store.folder import file_with
    from timeclust.store.npz import Stored, load_as

    rows, kinds = TABLES[table]
    file = file_with(kinds, file)
    table_format = shared.output_format(output, [file], TABLE_FORMATS, table_format)
    record: Stored = load_as(kinds, file)
    with shared.writing(output, private=table not in WITHOUT_USERS) as out:
        write_table(rows(record), table_format, out)
    if output != "-":
        log.info("wrote %s", output)
