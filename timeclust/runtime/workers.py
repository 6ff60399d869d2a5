"""Running tasks on threads or on a Dask cluster, with results in the order of the input."""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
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


def in_turns(task: Callable[[T], R], finish: Callable[[R], object], items: Iterator[T], jobs: int) -> None:
    """Call `finish(task(item))` for each item. Only tasks run at once: items are drawn, and finished, in order.

    One thread takes an item through all three steps, so that few items are in memory and each stays in one cache.
    """
    numbered = enumerate(items)
    drawing = threading.Lock()
    finishing = threading.Condition()
    n_finished = 0
    has_stopped = False

    def take_one() -> bool:
        nonlocal n_finished
        with drawing:
            drawn = None if has_stopped else next(numbered, None)
        if drawn is None:
            return False
        turn, item = drawn
        result = task(item)
        with finishing:
            finishing.wait_for(lambda: has_stopped or n_finished == turn)
            if not has_stopped:
                finish(result)
            n_finished += 1
            finishing.notify_all()
        return True

    def work() -> None:
        nonlocal has_stopped
        try:
            while take_one():
                pass
        except BaseException:
            with finishing:
                has_stopped = True
                finishing.notify_all()
            raise

    with ThreadPoolExecutor(jobs) as pool:
        helpers = [pool.submit(work) for _ in range(jobs - 1)]
        work()
        for helper in helpers:
            helper.result()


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
