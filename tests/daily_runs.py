"""A folder kept by cron, for a site whose audiences come and go. Run this file to try a whole year."""

import gzip
import logging
import random
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from click.testing import CliRunner
from helpers import DAY, HOUR, address, line

import timeclust
from timeclust.cli.main import cli
from timeclust.experiments.scores import adjusted_rand_index

# Each audience's hour, and the shares of the whole period at which it arrives and leaves.
AUDIENCES = {
    "garden": (8, 0, 1),
    "forum": (20, 0, 0.3),
    "shop": (13, 0, 0.7),
    "jobs": (9, 0.2, 1),
    "video": (21, 0.38, 0.85),
    "news": (7, 0.72, 1),
}
RELAUNCH, USERS_EACH = 0.55, 10_000


def day_of_log(day, n_days, seed):
    """Regulars and passers-by. The site's articles turn over, and at the relaunch every URL changes."""
    rng, visits = random.Random(f"{seed} {day}"), []
    for number, (name, (hour, arrives, leaves)) in enumerate(AUDIENCES.items()):
        busy = (arrives <= day / n_days < leaves) * (0.6 if day % 7 > 4 else 1) * rng.lognormvariate(0, 0.25)
        regulars = [user for user in range(30) if rng.random() < 0.3 * busy]
        for user in regulars + [30 + 25 * day + n for n in range(min(25, round(8 * busy)))]:
            at = day * DAY + int(min(23, max(0, rng.gauss(hour, 2))) * HOUR)
            folder = name if day / n_days < RELAUNCH else f"en/{name}s"
            articles = [f"/{folder}/story-{chr(97 + (day // 20 + n) % 26)}" for n in rng.sample(range(8), 5)]
            for page in ["/"] * (rng.random() < 0.3) + articles[: rng.choice((1, 2, 2, 3, 3, 5))]:
                visits.append((at := at + rng.randint(20, 90), number * USERS_EACH + user, page))
    return "".join(line(user, page, at, referrer="https://www.example.org/") for at, user, page in sorted(visits))


def rotate(logs):
    for age in (3, 2):
        if (logs / f"access.log.{age}.gz").exists():
            (logs / f"access.log.{age}.gz").replace(logs / f"access.log.{age + 1}.gz")
    if (logs / "access.log.1").exists():
        (logs / "access.log.2.gz").write_bytes(gzip.compress((logs / "access.log.1").read_bytes()))
    if (logs / "access.log").exists():
        (logs / "access.log").replace(logs / "access.log.1")


def main_audiences(ids, audiences):
    """Each id's audience, where one has most of its members, and more than a few strays."""
    members = defaultdict(Counter)
    for id_, audience in zip(ids, audiences, strict=True):
        members[id_][audience] += 1
    return {id_: name for id_, own in members.items() for name, n in own.items() if id_ and n > max(9, own.total() / 2)}


def keep_folder(place, n_days, retain, days_a_run=1, days_a_check=30, seed=0):
    """Gives each check's agreement with a fresh run, and the audiences and names that each id ever had."""
    logs, out = Path(place, "logs"), Path(place, "out")
    logs.mkdir()
    audience_of = {address(n * USERS_EACH + user): name for n, name in enumerate(AUDIENCES) for user in range(9500)}
    agreement, audiences, names = [], defaultdict(set), defaultdict(set)
    for end in range(days_a_run, n_days + 1, days_a_run):
        rotate(logs)
        (logs / "access.log").write_text("".join(day_of_log(day, n_days, seed) for day in range(end - days_a_run, end)))
        arguments = ["run", str(logs), "-o", str(out), "--retain", retain, "-q", "-j", "1"]
        assert CliRunner().invoke(cli, arguments, catch_exceptions=False).exit_code == 0
        if not (out / "metaclusters.npz").exists():
            continue
        kept = timeclust.load(out / "metaclusters.npz")
        true = [audience_of[user] for user in kept.clusters.summary.users.tolist()]
        owners = {"cluster": true, "state": [true[user] for user in kept.clusters.states.user], "metacluster": true}
        for kind, labels in labels_of(kept).items():
            for id_, audience in main_audiences(labels.tolist(), owners[kind]).items():
                audiences[kind, id_].add(audience)
        for id_, name in kept.clusters.groups.names.items():
            names[id_].add(name)
        if end % days_a_check == 0:
            fresh = labels_of(timeclust.metacluster(timeclust.cluster(timeclust.summarize(out / "events.npz"))))
            scores = {kind: agreeing(labels, fresh[kind]) for kind, labels in labels_of(kept).items()}
            agreement.append(scores)
    return agreement, audiences, names


def labels_of(result):
    return {"cluster": result.clusters.labels, "state": result.clusters.states.state, "metacluster": result.labels}


def agreeing(kept, fresh):
    return adjusted_rand_index(kept[fresh > 0], fresh[fresh > 0])


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as folder:
        scores, had, named = keep_folder(folder, 365, "30d", seed=int(sys.argv[1]) if sys.argv[1:] else 0)
    for month, each in enumerate(scores, 1):
        print(f"month {month:2}:", ", ".join(f"{kind} {score:.2f}" for kind, score in each.items()))
    print("ids given:", dict(Counter(kind for kind, _ in had)))
    print("ids that moved:", {id_: each for id_, each in had.items() if len(each) > 1})
    print("clusters' names:", dict(named))
