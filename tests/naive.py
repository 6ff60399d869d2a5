"""Slow, obvious versions, written from the papers' equations. Nothing here imports timeclust."""

import itertools
import re
from datetime import datetime

import numpy as np


def distance(x, y):
    return float(((x - y) ** 2).sum())


def largest_distance(table):
    return max(distance(x, y) for x in table for y in table)


def sum_of_squares(table, labels):
    return sum(distance(x, table[labels == j].mean(axis=0)) for j in set(labels) for x in table[labels == j])


def r_squared(table, labels):
    return max(0, 1 - sum_of_squares(table, labels) / sum_of_squares(table, np.zeros_like(labels)))


def profile(table):
    roots = np.sqrt(table)
    return roots / np.linalg.norm(roots.reshape(len(roots), -1), axis=1).reshape(-1, *[1] * (table.ndim - 1))


def objective(algorithm, ptv, alpha, scale):
    """A function from labels to the algorithm's objective."""
    scaled = (lambda table: profile(table).astype(np.float32).astype(float)) if scale == "profile" else np.asarray
    pv, tv, ptv = scaled(ptv.sum(axis=2)), scaled(ptv.sum(axis=1)), scaled(ptv)
    if algorithm == "pages":
        return lambda labels: sum_of_squares(pv, labels)
    if algorithm == "binding":
        return lambda labels: sum_of_squares(ptv, labels)
    if algorithm == "balanced":
        return lambda labels: 1 - r_squared(pv, labels) ** alpha * r_squared(tv, labels) ** (1 - alpha)
    max_dp, max_dt = largest_distance(pv), largest_distance(tv)
    return lambda labels: (
        alpha * sum_of_squares(pv, labels) / max_dp + (1 - alpha) * sum_of_squares(tv, labels) / max_dt
    )


def reassign_once(objective, labels):
    """Algorithm 1, lines 10 to 18: recompute the objective for every candidate move."""
    labels = labels.copy()
    lowest = objective(labels)
    for user in range(len(labels)):
        if np.sum(labels == labels[user]) > 1:
            for cluster in range(labels.max() + 1):
                trial = labels.copy()
                trial[user] = cluster
                if (value := objective(trial)) < lowest - 1e-10:
                    labels, lowest = trial, value
    return labels


def silhouette(table, labels):
    widths = []
    for user, x in enumerate(table):
        distances = np.array([distance(x, y) ** 0.5 for y in table])
        own = labels == labels[user]
        inside = distances[own].sum() / max(1, own.sum() - 1)
        outside = min(distances[labels == other].mean() for other in set(labels) - {labels[user]})
        widths.append((outside - inside) / max(inside, outside) if own.sum() > 1 else 0)
    return np.mean(widths)


def mixture_step(tables, weights, priors, shares, distributions):
    """One step of expectation-maximisation, with the objective before it. `tables` are user by feature."""
    sites = [table.sum(axis=0) / table.sum() for table in tables]
    value, memberships = np.log(shares).sum(), []
    for weight, prior, site, chances in zip(weights, priors, sites, distributions, strict=True):
        value += weight * sum(prior * (site * np.log(group / site)).sum() for group in chances)
    for user in range(len(tables[0])):
        joint = shares.copy()
        for weight, table, chances in zip(weights, tables, distributions, strict=True):
            joint *= np.prod(chances ** (weight * table[user]), axis=1)
        value += np.log(joint.sum())
        memberships.append(joint / joint.sum())
    memberships = np.array(memberships)
    counts = [memberships.T @ table + prior * site for table, prior, site in zip(tables, priors, sites, strict=True)]
    sizes = memberships.sum(axis=0) + 1
    return value, memberships, sizes / sizes.sum(), [each / each.sum(axis=1, keepdims=True) for each in counts]


def filled(states, from_nearest):
    active = [window for window, state in enumerate(states) if state]

    def source(window):
        earlier = [each for each in active if each <= window] or active[:1]
        return min(active, key=lambda each: abs(each - window)) if from_nearest else earlier[-1]

    return [states[source(window)] for window in range(len(states))]


def lru_hits(pages, budget):
    cache, hits = [], 0
    for page in pages:
        hits += page in cache
        cache = [page, *(other for other in cache if other != page)][:budget]
    return hits


_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_LINE = re.compile(rf"(?:(\S+):\d+ )?(\S+) - .*? \[(\S+ [+-]\d+)\] {_QUOTED} (\d+) (?:\d+|-)(?: {_QUOTED} {_QUOTED})?")


def parse(text):
    """The views of Common, Combined and vhost lines with plain paths, and the number of malformed lines."""
    views, malformed = [], 0
    for line in filter(None, map(str.strip, text.split("\n"))):
        if not (found := _LINE.fullmatch(line)):
            malformed += 1
            continue
        site, user, stamp, request, status, _, agent = found.groups("")
        method, url, _ = request.split(" ")
        path = re.sub("/+", "/", re.split("[?#]", re.sub(r"\\(.)", r"\1", url))[0])
        is_page = not path.lower().endswith((".css", ".png")) and path != "/robots.txt"
        if method in ("GET", "POST") and status in ("200", "304") and is_page and "Googlebot" not in agent:
            time = datetime.strptime(stamp, "%d/%b/%Y:%H:%M:%S %z")
            page = site.lower() + re.sub(r"/index\.html$", "/", path)
            views.append((user.lower(), int(time.timestamp()), time.utcoffset().total_seconds() // 60, page))
    return views, malformed


def optimal_matching(left, right, substitution, indel):
    """The textbook table."""
    table = np.add.outer(np.arange(len(left) + 1), np.arange(len(right) + 1)) * float(indel)
    for i, j in np.ndindex(len(left), len(right)):
        swapped = table[i, j] + substitution[left[i]][right[j]]
        table[i + 1, j + 1] = min(swapped, table[i, j + 1] + indel, table[i + 1, j] + indel)
    return table[-1, -1]


def pam(matrix, k):
    """Kaufman and Rousseeuw's: add the best medoid k times, then make the best swap while one gains."""

    def total(medoids):
        return matrix[medoids].min(axis=0).sum()

    medoids, rows = [], range(len(matrix))
    for _ in range(k):
        medoids = min(([*medoids, row] for row in rows if row not in medoids), key=total)
    while True:
        best = min(([*medoids[:at], row, *medoids[at + 1 :]] for at in range(k) for row in rows), key=total)
        if total(best) >= total(medoids):
            return medoids
        medoids = best


def silhouette_of_distances(matrix, labels):
    widths = []
    for row, own in zip(matrix, labels, strict=True):
        size = np.sum(labels == own)
        inside = row[labels == own].sum() / max(1, size - 1)
        outside = min(row[labels == other].mean() for other in set(labels) - {own})
        widths.append((outside - inside) / max(inside, outside) if size > 1 else 0)
    return np.mean(widths)


def pattern_of(page):
    token = r"\d+|(?=[a-f-]*\d)[\da-f-]{8,}|(?=[a-z_]*\d)\w{16,}"
    ids = rf"(?i)(?<=/)(?:{token})(?=(?:\.\w{{1,5}})?(?:[/?]|$))|(?<==)[^&]+"
    return re.sub(ids, ":id", page) if len(page) < 2000 else page


def without_last_slash(page):
    return re.sub(r"^([^/?]*/[^?]*[^/?])/(?=\?|$)", r"\1", page)


def folded_at(depth, page):
    parts = page.partition("?")[0].split("/", depth + 1)
    return "/".join([*parts[:-1], "*"]) if len(parts) > depth + 1 else page


def way_up(page):
    """A page, and each name that it is folded to in turn."""
    names = [page, pattern_of(page)]
    for depth in range(8, -1, -1):
        names.append(folded_at(depth, names[-1]))
    return [*names, "/*"]


def counts(views):
    """Views, readings and visits by user, page, window and frame, from sorted rows of those and the time."""
    visits, cells = [], {}
    for before, view in zip([None, *views], views, strict=False):
        if not before or before[0] != view[0] or view[4] - before[4] > 1800:
            visits.append([])
        visits[-1].append(view[:4])
    for visit in visits:
        pages = [cell[1] for cell in visit]
        for place, cell in enumerate(visit):
            reading = min(1, 6 / len(set(pages))) / pages.count(cell[1])
            cells[cell] = cells.get(cell, 0) + np.array([1, reading, place == 0])
    return [[*cell, *amounts] for cell, amounts in sorted(cells.items())]


def ward(table, labels, k):
    """Join the pair of clusters that leaves the least sum of squares, until there are k."""
    while len(set(labels)) > k:
        joined = [np.where(labels == gone, into, labels) for gone, into in itertools.combinations(set(labels), 2)]
        labels = min(joined, key=lambda each: sum_of_squares(table, np.unique(each, return_inverse=True)[1]))
    return labels
