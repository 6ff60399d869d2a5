"""Threads take items in order, and stop together."""

import itertools
import random
import time

import pytest

from timeclust.runtime.workers import in_turns


@pytest.mark.parametrize("jobs", [1, 2, 5])
def test_items_are_finished_in_order_however_long_their_tasks_take(jobs):
    delays = random.Random(0).choices([0, 0.001, 0.005], k=60)
    finished = []

    def task(item):
        time.sleep(delays[item])
        return item * 2

    in_turns(task, finished.append, iter(range(60)), jobs)
    assert finished == list(range(0, 120, 2))


@pytest.mark.parametrize("jobs", [1, 3])
@pytest.mark.parametrize("step", ["draw", "task", "finish"])
def test_a_failure_in_any_step_is_raised_and_nothing_after_it_is_finished(step, jobs):
    finished = []

    def passing(name):
        def check(item):
            if (name, item) == (step, 20):
                raise KeyError(name)
            return item

        return check

    items = (passing("draw")(item) for item in itertools.count())
    with pytest.raises(KeyError, match=step):
        in_turns(passing("task"), lambda item: finished.append(passing("finish")(item)), items, jobs)
    assert finished == list(range(len(finished)))
    assert 20 - jobs <= len(finished) <= 20
