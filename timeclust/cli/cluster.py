from typing import Any

import click

import timeclust
from timeclust.cli import shared
from timeclust.model.options import ALGORITHMS, INITS, SCALES, STATES, ClusterOptions
from timeclust.runtime.messages import counted, log

seed_option = click.option(
    "--seed", default=ClusterOptions.seed, metavar="N", help="The same input and seed give the same bytes."
)
previous_option = click.option(
    "--previous", type=shared.FILE, metavar="FILE", help="An earlier result, whose k and ids carry over."
)
search_options = shared.together(
    click.option(
        "--scale",
        type=click.Choice(SCALES),
        show_default="counts for the first paper's algorithms, else profile",
        help="Raw counts, or profiles: visits for a mixture, else unit rows of square roots.",
    ),
    click.option(
        "--init",
        type=click.Choice(INITS),
        default=ClusterOptions.init,
        help="How to choose the first centres. The first paper's are random.",
    ),
    click.option(
        "--restarts",
        type=int,
        metavar="N",
        show_default="5, or 20 for the first paper's algorithms on up to 5,000 users",
        help="Keep the best of this many starts or, for a mixture, ways to split a group.",
    ),
    seed_option,
)
cluster_options = shared.together(
    click.option("-k", type=shared.AutoOr(int), default=ClusterOptions.k, help="The number of clusters."),
    click.option(
        "--algorithm", type=click.Choice(ALGORITHMS), default=ClusterOptions.algorithm, help="What to optimise."
    ),
    click.option(
        "--alpha",
        type=shared.AutoOr(float),
        default=ClusterOptions.alpha,
        help="The weight of pages against time, from 0 to 1.",
    ),
    search_options,
    click.option(
        "--states",
        type=click.Choice(STATES),
        default=ClusterOptions.states,
        help="Cluster all windows together, or each afresh.",
    ),
    click.option("--window-k", type=shared.AutoOr(int), default=ClusterOptions.window_k, help="The number of states."),
    click.option(
        "--window-algorithm",
        type=click.Choice(ALGORITHMS),
        default=ClusterOptions.window_algorithm,
        help="What to optimise within windows.",
    ),
    click.option("--cumulative", is_flag=True, help="A user's row in a window holds all their views so far."),
)


@click.command()
@click.argument("summary", type=shared.FILE, default="-")
@shared.output_option
@cluster_options
@previous_option
@shared.jobs_option
@shared.message_options
def cluster(summary: str, output: str, **options: Any) -> None:
    """Group users by what they read and when.

    Also finds each user's state in each window.

    \b
    Example:
      timeclust cluster summary.npz -k 4 -o clusters.npz
    """
    shared.check_output(output, binary=True)
    clusters = timeclust.cluster(summary, **options)
    shared.write_record(clusters, output)
    aspects = {0.0: "time alone", 1.0: "pages alone"}.get(clusters.alpha, "pages and time")
    log.info(
        "%s in %s by %s, R^2 %.2f for pages and %.2f for time, silhouette %.2f",
        counted(len(clusters.labels), "user"),
        counted(len(clusters.trust.stability), "cluster"),
        aspects,
        clusters.explained.pages,
        clusters.explained.time,
        clusters.silhouette,
    )
