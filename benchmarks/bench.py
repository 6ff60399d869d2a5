"""Times timeclust beside its peers, and prints each figure beside its target.

    python benchmarks/bench.py [NAME...]    # The names are at the end of this file.

Every time is the median of interleaved runs. This process stays small, since a child's peak memory starts
from its parent's.
"""

import itertools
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
PEERS, WORKLOADS, LOGS = (f"{sys.executable} {HERE / name}" for name in ("peers.py", "workloads.py", "logs.py"))


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: list[float]


def run(command, stdin=None):
    start = time.perf_counter()
    process = subprocess.Popen(f"exec {command}", shell=True, cwd=DATA, stdin=stdin, stdout=subprocess.PIPE, text=True)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, [float(word) for word in output.split()])


def race(*commands, rounds=ROUNDS):
    """Each command's median, from rounds in which they take turns."""
    turns = [[run(command) for command in commands] for _ in range(rounds)]
    return [
        Run(
            statistics.median(each.seconds for each in runs),
            max(each.megabytes for each in runs),
            [statistics.median(column) for column in zip(*(each.output for each in runs), strict=True)],
        )
        for runs in zip(*turns, strict=True)
    ]


def made(name, command):
    if not (DATA / name).exists():
        run(command)
    return name


def log(users=500_000, form="combined"):
    """About twenty lines for each user."""
    name = f"{form}-{users}.log"
    return made(name, f"sh -c '{LOGS} {form} {users} > draft && mv draft {name}'")


def browser_log(users=250_000):
    """About forty lines for each user."""
    name = f"browser-{users}.log"
    return made(name, f"sh -c '{sys.executable} {HERE / 'browser_log.py'} {users} > draft && mv draft {name}'")


def both_logs():
    return {"main log": log(), "browser log": browser_log()}


def in_files(name, n_files):
    """A folder with the log cut into so many files."""
    folder = f"{name.removesuffix('.log')}-{n_files}"
    return made(folder, f"sh -c 'mkdir {folder} && split -d -a 4 -n l/{n_files} {name} {folder}/access.log.'")


def faster(work, ours, theirs, least):
    return work, f"{ours:.2f} s against {theirs:.2f} s: {theirs / ours:.1f}x", f"{least}x", theirs / ours >= least


def within(work, value, most, unit=""):
    return (
        work,
        f"{value:,.{0 if value > 99 else 4 if most == 1.002 else 2}f}{unit}",
        f"at most {most:,}{unit}",
        value <= most,
    )


def parsing(name):
    return f"timeclust parse {name} -o events.npz -q"


def against(peer, name, least, rounds=ROUNDS):
    ours, theirs = race(parsing(name), f"{PEERS} {peer} {name}", rounds=rounds)
    assert theirs.output in ([], run(f"{WORKLOADS} views events.npz").output), "the peer does another job"
    return ours, (ours.seconds, theirs.seconds, least)


def parse():
    for title, name in both_logs().items():
        ours, times = against("polars", name, 2, ROUNDS + 2)
        yield faster(f"parse, {title}, against Polars", *times)
        yield within("the same, memory", ours.megabytes, 700, " MB")
        yield faster("the same, against DuckDB", *against("duckdb", name, 2)[1])
        packed = made(f"{name}.gz", f"gzip -k -1 {name}")
        yield faster("the same in gzip, against Polars", *against("polars", packed, 2)[1])
        yield faster("the same as 30 files, against Polars", *against("polars", in_files(name, 30), 2)[1])


def goaccess():
    """Once, on a tenth of the lines, since it takes minutes."""
    if shutil.which("goaccess"):
        yield faster("parse, 1M lines, against GoAccess", *against("goaccess", log(50_000), 10, 1)[1])


def formats():
    times = against("polars_caddy", log(100_000, "caddy"), 2, ROUNDS + 2)[1]
    yield faster("parse, 2M lines of Caddy's JSON, against Polars", *times)
    wrappers = ("docker", "cri", "syslog")
    bare, *wrapped = race(*(parsing(log(100_000, form)) for form in ("combined", *wrappers)), rounds=ROUNDS + 2)
    for form, each in zip(wrappers, wrapped, strict=True):
        work = f"parse, 2M lines inside {form} ({each.seconds:.2f} s), over bare ones"
        yield within(work, each.seconds / bare.seconds, 1.5, "x")
    rewritten = ("litespeed", "console", "haproxy")
    bare, *others = race(*(parsing(log(50_000, form)) for form in ("combined", *rewritten)))
    for form, each in zip(rewritten, others, strict=True):
        work = f"parse, 1M lines as {form} ({each.seconds:.2f} s), over Combined"
        yield within(work, each.seconds / bare.seconds, 1.5, "x")


def small_files():
    folder = in_files(browser_log(25_000), 5000)
    (DATA / "small.npz").unlink(missing_ok=True)
    for work, most in (("parse, 1M lines in 5,000 files", 16), ("the same again, with nothing new", 3.5)):
        yield within(work, run(f"timeclust parse {folder} --append -o small.npz -q").seconds, most, " s")


def cluster():
    run(parsing(log()))
    run("timeclust summarize events.npz --window none -o flat.npz -q")
    pages, mixture, peer = race(
        "timeclust cluster flat.npz --algorithm pages -k 20 -o k.npz -q",
        "timeclust cluster flat.npz -k 20 -o mixture.npz -q",
        f"{PEERS} kmeans flat.npz 20",
    )
    (objective,), (seconds, its_objective) = run(f"{WORKLOADS} objective k.npz").output, peer.output
    yield faster("cluster --algorithm pages -k 20, against scikit-learn", pages.seconds, seconds, 5)
    yield within("the same, objective over its", objective / its_objective, 1.002)
    yield faster("cluster -k 20, against scikit-learn", mixture.seconds, seconds, 5)


def matrix():
    # python-Levenshtein holds the installed RapidFuzz below version 4.
    peer = made("rapidfuzz-4", f"{sys.executable} -m pip install -q --no-deps --target rapidfuzz-4 'rapidfuzz>=4,<5'")
    command = f'env PYTHONPATH="{peer}:$PYTHONPATH" {WORKLOADS} matrix'
    for length, least in ((12, 4), (30, 4), (52, 4), (100, 2), (365, 2)):
        times = run(f"{command} {length}").output
        yield faster(f"edit_distances, {length} windows, against RapidFuzz 4", *times, least)
    for length, least in ((30, 4), (365, 5)):
        times = run(f"{command} {length} 4").output
        yield faster(f"the same on paths with four changes, {length} windows", *times, least)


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
    (index,) = run(f"{WORKLOADS} landmarks 5000").output
    yield "metacluster, landmarks against exact", f"adjusted Rand index {index:.3f}", "0.95", index >= 0.95


def running(name, options=""):
    return f"timeclust run {name} -o results --fresh -q {options}"


def afresh(*commands):
    """A folder that is there already would be read, to see whether it has views to set aside."""
    return race(*(f"sh -c 'rm -rf results && exec {command}'" for command in commands))


def whole_run():
    for title, name in both_logs().items():
        ours, polars = afresh(running(name), f"{PEERS} polars {name}")
        yield within(
            f"run, {title} ({ours.seconds:.1f} s), over Polars' parse", ours.seconds / polars.seconds, 1.7, "x"
        )
        yield within("the same, memory", ours.megabytes, 1200, " MB")


def answers():
    shutil.rmtree(DATA / "results", ignore_errors=True)
    run(running(log(), "--goal 'read=/section-0/* > /section-1/*'"))
    commands = {
        name: f"export {name} results" for name in ("problems", "robots", "pages", "periods", "steps", "retention")
    }
    commands["query on all views"] = "query results 'SELECT page, count(DISTINCT user) FROM views GROUP BY page'"
    summarize, *others = race(
        "timeclust summarize results/events.npz -o flat.npz -q",
        *(f"timeclust {command} -o /dev/null -q" for command in commands.values()),
    )
    for name, each in zip(commands, others, strict=True):
        yield within(
            f"{name}, 10M lines ({each.seconds:.1f} s), over summarize", each.seconds / summarize.seconds, 1, "x"
        )


def first_run():
    logs = made("sample_logs", f"{sys.executable} {HERE.parent / 'docs' / 'sample_site.py'} sample_logs")
    first, later = afresh(f"env NUMBA_CACHE_DIR=results {running(logs)}", running(logs))
    work = f"the sample's first run ({first.seconds:.1f} s), over a later one"
    yield within(work, first.seconds / later.seconds, 8, "x")


def growth(work, small, large):
    return within(f"{work} ({small.seconds:.1f} s to {large.seconds:.1f} s)", large.seconds / small.seconds, 12, "x")


def awkward():
    logs = [made(f"slow-{n}.log", f"{WORKLOADS} slow_site {n} slow-{n}.log") for n in (10_000, 100_000)]
    yield growth("run --window 1h, 10,000 to 100,000 lines", *afresh(*(running(each, "--window 1h") for each in logs)))
    folders = [made(f"alike-{n}", f"{WORKLOADS} start_alike {log(50_000)} {n} alike-{n}") for n in (100, 1000)]
    yield growth("parse, 100 to 1,000 files with one first line", *race(*map(parsing, folders)))
    for form, name in (("urls", "URLs"), ("agents", "agents")):
        (ours,) = afresh(running(log(50_000, form)))
        yield within(f"run, 1M distinct {name}", ours.seconds, 10, " s")
        yield within("the same, memory", ours.megabytes, 600, " MB")


def sample():
    (ours,) = afresh(running(log(), "--sample 0.02"))
    yield within(f"run --sample 0.02, 10M lines ({ours.seconds:.1f} s), memory", ours.megabytes, 450, " MB")
    planted = made("planted.log", "timeclust synth log --users 200000 --pages 2000 -k 8 --visits 4 -q -o planted.log")
    for name, groups in ((planted, "8 planted groups"), (log(), "20 that overlap")):
        (index,) = run(f"{WORKLOADS} sample_agreement {name} 0.05").output
        yield f"labels by a 5% sample's model, {groups}", f"adjusted Rand index {index:.3f}", "0.95", index >= 0.95


def stream():
    shutil.rmtree(DATA / "results", ignore_errors=True)
    with subprocess.Popen(f"{LOGS} combined 500000 10", shell=True, stdout=subprocess.PIPE) as source:
        ours = run(running("-", "--sample 0.05"), source.stdout)
    yield within("run --sample 0.05, 100M streamed lines, memory", ours.megabytes, 1000, " MB")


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
    logs = {"main log": (log(50_000), log()), "browser log": (browser_log(25_000), browser_log())}
    for (title, pair), (stage, arguments) in itertools.product(logs.items(), stages.items()):
        commands = [f"timeclust {stage} {arguments.format(n=n, log=name)} -q" for n, name in enumerate(pair)]
        small, large = race(*commands)
        ratios = large.seconds / small.seconds, large.megabytes / small.megabytes
        figure = f"{large.seconds:.1f} s ({ratios[0]:.1f}x), {large.megabytes:,.0f} MB ({ratios[1]:.1f}x)"
        yield f"{stage}, {title}, against a tenth of it", figure, "at most 12x", max(ratios) <= 12


# In order. The last two leave whoever follows with cold caches.
BENCHMARKS = {
    **{each.__name__: each for each in (parse, formats, small_files, cluster)},
    "run": whole_run,
    **{each.__name__: each for each in (first_run, answers, awkward, sample, matrix, metacluster, append, scaling)},
    "traminer": against_traminer,
    **{each.__name__: each for each in (goaccess, stream)},
}

if __name__ == "__main__":
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # An installed package has its bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    DATA.mkdir(parents=True, exist_ok=True)
    # Compiles the kernels.
    for form in ("combined", "caddy", "docker", "cri", "litespeed"):
        afresh(running(log(5000, form), "--sample 0.9"))
    rows = []
    for name in sys.argv[1:] or BENCHMARKS:
        for *row, met in BENCHMARKS[name]():
            rows.append([*row, "yes" if met else "no"])
            print(*rows[-1], sep="; ", file=sys.stderr)
    print(tabulate(rows, ["Work", "Measured", "Target", "Met"], "github"))
