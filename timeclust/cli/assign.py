import click

import timeclust
from timeclust.cli import declared, shared


@click.command()
@click.argument("model", type=shared.FILE)
@click.argument("events", nargs=-1, type=shared.FILE)
@shared.output_option
@declared.jobs_option
@shared.message_options
def assign(model: str, events: tuple[str, ...], output: str, jobs: int | None) -> None:
    """Place new users in groups that were found before.

    MODEL is a clusters or metaclusters file. The result is of the same kind, with the same ids and names. Nothing is
    fitted again.

    \b
    Example:
      timeclust parse sample_logs/access.log | timeclust assign metaclusters.npz |
        timeclust export users
    """
    shared.output_format(output, [model, *events])
    shared.write_record(timeclust.assign(model, events or "-", jobs=jobs), output)
