"""The parts of the benchmarks that need timeclust's Python functions. Each prints only numbers."""

import gzip
import itertools
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import logs
import numpy as np

import timeclust
from timeclust.experiments.options import PaperOptions
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.experiments.synth_paper import paper_model
from timeclust.runtime.sorting import order_by
from timeclust.store.clusters import States
from timeclust.store.record import Strings
from timeclust.store.summary import Counts
from timeclust.trajectories.metacluster import metacluster
from timeclust.trajectories.options import MetaclusterOptions


def interleaved(*calls, rounds=5):
    """Prints each call's median seconds. The first round only warms up."""

    def seconds(call):
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    times = [[seconds(call) for call in calls] for _ in range(rounds + 1)]
    print(*map(statistics.median, zip(*times[1:], strict=True)))


def views(events):
    print(len(timeclust.load(events).views))


def objective(clusters):
    print(timeclust.load(clusters).final_objective)


def matrix(length, n_changes=None):
    """Rows of random states, or paths that keep a state until one of about `n_changes` changes."""
    from rapidfuzz.distance import Levenshtein
    from rapidfuzz.process import cdist

    rng = np.random.default_rng(0)
    length = int(length)
    table = rng.integers(0, 9, (8000 if length <= 64 else 2000, length))
    if n_changes:
        is_change = rng.random(table.shape) < int(n_changes) / length
        table = np.take_along_axis(table, is_change.cumsum(axis=1), axis=1)
    strings = ["".join(map(str, row)) for row in table]

    def peer():
        # Given one list twice, it works out only half of the matrix.
        return cdist(strings, strings, scorer=Levenshtein.distance, dtype=np.min_scalar_type(length), workers=-1)

    assert np.array_equal(timeclust.edit_distances(table), peer())
    interleaved(lambda: timeclust.edit_distances(table), peer, rounds=3)


def planted_paths(n_users):
    """Clusters whose users follow six paths over 52 windows, absent from a third and astray in a tenth."""
    rng, n_users = np.random.default_rng(0), int(n_users)
    paths = np.array([[1, 1], [2, 2], [3, 3], [1, 2], [3, 4], [4, 4]], np.int8).repeat(26, axis=1)
    table = paths[rng.integers(0, len(paths), n_users)]
    table = np.where(rng.random(table.shape) < 0.1, rng.integers(1, 5, table.shape, np.int8), table)
    user, window = (ids.astype(np.int32) for ids in np.nonzero(rng.random(table.shape) > 1 / 3))
    clusters = timeclust.cluster(paper_model(PaperOptions(users=8))[0], k=1)
    zeros, ones, state = np.zeros_like(user), np.ones(n_users, np.int32), table[user, window].astype(np.int32)
    # Each state reads a page of its own, or `--costs similarity` would find every path the same.
    counts = Counts.without_visits(user, state, window, zeros, zeros + 1).take(order_by(user, state))
    summary = clusters.summary.replace(
        users=Strings.of(map(str, range(n_users))), windows=[f"{window:02}" for window in range(52)], counts=counts
    )
    states = States(user, window, state)
    return clusters.replace(
        summary=summary, labels=ones, initial_labels=ones, probability=ones.astype(np.float32), states=states
    )


def paths(n_users, output):
    timeclust.save(planted_paths(n_users), output)


def landmarks(n_users):
    clusters = planted_paths(n_users)
    exact, sampled = (metacluster(clusters, MetaclusterOptions(), jobs=2, budget=budget) for budget in (1e12, 0))
    assert not exact.landmarks
    assert sampled.landmarks
    print(adjusted_rand_index(exact.labels, sampled.labels))


def sample_agreement(log, fraction):
    events = timeclust.parse(log)
    whole, sampled = (
        timeclust.cluster(timeclust.summarize(each, window="none"))
        for each in (events, timeclust.parse(log, sample=float(fraction)))
    )
    print(adjusted_rand_index(*(timeclust.assign(model, events).labels for model in (whole, sampled))))


def slow_site(n_lines, output):
    """A visit of four pages every six minutes or so, so that ten times the lines are ten times the hours."""
    rng, n_lines = np.random.default_rng(0), int(n_lines)
    with open(output, "w") as file:
        for visit, user in enumerate(rng.integers(0, n_lines // 20, n_lines // 4).tolist()):
            for step, page in enumerate(rng.integers(0, 40, 4).tolist()):
                request = f"2001:db8::{user:x}", f"/t{user % 5}/p{page}", 200, 512, logs.SITE, logs.BROWSER
                file.write(logs.combined(logs.START + 380 * visit + 10 * step, *request))


def start_alike(log, n_files, folder):
    """Files of 500 lines, after the banner that a container prints."""
    Path(folder).mkdir()
    with open(log, "rb") as lines:
        for number in range(int(n_files)):
            Path(folder, f"{number}.log").write_bytes(b"".join([b"ready to serve\n", *itertools.islice(lines, 500)]))


def rotate(log, folder):
    """Thirty files, compressed from the third on, and a thousand later lines to append."""
    lines = Path(log).read_bytes().splitlines(keepends=True)
    Path(folder).mkdir()
    Path(folder, "later").write_bytes(b"".join(lines[-1000:]))
    size = (len(lines) - 1000) // 30
    for age in range(30):
        end = len(lines) - 1000 - age * size
        text, name = b"".join(lines[end - size : end]), f"access.log.{age}" if age else "live"
        Path(folder, name + ".gz" * (age > 1)).write_bytes(gzip.compress(text, 6) if age > 1 else text)


def before_and_after(folder):
    """The logs as they stand now, and events from before the last thousand lines."""
    live = Path(shutil.copy(Path(folder, "live"), Path(folder, "access.log")))
    logs = sorted(Path(folder).glob("access.log*"))
    stored = timeclust.parse(logs, append=True)
    live.write_bytes(live.read_bytes() + Path(folder, "later").read_bytes())
    return logs, stored


def append_in_memory(folder):
    logs, stored = before_and_after(folder)
    interleaved(lambda: timeclust.parse(logs), lambda: timeclust.parse(logs, to=stored))


def append_commands(folder):
    logs, stored = before_and_after(folder)
    timeclust.save(stored, "stored.npz")
    command = ["timeclust", "parse", *logs, "-q", "-o"]

    def append():
        Path("appended.npz").unlink(missing_ok=True)
        Path("appended.npz").hardlink_to("stored.npz")
        subprocess.run([*command, "appended.npz", "--append"], check=True)

    interleaved(lambda: subprocess.run([*command, "whole.npz"], check=True), append)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
