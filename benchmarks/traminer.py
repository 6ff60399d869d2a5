"""Optimal matching and k-medoids beside TraMineR and PAM, on a data set that is read from the R package.

    python benchmarks/traminer.py mvad|biofam

It prints the largest difference between the distances, then our seconds and theirs, then our silhouette and theirs.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS, K = 5, 4
COLUMNS = {"mvad": "17:86", "biofam": "10:25"}
LOAD = "suppressMessages({library(TraMineR); library(cluster)})"
MEASURE = """
data({name}); table <- {name}[, {columns}]; write.csv(table, "sequences.csv")
sequences <- seqdef(table); costs <- seqsubm(sequences, "TRATE")
distances <- function() seqdist(sequences, "OM", indel = 1, sm = costs)
writeBin(as.vector(d <- distances()), "distances"); writeBin(as.vector(costs), "costs")
writeBin(match(as.matrix(sequences), alphabet(sequences)) - 1L, "states")
cat(median(replicate({rounds}, system.time(distances())[["elapsed"]])), pam(d, {k}, diss = TRUE)$silinfo$avg.width)
"""
SCORE = """
labels <- readBin("labels", "integer", {n})
cat(sprintf("%.15f", mean(silhouette(labels, dmatrix = matrix(readBin("distances", "double", {n}^2), {n}))[, 3])))
"""


def is_installed():
    return bool(shutil.which("Rscript")) and not subprocess.run(["Rscript", "-e", LOAD], capture_output=True).returncode


def in_r(script, folder):
    command = ["Rscript", "-e", f"{LOAD}; options(digits = 15); suppressMessages({{{script}}})"]
    return list(map(float, subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True).stdout.split()))


def compare(name, folder):
    # Here, so that bench.py stays small.
    import numpy as np

    import timeclust
    from timeclust.trajectories.distance import Distance

    their_seconds, their_width = in_r(MEASURE.format(name=name, columns=COLUMNS[name], rounds=ROUNDS, k=K), folder)
    result = timeclust.metacluster(folder / "sequences.csv", costs="transitions", k=K)
    n, costs = len(result.labels), np.fromfile(folder / "costs")
    states, costs = np.fromfile(folder / "states", np.int32).reshape(-1, n).T, costs.reshape(round(costs.size**0.5), -1)

    def seconds():
        start = time.perf_counter()
        timeclust.edit_distances(states, substitution=costs, indel=1.0)
        return time.perf_counter() - start

    # With their costs, and with those that we found.
    theirs = np.fromfile(folder / "distances").reshape(n, n)
    ours = [
        timeclust.edit_distances(states, substitution=costs, indel=1.0),
        Distance.of(result).matrix(result.clusters, np.arange(n)),
    ]
    our_seconds = statistics.median(seconds() for _ in range(ROUNDS))
    result.labels.tofile(folder / "labels")
    print(np.abs(ours - theirs).max(), our_seconds, their_seconds, *in_r(SCORE.format(n=n), folder), their_width)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        compare(sys.argv[1], Path(place))
