"""The commands that each run one stage and write its result."""

import os
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

import timeclust
from timeclust.advice.options import AdviceOptions
from timeclust.cli import common
from timeclust.clustering.options import ClusterOptions
from timeclust.errors import OptionError
from timeclust.logs.options import ParseOptions
from timeclust.people.options import USER_OPTIONS
from timeclust.runtime.files import locked
from timeclust.runtime.messages import counted, log
from timeclust.runtime.table_reader import is_table
from timeclust.runtime.workers import worker_count
from timeclust.summary.options import SummaryOptions
from timeclust.trajectories.options import MetaclusterOptions
from timeclust.unattended.options import hidden_users


@click.command()
@click.argument("logs", nargs=-1, type=common.FILE, metavar="[LOG]...")
@common.output_option
@common.config_option
@click.option("--append", is_flag=True, help="Add only what is new to the file given with -o.")
@common.flags(ParseOptions)
@common.scheduler_option
@common.jobs_option
@common.message_options
def parse(logs: tuple[str, ...], output: str, append: bool, config: str | None, **options: Any) -> None:
    """Read access logs, or tables of views, into views.

    Each LOG is a file, compressed or not, a folder of them, or - for stdin. A table is CSV, TSV, Parquet or JSON Lines.

    \b
    Example:
      timeclust parse sample_logs/access.log* -o events.npz
    """
    options = common.chosen(options, common.from_files([config]))
    common.output_format(output, [*logs, config, *common.files_in(options)], appending=append)
    if append and output == "-":
        raise OptionError("--append needs -o FILE")
    with locked(output) if append else nullcontext():
        stored = _stored_events(output) if append else None
        events = timeclust.parse(logs or "-", append=append, to=stored, **options)
        if events is not stored:
            common.write_record(events, output)
    new = f" ({events.lines - stored.lines:,} new)" if stored else ""
    log.info(
        "%s%s, %s, %s malformed",
        counted(events.lines, "line"),
        new,
        counted(len(events.views), "view"),
        f"{events.malformed:,}",
    )


def _stored_events(output: str) -> Any:
    from timeclust.store.events import Events
    from timeclust.store.npz import load_as

    return load_as(Events, output) if os.path.exists(output) and os.path.getsize(output) else None


@click.command()
@click.argument("events", nargs=-1, type=common.FILE)
@common.output_option
@common.config_option
@common.flags(SummaryOptions)
@common.idle_jobs_option
@common.message_options
def summarize(events: tuple[str, ...], output: str, config: str | None, **options: Any) -> None:
    """Count people's views by user, page, window and frame.

    Several EVENTS files, such as one for each server, are merged.

    \b
    Example:
      timeclust summarize events.npz --window 1w -o summary.npz
    """
    settings = common.from_files([config])
    stage = partial(_summarized, events, config, settings.get("pseudonymize"))
    summary = common.run_stage(stage, options, output, config, events, settings)
    sizes = {"user": len(summary.users), "page": len(summary.pages), "window": len(summary.windows)}
    log.info("%s", ", ".join(counted(size, noun) for noun, size in sizes.items()))


def _summarized(events: tuple[str, ...], config: str | None, key_file: str | None, **options: Any) -> Any:
    """Summarize, with the users that the options name turned into pseudonyms if the settings have a key."""
    # The key is read only if it is needed, since it may be kept apart from the results.
    parse = ParseOptions(pseudonymize=key_file if any(map(options.get, USER_OPTIONS)) else None)
    options |= hidden_users(options, parse)
    summary = timeclust.summarize(events or "-", **options)
    if parse.key and summary.origin.options["pseudonymize"] != parse.stored()["pseudonymize"]:
        raise OptionError(f"{config}: these events were not parsed with its pseudonymize key, so no user would match")
    return summary


@click.command()
@click.argument("summary", type=common.FILE, default="-")
@common.output_option
@common.config_option
@common.flags(ClusterOptions)
@common.previous_option
@common.jobs_option
@common.message_options
def cluster(summary: str, output: str, config: str | None, **options: Any) -> None:
    """Group users by what they read and when.

    Also finds each user's state in each window.

    \b
    Example:
      timeclust cluster summary.npz -k 4 -o clusters.npz
    """
    clusters = common.run_stage(partial(timeclust.cluster, summary), options, output, config)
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


@click.command()
@click.argument("clusters", type=common.FILE, default="-")
@common.output_option
@common.config_option
@common.flags(MetaclusterOptions)
@click.option("--periods", metavar="FIRST..LAST", help="A table's first and last period, if covariates are in doubt.")
@common.previous_option
@common.jobs_option
@common.message_options
def metacluster(clusters: str, output: str, config: str | None, **options: Any) -> None:
    """Group users by their paths between states.

    CLUSTERS may also be a table of your own sequences, in CSV, TSV, Parquet or JSON Lines: an id, and then a column
    for each period, with an empty cell for absent.

    \b
    Example:
      timeclust metacluster clusters.npz -o metaclusters.npz
    """
    settings = common.from_files([config])
    # In a settings file, k is the number of clusters.
    settings["k"] = settings.get("meta_k", MetaclusterOptions.k)
    tables = [clusters] if is_table(clusters) else []
    result = common.run_stage(partial(timeclust.metacluster, clusters), options, output, config, tables, settings)
    log.info(
        "%s in %s%s, silhouette %.2f",
        counted(int((result.labels > 0).sum()), "sequence" if result.clusters.kind == "sequences" else "user"),
        counted(len(result.representatives), "metacluster"),
        f" by {result.landmarks} landmarks" if result.landmarks else "",
        result.silhouette,
    )


@click.command()
@click.argument("model", type=common.FILE)
@click.argument("events", nargs=-1, type=common.FILE)
@common.output_option
@common.flags(ParseOptions, "pseudonymize")
@common.scheduler_option
@common.jobs_option
@common.message_options
def assign(model: str, events: tuple[str, ...], output: str, pseudonymize: str | None, **work: Any) -> None:
    """Place new users in groups that were found before.

    MODEL is a clusters or metaclusters file, or a folder that `run` wrote. The result is of the same kind, with the
    same ids and names. Nothing is fitted again. EVENTS may also be logs or, for metaclusters of sequences, a table of
    new ones. If -o is a folder, each file is placed by itself, and has its own result there.

    \b
    Examples:
      timeclust parse sample_logs/access.log | timeclust assign metaclusters.npz |
        timeclust export users
      timeclust assign metaclusters.npz sample_logs -o labelled/
    """
    from timeclust.unattended.assign import Assigner, model_file

    model = model_file(model)
    to_folder = output.endswith("/") or os.path.isdir(output)
    if not to_folder:
        common.output_format(output, [model, *events, pseudonymize])
    assigner = Assigner.of(model, pseudonymize, worker_count(work["jobs"]), work["scheduler"])
    if not to_folder:
        common.write_record(assigner.together(events or ["-"]), output)
        return
    Path(output).mkdir(parents=True, exist_ok=True)
    for name, result in assigner.file_by_file(events or ["-"]):
        path = os.path.join(output, name)
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        common.check_output(path, [model, *events], binary=True)
        common.write_record(result, path)
        log.info("wrote %s", path)


@click.command()
@click.argument("events", type=common.FILE)
@click.argument("clusters", type=common.FILE, default="-")
@common.output_option
@common.config_option
@common.flags(AdviceOptions)
@common.jobs_option
@common.message_options
def advise(events: str, clusters: str, output: str, config: str | None, **options: Any) -> None:
    """Say what to recommend, prefetch, cache and restructure.

    Each method is first tested on the log itself. CLUSTERS may also be metaclusters.

    \b
    Example:
      timeclust advise events.npz metaclusters.npz -o advice.npz
    """
    advice = common.run_stage(partial(timeclust.advise, events, clusters), options, output, config, [events, clusters])
    if test := advice.backtest:
        log.info("chose %s, with a hit rate at 5 of %.1f%%", test.chosen, 100 * test.hit_rate["chosen"])
    else:
        log.info("the log is too small to tell which method works; chose next_page")
