from typing import Any

import click

import timeclust
from timeclust.cli import shared
from timeclust.runtime.messages import counted, log
from timeclust.summary.options import SummaryOptions

frame_option = click.option(
    "--frame",
    default=SummaryOptions.frame,
    metavar="FRAME",
    help="The time axis of a profile: daypart, hour, weekday, weekpart, a length such as 1d, or parts:N.",
)
goal_option = click.option(
    "--goal",
    multiple=True,
    metavar="NAME=PATTERN",
    help="A page to reach, as in booked=/thanks*, or a form to send, as in 'signup=POST /register'. Repeatable.",
)
summary_options = shared.together(
    click.option(
        "--window",
        default=SummaryOptions.window,
        metavar="LENGTH",
        help="The periods that are clustered on their own: a length such as 1w, auto or none.",
    ),
    click.option(
        "--tz", metavar="ZONE", show_default="as logged", help="The wall clock that frames and windows follow."
    ),
    click.option("--since", metavar="DATE", help="Count views from this date or time."),
    click.option("--until", metavar="DATE", help="Count views before this date or time."),
    click.option("--min-views", default=SummaryOptions.min_views, metavar="N", help="Drop users with fewer views."),
    click.option(
        "--min-page-users",
        type=int,
        metavar="N",
        show_default="1% of users, from 3 to 50",
        help="Fold pages with fewer users into their folder.",
    ),
    click.option("--top-pages", type=int, metavar="N", help="Keep only the most viewed pages."),
    click.option("--top-users", type=int, metavar="N", help="Then keep only the most active users."),
    click.option(
        "--categories",
        type=shared.FILE,
        metavar="FILE",
        help="Count categories in place of pages: a pattern and a name on each line.",
    ),
    click.option("--keep-robots", is_flag=True, help="Skip the behavioural robot rules."),
    click.option("--keep-page", multiple=True, metavar="PATTERN", help="A page, though it looks embedded. Repeatable."),
    click.option("--site", multiple=True, metavar="NAME", help="Keep only this site. Repeatable."),
    click.option("--merge-sites", is_flag=True, help="Treat all sites as one."),
    *(
        click.option(
            f"--{verb}-{noun}", multiple=True, metavar="PATTERN", help=f"{effect} {noun}s that match. Repeatable."
        )
        for noun in ("page", "agent", "user")
        for verb, effect in (("include", "Keep only"), ("exclude", "Drop"))
    ),
)


@click.command()
@click.argument("events", nargs=-1, type=shared.FILE)
@shared.output_option
@frame_option
@summary_options
@goal_option
@shared.idle_jobs_option
@shared.message_options
def summarize(events: tuple[str, ...], output: str, **options: Any) -> None:
    """Count people's views by user, page, window and frame.

    Several EVENTS files, such as one for each server, are merged.

    \b
    Example:
      timeclust summarize events.npz --window 1w -o summary.npz
    """
    shared.check_output(output, [*events, options["categories"]], binary=True)
    summary = timeclust.summarize(events or "-", **options)
    shared.write_record(summary, output)
    sizes = {"user": len(summary.users), "page": len(summary.pages), "window": len(summary.windows)}
    log.info("%s", ", ".join(counted(size, noun) for noun, size in sizes.items()))
