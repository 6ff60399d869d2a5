from typing import Any

import click

from timeclust.cli import declared, shared
from timeclust.cli.plot import image_format
from timeclust.experiments.options import Grid
from timeclust.model.options import ClusterOptions
from timeclust.report.options import TABLE_FORMATS
from timeclust.runtime.messages import counted, log
from timeclust.runtime.settings import listed, options_from
from timeclust.runtime.workers import worker_count
from timeclust.summary.options import SummaryOptions


def _list_of(kind: click.ParamType, *names: str, default: str | None, about: str) -> shared.Decorator:
    def split(context: click.Context, parameter: click.Parameter, text: str | None) -> list[Any]:
        if text is None:
            return []
        return [kind.convert(each, parameter, context) for each in dict.fromkeys(listed(text) or [text])]

    return click.option(*names, default=default, callback=split, metavar="LIST", help=f"{about}, with commas between.")


@click.command()
@click.argument("files", nargs=-1, type=shared.FILE, metavar="[EVENTS]...")
@shared.output_option
@_list_of(click.STRING, "--algorithm", "algorithms", default=ClusterOptions.algorithm, about="Algorithms")
@_list_of(
    shared.AutoOr(int),
    "-k",
    "ks",
    default=None,
    about="Numbers of clusters (by default auto, or as many as --labels has)",
)
@_list_of(shared.AutoOr(float), "--alpha", "alphas", default="auto", about="Weights of pages against time")
@_list_of(click.STRING, "--frame", "frames", default=SummaryOptions.frame, about="Frames")
@click.option(
    "--labels",
    type=shared.FILE,
    multiple=True,
    metavar="FILE",
    help="True labels to score against, one file for each input.",
)
@click.option("--plot", type=shared.FILE, metavar="FILE", help="Also draw the scores, as PNG, SVG or PDF.")
@declared.flags(ClusterOptions, "scale", "init", "restarts", "seed")
@declared.flags(SummaryOptions, without=["frame", "goal"])
@declared.scheduler_option
@declared.jobs_option
@shared.message_options
def sweep(
    files: tuple[str, ...],
    output: str,
    labels: tuple[str, ...],
    plot: str | None,
    jobs: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Score a grid of algorithms, k, alpha and frames.

    An input may also be a summary, such as `synth paper` writes. Several inputs are swept one after another.

    \b
    Example:
      timeclust sweep events.npz --algorithm balanced,binding -k 2,4,8
    """
    from timeclust.experiments import figures
    from timeclust.experiments import sweep as stage
    from timeclust.experiments.scores import as_table
    from timeclust.report.delimited import write_table

    table_format = shared.output_format(output, [*files, *labels], TABLE_FORMATS)
    plot_format = plot and image_format(plot)
    grid = Grid.of(
        options["algorithms"],
        options["ks"] or ["auto"],
        options["alphas"],
        options["frames"],
        options_from(ClusterOptions, options),
        options_from(SummaryOptions, options),
    )
    scores = stage.sweep(files or ["-"], labels, grid, worker_count(jobs), scheduler, true_k=not options["ks"])
    with shared.writing(output, private=False) as file:
        write_table(as_table(scores), table_format, file)
    if plot and plot_format:
        with shared.writing(plot, private=False) as file:
            file.write(figures.draw_sweep(scores, plot_format))
    log.info("scored %s", counted(len(scores), "clustering"))
