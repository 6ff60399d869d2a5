"""Times timeclust beside its peers, and prints each figure beside its target.

    python benchmarks/bench.py [parse] [goaccess] [cluster] [matrix] [traminer] [metacluster] [run] [append] [scaling]

Every time is the median of interleaved runs. This process stays small, since a child's peak memory starts
from its parent's.
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import traminer
from tabulate import tabulate

ROUNDS = int(os.environ.get("ROUNDS", "3"))
HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("BENCH_DATA", HERE.parent / "build" / "bench"))
PEERS, WORKLOADS = (f"{sys.executable} {HERE / name}" for name in ("peers.py", "workloads.py"))
SITE = "--pages 2000 -k 8 --days 56 --visits 4 --robots 0.02 -q"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: list[float]


def run(command):
    start = time.perf_counter()
    process = subprocess.Popen(f"exec {command}", shell=True, cwd=DATA, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, [float(word) for word in output.split()])


def race(*commands):
    """Each command's median, from rounds in which they take turns."""
    rounds = [[run(command) for command in commands] for _ in range(ROUNDS)]
    return [
        Run(
            statistics.median(each.seconds for each in runs),
            max(each.megabytes for each in runs),
            [statistics.median(column) for column in zip(*(each.output for each in runs), strict=True)],
        )
        for runs in zip(*rounds, strict=True)
    ]


def made(name, command):
    if not (DATA / name).exists():
        run(command)
    return name


def log(users=500_000):
    """About twenty lines for each user."""
    return made(f"{users}.log", f"timeclust synth log --users {users} {SITE} -o {users}.log")


def faster(work, ours, theirs, least):
    return work, f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x", f"{least}x", theirs / ours >= least


def within(work, value, most, unit=""):
    return (
        work,
        f"{value:,.{0 if value > 99 else 4 if most == 1.002 else 2}f}{unit}",
        f"at most {most:,}{unit}",
        value <= most,
    )


def parse():
    ours, polars, duckdb = race(
        f"timeclust parse {log()} -o events.npz -q", f"{PEERS} polars {log()}", f"{PEERS} duckdb {log()}"
    )
    assert polars.output == duckdb.output == run(f"{WORKLOADS} views events.npz").output, "the peers do another job"
    yield faster("parse, against Polars", ours.seconds, polars.seconds, 1.5)
    yield faster("parse, against DuckDB", ours.seconds, duckdb.seconds, 3)
    yield within("parse, memory", ours.megabytes, 600, " MB")
    packed = made(f"{log()}.gz", f"gzip -k -1 {log()}")
    ours, polars = race(f"timeclust parse {packed} -o events.npz -q", f"{PEERS} polars {packed}")
    yield faster("parse gzip, against Polars", ours.seconds, polars.seconds, 1)


def goaccess():
    """On its own, since the minutes that it takes would leave whoever ran next with cold caches."""
    if shutil.which("goaccess"):
        ours, peer = race(f"timeclust parse {log()} -o events.npz -q", f"{PEERS} goaccess {log()}")
        yield faster("parse, against GoAccess", ours.seconds, peer.seconds, 10)


def cluster():
    run(f"timeclust parse {log()} -o events.npz -q")
    run("timeclust summarize events.npz --window none -o flat.npz -q")
    for k in (8, 20):
        ours, peer = race(
            f"timeclust cluster flat.npz --algorithm pages -k {k} -o k.npz -q", f"{PEERS} kmeans flat.npz {k}"
        )
        yield faster(f"cluster -k {k}, against scikit-learn", ours.seconds, peer.output[0], 3)
        yield within(
            f"cluster -k {k}, objective over its", run(f"{WORKLOADS} objective k.npz").output[0] / peer.output[1], 1.002
        )


def matrix():
    for length in (12, 30, 52):
        ours, theirs = run(f"{WORKLOADS} matrix {length}").output
        yield faster(f"edit_distances, {length} windows, against RapidFuzz", ours, theirs, 4)


def against_traminer():
    if not traminer.is_installed():
        print("TraMineR is skipped: it needs Rscript on PATH, with the packages TraMineR and cluster", file=sys.stderr)
        return
    for name in traminer.COLUMNS:
        apart, ours, theirs, width, pam = run(f"{sys.executable} {HERE / 'traminer.py'} {name}").output
        yield f"optimal matching, {name}, largest difference from TraMineR", f"{apart:.0e}", "1e-9", apart < 1e-9
        times = f"{1000 * ours:.1f} ms against {1000 * theirs:.0f} ms: {theirs / ours:.0f}x"
        yield f"optimal matching, {name}, against TraMineR", times, "20x", theirs / ours >= 20
        yield f"k-medoids -k 4, {name}, silhouette", f"{width:.4f}", f"PAM's {pam:.4f}", width >= pam - 1e-9


def metacluster():
    made("million.npz", f"{WORKLOADS} paths 1000000 million.npz")
    (ours,) = race("timeclust metacluster million.npz -o paths.npz -q")
    yield within(f"metacluster, 1M users, memory (in {ours.seconds:.0f} s)", ours.megabytes, 2000, " MB")
    (index,) = run(f"{WORKLOADS} landmarks 10000").output
    yield "metacluster, landmarks against exact", f"adjusted Rand index {index:.3f}", "0.95", index >= 0.95


def whole_run():
    ours, polars, advise = race(
        f"timeclust run {log()} -o results --fresh -q",
        f"{PEERS} polars {log()}",
        "timeclust advise results/events.npz results/metaclusters.npz -o advice.npz -q",
    )
    yield within(f"run ({ours.seconds:.1f} s), over Polars' parse", ours.seconds / polars.seconds, 5, "x")
    yield within("run, memory", ours.megabytes, 1500, " MB")
    yield within(f"advise ({advise.seconds:.1f} s), share of run", advise.seconds / ours.seconds, 0.33)


def append():
    made("rotated", f"{WORKLOADS} rotate {log(200_000)} rotated")
    whole, more = run(f"{WORKLOADS} append_commands rotated").output
    yield within(f"parse --append ({more:.2f} s), share of a full parse", more / whole, 0.2)
    whole, more = run(f"{WORKLOADS} append_in_memory rotated").output
    yield within(f"the same in memory ({more:.2f} s), as under --follow", more / whole, 0.2)


def scaling():
    stages = {
        "parse": "{log} -o {n}.events.npz",
        "summarize": "{n}.events.npz -o {n}.summary.npz",
        "cluster": "{n}.summary.npz -o {n}.clusters.npz",
        "metacluster": "{n}.clusters.npz -o {n}.meta.npz",
        "advise": "{n}.events.npz {n}.meta.npz -o {n}.advice.npz",
        "report": "{n}.meta.npz {n}.advice.npz -o {n}.html",
    }
    for stage, arguments in stages.items():
        small, large = race(*(f"timeclust {stage} {arguments.format(n=n, log=log(n))} -q" for n in (50_000, 500_000)))
        growth = large.seconds / small.seconds, large.megabytes / small.megabytes
        figure = f"{large.seconds:.1f} s ({growth[0]:.1f}x), {large.megabytes:,.0f} MB ({growth[1]:.1f}x)"
        yield f"{stage}, at ten times the input", figure, "at most 12x", max(growth) <= 12


BENCHMARKS = {each.__name__: each for each in (parse, goaccess, cluster, matrix, metacluster, append, scaling)} | {
    "traminer": against_traminer,
    "run": whole_run,
}

if __name__ == "__main__":
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    DATA.mkdir(parents=True, exist_ok=True)
    run(f"timeclust run {log(5000)} -o warm --fresh -q")
    rows = []
    for name in sys.argv[1:] or BENCHMARKS:
        for *row, met in BENCHMARKS[name]():
            rows.append([*row, "yes" if met else "no"])
            print(*rows[-1], sep="; ", file=sys.stderr)
    print(tabulate(rows, ["Work", "Measured", "Target", "Met"], "github"))
