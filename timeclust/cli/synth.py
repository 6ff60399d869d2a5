import os
from typing import Any

import click

from timeclust.cli import declared, shared
from timeclust.experiments.options import PaperOptions, PlantedOptions
from timeclust.model.options import ClusterOptions
from timeclust.report.options import TABLE_FORMATS
from timeclust.runtime.messages import counted, log

seed_option = declared.flags(ClusterOptions, "seed")
synth_options = shared.together(
    shared.output_option,
    click.option(
        "--labels",
        type=shared.FILE,
        metavar="FILE",
        show_default="beside -o, as NAME.labels.tsv",
        help="Where to write the true labels.",
    ),
    click.option("-n", "--users", default=PaperOptions.users, metavar="N", help="The number of users."),
    click.option("-p", "--pages", default=PaperOptions.pages, metavar="N", help="The number of pages."),
    click.option("-k", default=PaperOptions.k, metavar="N", help="The number of groups to plant."),
)


@click.group()
def synth() -> None:
    """Make data with known groups.

    \b
    Example:
      timeclust synth log --users 300 -o planted.log
    """


@synth.command("paper")
@synth_options
@click.option("-t", "--frames", default=PaperOptions.frames, metavar="N", help="The number of frames.")
@click.option("--sigma", default=PaperOptions.sigma, metavar="X", help="The standard deviation of a count.")
@seed_option
@shared.message_options
def paper(output: str, labels: str | None, **options: Any) -> None:
    """Write a summary from the first paper's model.

    It has k/2 page profiles, each split in two by time.

    \b
    Example:
      timeclust synth paper -k 6 --sigma 1.5 -o model.npz --labels truth.tsv
    """
    from timeclust.experiments.paper_model import paper_model

    _check_outputs(output, labels, "npz")
    summary, truth = paper_model(PaperOptions(**options))
    shared.write_record(summary, output)
    _write_labels(truth, labels, output)


@synth.command("log")
@synth_options
@click.option("--days", default=PlantedOptions.days, metavar="N", help="The length of the log.")
@click.option("--visits", default=PlantedOptions.visits, metavar="X", help="A user's mean number of visits.")
@click.option(
    "--drift",
    type=float,
    metavar="X",
    show_default="0.2, or 0 with --sparse and no --attendance",
    help="The share of users who change audience halfway.",
)
@click.option("--robots", default=PlantedOptions.robots, metavar="X", help="The number of robots for each user.")
@click.option("--random-times", is_flag=True, help="Audiences differ only in their pages.")
@click.option("--largest", type=float, metavar="X", show_default="equal", help="The largest audience's share of users.")
@click.option("--sparse", is_flag=True, help="Make users as sparse as real ones, as the next options say.")
@click.option(
    "--views", default=PlantedOptions.views, metavar="X", help="Mean views a user, or a day with --attendance."
)
@click.option("--once", default=PlantedOptions.once, metavar="X", help="The share of users who would never come back.")
@click.option(
    "--stray", default=PlantedOptions.stray, metavar="X", help="The share of views on shared or random pages."
)
@click.option(
    "--habits", default=PlantedOptions.habits, metavar="N", help="Split each audience by this many times of day."
)
@click.option(
    "--punctual", default=PlantedOptions.punctual, metavar="X", help="The share of visits that follow a habit."
)
@click.option("--attendance", default=PlantedOptions.attendance, metavar="X", help="Users come on this share of days.")
@seed_option
@shared.message_options
def planted(output: str, labels: str | None, **options: Any) -> None:
    """Write a Combined log with planted audiences and robots.

    \b
    Example:
      timeclust synth log --users 300 --days 14 -o planted.log
    """
    from timeclust.experiments.planted_log import is_planted, planted_log

    _check_outputs(output, labels, "log", over_log=is_planted(output))
    chunks, truth = planted_log(PlantedOptions(**options))
    with shared.writing(output, private=False) as file:
        file.writelines(chunks)
    _write_labels(truth, labels, output)


def _check_outputs(output: str, labels: str | None, output_format: str, *, over_log: bool = False) -> None:
    shared.output_format(output, (), (output_format,), over_log=over_log)
    if labels:
        shared.output_format(labels, (), TABLE_FORMATS)


def _write_labels(truth: dict[str, list[Any]], labels: str | None, output: str) -> None:
    from timeclust.report.delimited import write_table

    if labels is None and os.path.isfile(output):
        labels = os.path.splitext(output)[0] + ".labels.tsv"
    if labels:
        with shared.writing(labels, private=False) as file:
            write_table(
                iter([tuple(truth), *zip(*truth.values(), strict=True)]), shared.format_for(labels, TABLE_FORMATS), file
            )
    log.info("%s%s", counted(len(truth["user"]), "user"), f"; true labels in {labels}" if labels else "")
