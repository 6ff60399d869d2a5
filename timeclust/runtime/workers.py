"""Running tasks on threads or on a Dask cluster, with results in the order of the input."""

import operator
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from timeclust.errors import DataError, OptionError, require_count

T = TypeVar("T")
R = TypeVar("R")


def worker_count(jobs: int | None) -> int:
    """`jobs`, or else the number of CPUs that this process may use."""
    require_count("jobs", jobs, unless=[None])
    if jobs:
        return jobs
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_threads(task: Callable[[T], R], items: Iterable[T], jobs: int) -> Iterator[R]:
    """Like `map`. It reads only a little ahead, so a stream of blocks never piles up in memory."""
    if jobs == 1:
        yield from map(task, items)
        return
    pool = ThreadPoolExecutor(jobs)
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(task, item))
            if len(running) > 2 * jobs:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_background(items: Iterator[T]) -> Generator[T, None, None]:
    """The items, none of which may be None. A thread makes each while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def side_by_side(jobs: int, *steps: Callable[[], Any]) -> list[Any]:
    """The results of steps that do not depend on each other."""
    return list(on_threads(operator.call, steps, jobs))


def spread(task: Callable[[T], R], items: Iterable[T], jobs: int, scheduler: str | None) -> Iterator[R]:
    """`on_threads`, or the same tasks on the Dask cluster at the address `scheduler`."""
    return on_threads(task, items, jobs) if scheduler is None else _on_cluster(task, items, scheduler)


def _on_cluster(task: Callable[[T], R], items: Iterable[T], scheduler: str) -> Iterator[R]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise OptionError("--scheduler needs Dask: install timeclust[distributed]") from None
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DataError(f"cannot reach the Dask scheduler at {scheduler}: {error}") from error
    with client:
        futures = deque(client.map(task, list(items), pure=False))
        try:
            while futures:
                yield futures.popleft().result()
        except KilledWorker as error:
            raise DataError(f"the Dask cluster gave up: {error}") from error
