"""The second process of a first run."""

import subprocess

import numpy as np
import pytest

from timeclust.runtime.jit import kernel
from timeclust.unattended import warm_up


@pytest.fixture
def started(monkeypatch):
    """The processes that have been started."""
    processes = []
    start = subprocess.Popen

    def recorded(*args, **keywords):
        processes.append(start(*args, **keywords))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", recorded)
    monkeypatch.setattr(warm_up, "memory_allowed", lambda: 2e9)
    return processes


def compile_something():
    first = kernel(lambda numbers: numbers[0])
    first._cache = first._cache.no_cache
    first(np.ones(1))


@pytest.mark.slow
def test_one_process_starts_at_the_first_compiling_and_succeeds(started):
    with warm_up.warming_up(jobs=2):
        assert not started
        compile_something()
        compile_something()
        assert [process.wait() for process in started] == [0]


def test_an_interrupt_ends_it(started):
    def interrupted():
        with warm_up.warming_up(jobs=2):
            compile_something()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [process.returncode for process in started] == [-9]


@pytest.mark.parametrize(("jobs", "has_cache", "memory"), [(1, True, 2e9), (2, False, 2e9), (2, True, 5e8)])
def test_it_needs_a_core_a_cache_and_memory(started, monkeypatch, jobs, has_cache, memory):
    monkeypatch.setattr(warm_up, "private_cache", lambda: has_cache)
    monkeypatch.setattr(warm_up, "memory_allowed", lambda: memory)
    with warm_up.warming_up(jobs):
        compile_something()
    assert not started
