"""The commands for experiments: `sweep` and `synth`."""

import os
from typing import Any

import click

from timeclust.cli import common
from timeclust.clustering.options import ClusterOptions
from timeclust.errors import OptionError
from timeclust.experiments.options import Grid, PaperOptions, PlantedOptions, image_format, text_format
from timeclust.reporting.options import TABLE_FORMATS
from timeclust.runtime.messages import counted, log
from timeclust.runtime.option_values import listed
from timeclust.runtime.workers import worker_count
from timeclust.summary.options import SummaryOptions


def _list_of(kind: click.ParamType, *names: str, default: str | None, about: str) -> common.Decorator:
    """An option that takes several values of one kind, with commas between."""

    def split(context: click.Context, parameter: click.Parameter, text: str | None) -> list[Any] | None:
        if text is None:
            return None
        return [kind.convert(item, parameter, context) for item in listed(text) or [text]]

    return click.option(*names, default=default, callback=split, metavar="LIST", help=f"{about}, with commas between.")


@click.command()
@click.argument("files", nargs=-1, type=common.FILE, metavar="[EVENTS]...")
@common.output_option
@_list_of(click.STRING, "--algorithm", default=ClusterOptions.algorithm, about="Algorithms")
@_list_of(
    common.AutoOr(int),
    "-k",
    default=None,
    about="Numbers of clusters (by default auto, or as many as --labels has)",
)
@_list_of(common.AutoOr(float), "--alpha", default="auto", about="Weights of pages against time")
@_list_of(click.STRING, "--frame", default=SummaryOptions.frame, about="Frames")
@_list_of(click.INT, "--seed", default=str(ClusterOptions.seed), about="Seeds (several also give their agreement)")
@click.option(
    "--labels",
    type=common.FILE,
    multiple=True,
    metavar="FILE",
    help="True labels to score against, one file for each input.",
)
@click.option("--plot", type=common.FILE, metavar="FILE", help="Also draw the scores, as PNG, SVG or PDF.")
@click.option(
    "--table", type=common.FILE, metavar="FILE", help="Also write the first paper's Table IV, as .txt or .md."
)
@common.flags(ClusterOptions, "scale", "init", "restarts")
@common.flags(SummaryOptions, without=["frame", "goal"])
@common.scheduler_option
@common.jobs_option
@common.message_options
def sweep(
    files: tuple[str, ...],
    output: str,
    labels: tuple[str, ...],
    plot: str | None,
    table: str | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Score a grid of algorithms, k, alpha, frames and seeds.

    An input may also be a summary, such as `synth paper` writes. Several inputs are swept one after another.

    \b
    Example:
      timeclust sweep events.npz --algorithm balanced,binding -k 2,4,8 --seed 0,1,2
    """
    from timeclust.charts.sweep_figures import draw_sweep, ranges_as_text
    from timeclust.experiments import sweep as stage
    from timeclust.experiments.scores import as_table
    from timeclust.export.writers import write_table

    table_format = common.output_format(output, [*files, *labels], TABLE_FORMATS)
    plot_format = plot and image_format(plot)
    ranges_format = table and text_format(table)
    _check_others(output, plot, table, [*files, *labels])
    scores = stage.sweep(files or ["-"], labels, Grid.of(options), worker_count(jobs), scheduler)
    with common.writing(output, private=False) as file:
        write_table(as_table(scores), table_format, file)
    if plot and plot_format:
        common.write_bytes(draw_sweep(scores, plot_format), plot, private=False)
    if table and ranges_format:
        common.write_bytes(ranges_as_text(scores, ranges_format), table, private=False)
    log.info("scored %s", counted(len(scores), "clustering"))


def _check_others(output: str, plot: str | None, table: str | None, inputs: list[str]) -> None:
    outputs = [path for path in (output, plot, table) if path]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise OptionError("-o, --plot and --table must each have a file of their own")
    for path in outputs[1:]:
        common.check_output(path, inputs, binary=path == plot)


_synth_outputs = common.together(
    common.output_option,
    click.option(
        "--labels",
        type=common.FILE,
        metavar="FILE",
        show_default="beside -o, as NAME.labels.tsv",
        help="Where to write the true labels.",
    ),
)


@click.group()
def synth() -> None:
    """Make data with known groups.

    \b
    Example:
      timeclust synth log --users 300 -o planted.log
    """


@synth.command("paper")
@_synth_outputs
@common.flags(PaperOptions)
@common.message_options
def paper(output: str, labels: str | None, **options: Any) -> None:
    """Write a summary from the first paper's model.

    It has k/2 page profiles, each split in two by time.

    \b
    Example:
      timeclust synth paper -k 6 --sigma 1.5 -o model.npz --labels truth.tsv
    """
    from timeclust.experiments.synth_paper import paper_model

    _check_outputs(output, labels, "npz")
    summary, truth = paper_model(PaperOptions(**options))
    common.write_record(summary, output)
    _write_labels(truth, labels, output)


@synth.command("log")
@_synth_outputs
@common.flags(PlantedOptions)
@common.message_options
def planted(output: str, labels: str | None, **options: Any) -> None:
    """Write a Combined log with planted audiences and robots.

    \b
    Example:
      timeclust synth log --users 300 --days 14 -o planted.log
    """
    from timeclust.experiments.synth_log import is_planted, planted_log

    _check_outputs(output, labels, "log", over_log=is_planted(output))
    chunks, truth = planted_log(PlantedOptions(**options))
    with common.writing(output, private=False) as file:
        file.writelines(chunks)
    _write_labels(truth, labels, output)


def _check_outputs(output: str, labels: str | None, output_format: str, *, over_log: bool = False) -> None:
    common.output_format(output, (), (output_format,), over_log=over_log)
    if labels:
        common.output_format(labels, (), TABLE_FORMATS)


def _write_labels(truth: dict[str, list[Any]], labels: str | None, output: str) -> None:
    from timeclust.export.writers import write_table

    if labels is None and os.path.isfile(output):
        labels = os.path.splitext(output)[0] + ".labels.tsv"
    if labels:
        with common.writing(labels, private=False) as file:
            write_table(
                iter([tuple(truth), *zip(*truth.values(), strict=True)]), common.format_for(labels, TABLE_FORMATS), file
            )
    log.info("%s%s", counted(len(truth["user"]), "user"), f"; true labels in {labels}" if labels else "")
