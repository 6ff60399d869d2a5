import os
from typing import Any

import click

from timeclust.cli import declared, shared
from timeclust.errors import OptionError
from timeclust.experiments.options import Grid, image_format, text_format
from timeclust.model.options import ClusterOptions
from timeclust.report.options import TABLE_FORMATS
from timeclust.runtime.messages import counted, log
from timeclust.runtime.settings import listed
from timeclust.runtime.workers import worker_count
from timeclust.summary.options import SummaryOptions


def _list_of(kind: click.ParamType, *names: str, default: str | None, about: str) -> shared.Decorator:
    def split(context: click.Context, parameter: click.Parameter, text: str | None) -> list[Any] | None:
        if text is None:
            return None
        return [kind.convert(each, parameter, context) for each in listed(text) or [text]]

    return click.option(*names, default=default, callback=split, metavar="LIST", help=f"{about}, with commas between.")


@click.command()
@click.argument("files", nargs=-1, type=shared.FILE, metavar="[EVENTS]...")
@shared.output_option
@_list_of(click.STRING, "--algorithm", default=ClusterOptions.algorithm, about="Algorithms")
@_list_of(
    shared.AutoOr(int),
    "-k",
    default=None,
    about="Numbers of clusters (by default auto, or as many as --labels has)",
)
@_list_of(shared.AutoOr(float), "--alpha", default="auto", about="Weights of pages against time")
@_list_of(click.STRING, "--frame", default=SummaryOptions.frame, about="Frames")
@_list_of(click.INT, "--seed", default=str(ClusterOptions.seed), about="Seeds (several also give their agreement)")
@click.option(
    "--labels",
    type=shared.FILE,
    multiple=True,
    metavar="FILE",
    help="True labels to score against, one file for each input.",
)
@click.option("--plot", type=shared.FILE, metavar="FILE", help="Also draw the scores, as PNG, SVG or PDF.")
@click.option(
    "--table", type=shared.FILE, metavar="FILE", help="Also write the first paper's Table IV, as .txt or .md."
)
@declared.flags(ClusterOptions, "scale", "init", "restarts")
@declared.flags(SummaryOptions, without=["frame", "goal"])
@declared.scheduler_option
@declared.jobs_option
@shared.message_options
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
    from timeclust.experiments import sweep as stage
    from timeclust.experiments.ranges import ranges_as_text
    from timeclust.experiments.scores import as_table
    from timeclust.experiments.sweep_figure import draw_sweep
    from timeclust.report.delimited import write_table

    table_format = shared.output_format(output, [*files, *labels], TABLE_FORMATS)
    plot_format = plot and image_format(plot)
    ranges_format = table and text_format(table)
    _check_others(output, plot, table, [*files, *labels])
    scores = stage.sweep(files or ["-"], labels, Grid.of(options), worker_count(jobs), scheduler)
    with shared.writing(output, private=False) as file:
        write_table(as_table(scores), table_format, file)
    if plot and plot_format:
        with shared.writing(plot, private=False) as file:
            file.write(draw_sweep(scores, plot_format))
    if table and ranges_format:
        with shared.writing(table, private=False) as file:
            file.write(ranges_as_text(scores, ranges_format))
    log.info("scored %s", counted(len(scores), "clustering"))


def _check_others(output: str, plot: str | None, table: str | None, inputs: list[str]) -> None:
    outputs = [each for each in (output, plot, table) if each]
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise OptionError("-o, --plot and --table must each have a file of their own")
    for each in outputs[1:]:
        shared.check_output(each, inputs, binary=each == plot)
