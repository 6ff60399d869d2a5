import os
from pathlib import Path
from typing import Any

import click

from timeclust.cli import declared, shared
from timeclust.logs.options import ParseOptions
from timeclust.runtime.messages import log
from timeclust.runtime.workers import worker_count


@click.command()
@click.argument("model", type=shared.FILE)
@click.argument("events", nargs=-1, type=shared.FILE)
@shared.output_option
@declared.flags(ParseOptions, "pseudonymize")
@declared.scheduler_option
@declared.jobs_option
@shared.message_options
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
    from timeclust.unattended.assigning import Assigner, model_file

    model, to_folder = model_file(model), output.endswith("/") or os.path.isdir(output)
    if not to_folder:
        shared.output_format(output, [model, *events, pseudonymize])
    assigner = Assigner.of(model, pseudonymize, worker_count(work["jobs"]), work["scheduler"])
    if not to_folder:
        shared.write_record(assigner.together(events or ["-"]), output)
        return
    Path(output).mkdir(parents=True, exist_ok=True)
    for name, result in assigner.each(events or ["-"]):
        Path(path := os.path.join(output, name)).parent.mkdir(parents=True, exist_ok=True)
        shared.check_output(path, [model, *events], binary=True)
        shared.write_record(result, path)
        log.info("wrote %s", path)
