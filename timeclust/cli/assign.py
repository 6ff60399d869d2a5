import click

import timeclust
from timeclust.cli import declared, shared
from timeclust.runtime.tables import is_table
from timeclust.runtime.workers import worker_count


@click.command()
@click.argument("model", type=shared.FILE)
@click.argument("events", nargs=-1, type=shared.FILE)
@shared.output_option
@declared.jobs_option
@shared.message_options
def assign(model: str, events: tuple[str, ...], output: str, jobs: int | None) -> None:
    """Place new users in groups that were found before.

    MODEL is a clusters or metaclusters file. The result is of the same kind, with the same ids and names. Nothing is
    fitted again. Metaclusters of sequences take one table of new sequences in place of EVENTS.

    \b
    Example:
      timeclust parse sample_logs/access.log | timeclust assign metaclusters.npz |
        timeclust export users
    """
    shared.output_format(output, [model, *events])
    if len(events) == 1 and is_table(events[0]):
        from timeclust.store.clusters import Metaclusters
        from timeclust.store.npz import load_as
        from timeclust.trajectories.assign import assign_sequences

        shared.write_record(assign_sequences(load_as(Metaclusters, model), events[0], worker_count(jobs)), output)
    else:
        shared.write_record(timeclust.assign(model, events or "-", jobs=jobs), output)
