"""Small logs for tests, and plain views of the records."""

import gzip
import io
import json
import random
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

import timeclust
from timeclust.experiments.options import PlantedOptions
from timeclust.experiments.scores import adjusted_rand_index
from timeclust.experiments.synth_log import planted_log
from timeclust.export import tables
from timeclust.store.npz import write

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
START = datetime(2025, 3, 3, tzinfo=UTC)
HOUR, DAY = 3600, 86_400
TOPICS = ["garden", "forum", "shop", "jobs", "news", "video"]


def address(number):
    return f"198.18.{number // 250}.{number % 250 + 1}"


def line(user="192.0.2.1", page="/a", at=0, *, status=200, referrer="-", agent=BROWSER, method="GET"):
    """A Combined line, `at` seconds after START. A number stands for an address."""
    time = at if isinstance(at, datetime) else START + timedelta(seconds=int(at))
    user = user if isinstance(user, str) else address(user)
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S %z")
    return f'{user} - - [{stamp}] "{method} {page} HTTP/1.1" {status} 512 "{referrer}" "{agent}"\n'


def audiences(first_day, end_day, *topics):
    """Lines from 60 users of each topic, who read its 8 pages at its own time of day, on a third of the days."""
    visits = []
    for day in range(first_day, end_day):
        for topic in topics:
            rng, group = random.Random(f"{day} {topic}"), TOPICS.index(topic)
            for user in (user for user in range(60) if rng.random() < 0.3):
                at = day * DAY + group % 4 * 6 * HOUR + rng.randrange(5 * HOUR)
                for _ in range(rng.randint(3, 6)):
                    at += rng.randint(20, 90)
                    visits.append((at, 60 * group + user, f"/{topic}/p{rng.randrange(8)}"))
    return [line(user, page, at, referrer="https://www.example.org/") for at, user, page in sorted(visits)]


def write_log(path, lines):
    text = "".join(lines).encode()
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(gzip.compress(text) if str(path).endswith(".gz") else text)


def write_stages(logs, folder):
    events = timeclust.parse(logs)
    summary = timeclust.summarize(events)
    clusters = timeclust.cluster(summary)
    metaclusters = timeclust.metacluster(clusters)
    for record in (events, summary, clusters, metaclusters, timeclust.advise(events, metaclusters)):
        timeclust.save(record, folder / f"{record.kind}.npz")
    return folder


def n_views(path):
    return len(timeclust.load(path).views)


def report_in(folder):
    return json.loads(Path(folder, "report.json").read_bytes())


def events_of(lines, **options):
    text = lines if isinstance(lines, bytes) else "".join(lines).encode(errors="surrogateescape")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "access.log")).write_bytes(text)
        return timeclust.parse(path, **options)


def summary_of(lines, **options):
    return timeclust.summarize(events_of(lines), **options)


def views(events):
    """(user, time, site, page), in order of time."""
    return [tuple(row) for row in tables.views(events)][1:]


def counts(summary):
    """(user, page, window, frame, views)."""
    return [tuple(row) for row in tables.counts(summary)][1:]


def removed(summary):
    return {step.name: step.removed for step in summary.funnel if step.removed}


def planted(**options):
    """A planted log's bytes, and each user's true group."""
    chunks, labels = planted_log(PlantedOptions(**options))
    return b"".join(chunks), dict(zip(labels["user"], labels["cluster"], strict=True))


def sparse(**options):
    """A sparse planted log's events, each user's true group, and the best possible guess at it."""
    chunks, labels = planted_log(PlantedOptions(sparse=True, **options))
    groups = (dict(zip(labels["user"], labels[name], strict=True)) for name in ("cluster", "likeliest"))
    return events_of(b"".join(chunks)), *groups


def agreement(labels, summary, truth):
    """The adjusted Rand index, among the users who have a label."""
    true = np.unique([truth[user] for user in summary.users.tolist()], return_inverse=True)[1]
    return adjusted_rand_index(true[labels > 0], labels[labels > 0])


def as_bytes(record):
    write(record, buffer := io.BytesIO())
    return buffer.getvalue()


def table(text):
    header, *rows = (row.split("\t") for row in text.removesuffix("\n").split("\n"))
    return [dict(zip(header, row, strict=True)) for row in rows]


def fullest_file(folder, kinds):
    return next(file for kind in kinds if (file := folder / f"{kind.kind}.npz").exists())
