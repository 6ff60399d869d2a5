"""The `timeclust` command, and the one place where a failure becomes a message and an exit code."""

import atexit
import ctypes
import gc
import logging
import os
import sys
from contextlib import suppress
from typing import Any, NoReturn

import click

import timeclust
from timeclust.cli.common import message_options
from timeclust.cli.experiments import sweep, synth
from timeclust.cli.results import digest, export, plot, query, report
from timeclust.cli.run import run
from timeclust.cli.stages import advise, assign, cluster, metacluster, parse, summarize
from timeclust.errors import OptionError, TimeclustError
from timeclust.runtime.messages import log, printable

COMMANDS = (
    *(run, parse, summarize, cluster, metacluster, assign, advise),
    *(report, digest, export, query, synth, sweep, plot),
)
# Exit codes.
BAD_DATA = 1
BAD_USAGE = 2
INTERRUPTED = 130
# glibc's number for the most heaps that malloc may use.
_M_ARENA_MAX = -8


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # On a terminal, a progress bar may be on the line.
        clear = "\r\x1b[K" if sys.stderr.isatty() else ""
        click.echo(f"{clear}timeclust: {printable(record.getMessage())}", err=True)


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except BrokenPipeError:
            # Python would otherwise complain as it flushes stdout on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            context.exit(0)
        except KeyboardInterrupt:
            context.exit(INTERRUPTED)
        except Exception as error:
            if context.meta.get("debug"):
                raise
            _fail(context, error)

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        log.handlers[:] = [_Messages()]
        log.setLevel(logging.INFO)
        return super().make_context(*args, **kwargs)


def _fail(context: click.Context, error: Exception) -> NoReturn:
    if isinstance(error, TimeclustError):
        message = error.args[0]
    elif isinstance(error, OSError):
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error.strerror or error)
    elif isinstance(error, MemoryError):
        message = "out of memory; --sample, --retain or --since would take less"
    else:
        message = f"unexpected {error!r}; --debug shows where"
    log.error("error: %s", message)
    context.exit(BAD_USAGE if isinstance(error, OptionError) else BAD_DATA)


@click.group(
    "timeclust",
    cls=_Commands,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(timeclust.__version__, prog_name="timeclust", message="%(prog)s %(version)s")
@message_options
def cli() -> None:
    """Find who a site's audience is, and how it moves, from its access logs.

    \b
    Examples:
      timeclust run sample_logs -o results
      timeclust parse sample_logs | timeclust summarize | timeclust cluster |
        timeclust metacluster | timeclust report
    """


def main() -> None:
    """Run the command as a process of its own."""
    # Our own threads do the work. BLAS's would only cost time at start-up and spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Importing Numba makes many objects and no garbage, and the stages' memory is in arrays.
    gc.set_threshold(200_000)
    # glibc would give each thread a heap of its own, and what one stage freed would be of no use to the next.
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    try:
        cli(prog_name="timeclust")
    except SystemExit as ending:
        # Every file is whole or gone by now. A normal exit would wait for any threads that an interrupt
        # left running, and then spend a tenth of a second taking Numba apart.
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(int(ending.code or 0))
