"""Compiling the later stages' kernels on a second core, while a first `run` compiles those that read the logs.

Numba compiles one function at a time in a process. So a second process runs the later stages on a little made-up data,
which leaves their kernels in the cache. Nothing waits for it: `run` compiles whatever it does not find there.
"""

import functools
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from timeclust.clustering.cluster import cluster
from timeclust.clustering.options import ClusterOptions
from timeclust.experiments.options import PaperOptions
from timeclust.experiments.synth_paper import paper_model
from timeclust.runtime.jit import on_compiling
from timeclust.runtime.kernel_cache import private_cache
from timeclust.runtime.memory import memory_allowed
from timeclust.trajectories.metacluster import metacluster
from timeclust.trajectories.options import MetaclusterOptions

# With less than this many bytes, a second process could take memory that the run needs.
_LEAST_MEMORY = 1e9
# Kernels for paths are compiled for a width of word, and this many windows are as wide as a month of days.
_N_WINDOWS = 30


@contextmanager
def warming_up(jobs: int) -> Iterator[None]:
    """Start the second process as soon as a kernel has to be compiled, and end it on leaving."""
    with ExitStack() as stack:

        @functools.cache
        def start() -> None:
            if jobs > 1 and private_cache() and memory_allowed() > _LEAST_MEMORY:
                with suppress(OSError):
                    # -P keeps the working folder's files from being imported.
                    command = [sys.executable, "-P", "-m", __name__]
                    nowhere = subprocess.DEVNULL
                    process = subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere)
                    stack.callback(process.wait)
                    stack.callback(process.kill)

        with on_compiling(lambda function: start()):
            yield


def _run_later_stages() -> None:
    summary, _ = paper_model(PaperOptions(users=200, pages=10, frames=_N_WINDOWS, k=4))
    counts = summary.counts.replace(window=summary.counts.frame)
    summary = summary.replace(window_length="1d", windows=summary.frames, counts=counts)
    clusters = cluster(summary, ClusterOptions())
    metacluster(clusters, MetaclusterOptions())


if __name__ == "__main__":
    _run_later_stages()
