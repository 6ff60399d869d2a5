"""How well each of `metacluster`'s costs and algorithms does, on planted journeys and on a real log.

python benchmarks/costs.py [LOG...]
"""

import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

import timeclust
from timeclust.experiments.options import PlantedOptions
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.experiments.synth_log import planted_log
from timeclust.store.record import distinct_rows

SEEDS = range(5)
METHODS = [
    {"meta_algorithm": algorithm, "costs": costs}
    for algorithm, costs in itertools.product(("k-means", "k-medoids"), ("unit", "similarity", "transitions"))
]
PSEUDO_COUNTS = 50


def planted(seed, attendance=0.4, window_k="auto", k="auto"):
    """Each method's adjusted Rand index, where four audiences stay and two journeys lead between them."""
    options = PlantedOptions(sparse=True, users=1500, pages=300, days=12, attendance=attendance, robots=0, seed=seed)
    chunks, labels = planted_log(options)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "access.log").write_bytes(b"".join(chunks))
        clusters = timeclust.cluster(timeclust.summarize(timeclust.parse(folder)), window_k=window_k)
    journey = dict(zip(labels["user"], labels["cluster"], strict=True))
    truth = np.unique([journey[user] for user in clusters.users.tolist()], return_inverse=True)[1]
    found = (timeclust.metacluster(clusters, k=k, seed=seed, **method).labels for method in METHODS)
    return [adjusted_rand_index(each[each > 0], truth[each > 0]) for each in found]


def foreseen(summary, seed, k):
    """How many bits a page better than popularity the metaclusters of the first 70% of windows predict the rest."""
    clusters, counts = timeclust.cluster(summary, seed=seed), summary.counts
    cut = round(0.7 * len(summary.windows))
    earlier = clusters.replace(
        summary=summary.replace(windows=summary.windows[:cut], counts=counts.take(counts.window < cut)),
        states=clusters.states.take(clusters.states.window < cut),
    )
    user, page, _ = distinct_rows(counts.user[counts.window >= cut], counts.page[counts.window >= cut])
    found = (timeclust.metacluster(earlier, k=k, seed=seed, **method).labels[user] for method in METHODS)
    return [gain(user[group > 0], page[group > 0], group[group > 0]) for group in found]


def gain(user, page, group):
    """Each user's pages are predicted from the other members' alone, and every user counts the same."""
    own, cell = np.bincount(user)[user], group * (page.max() + 1) + page
    popular = (np.bincount(page)[page] - 0.5) / (len(page) - own + 0.5 * (page.max() + 1))
    share = (np.bincount(cell)[cell] - 1 + PSEUDO_COUNTS * popular) / (np.bincount(group)[group] - own + PSEUDO_COUNTS)
    return np.average(np.log2(share / popular), weights=1 / own)


def row(name, measure):
    scores = np.array([measure(seed) for seed in SEEDS])
    errors = (scores - scores[:, :1]).std(axis=0, ddof=1) / np.sqrt(len(scores))
    return [name, *(f"{mean:.3f} ± {error:.3f}" for mean, error in zip(scores.mean(axis=0), errors, strict=True))]


if __name__ == "__main__":
    rows = [
        row("planted", planted),
        row("planted, -k 6", lambda seed: planted(seed, k=6)),
        row("planted, attendance 0.8", lambda seed: planted(seed, attendance=0.8)),
        row("planted, --window-k 12", lambda seed: planted(seed, window_k=12)),
    ]
    if logs := sys.argv[1:]:
        real = timeclust.summarize(timeclust.parse(logs))
        rows += [row(f"real, -k {k}", lambda seed, k=k: foreseen(real, seed, k)) for k in ("auto", 8)]
    print(tabulate(rows, ["Mean ± error of its difference from the first", *map(" ".join, map(dict.values, METHODS))]))
