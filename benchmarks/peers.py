"""The peers, each doing timeclust's job with its best settings. Run as `python peers.py NAME ARGS`."""

import os
import subprocess
import sys
import time

ASSET = r"(?i)\.(css|js|mjs|map|png|jpe?g|gif|webp|avif|svg|ico|woff2?|ttf|mp4)$"
ROBOT = "bot|Bot|crawl|spider|curl|Wget|python"


def polars(log):
    """Views as user, time and page. The streaming engine is the faster one, and strings are cut before use."""
    import polars as pl

    names = ["user", "ident", "auth", "time", "zone", "request", "status", "size", "referrer", "agent"]
    schema = dict.fromkeys(names, pl.String) | {"status": pl.Int16}
    request = pl.col("request").str.split_exact(" ", 2).struct
    offset = pl.col("zone").str.slice(0, 5).cast(pl.Int32)
    views = (
        pl.scan_csv(f"{log}/*" if os.path.isdir(log) else log, separator=" ", has_header=False, schema=schema)
        .filter(pl.col("status").is_in([200, 304]))
        .with_columns(method=request.field("field_0"), page=request.field("field_1").str.splitn("?", 2).struct[0])
        .filter(pl.col("method").is_in(["GET", "POST"]), ~pl.col("page").str.contains(ASSET))
        .filter(pl.col("page") != "/robots.txt", ~pl.col("agent").str.contains_any(ROBOT.split("|")))
        .select(
            pl.col("user").cast(pl.Categorical),
            pl.col("time").str.strptime(pl.Datetime("ms"), "[%d/%b/%Y:%H:%M:%S", cache=False).dt.epoch("s")
            - offset * 36,
            pl.col("page").cast(pl.Categorical),
        )
        .collect(engine="streaming")
    )
    print(len(views))


def polars_caddy(log):
    """With a schema of only the keys that it needs."""
    import polars as pl

    request = dict.fromkeys(["client_ip", "method", "host", "uri"], pl.String)
    request["headers"] = pl.Struct({"User-Agent": pl.List(pl.String)})
    agent = pl.col("headers").struct.field("User-Agent").list.first()
    views = (
        pl.scan_ndjson(
            log, schema={"ts": pl.Float64, "request": pl.Struct(request), "status": pl.Int16}, batch_size=16384
        )
        .filter(pl.col("status").is_in([200, 304]))
        .unnest("request")
        .with_columns(page=pl.col("uri").str.splitn("?", 2).struct[0])
        .filter(pl.col("method").is_in(["GET", "POST"]), ~pl.col("page").str.contains(ASSET))
        .filter(pl.col("page") != "/robots.txt", ~agent.str.contains_any(ROBOT.split("|")))
        .select(pl.col("ts").cast(pl.Int64), pl.col("client_ip", "host", "page").cast(pl.Categorical))
        .collect(engine="streaming")
    )
    print(len(views))


def duckdb(log):
    import duckdb

    columns = "user ident auth stamp zone request status size referrer agent".split()  # noqa: SIM905
    types = {name: "SMALLINT" if name == "status" else "VARCHAR" for name in columns}
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    connection.execute(
        f"""CREATE TABLE views AS
        SELECT "user", epoch(strptime(stamp, '[%d/%b/%Y:%H:%M:%S')) - left(zone, 5)::INT * 36 AS time, page
        FROM (SELECT *, split_part(split_part(request, ' ', 2), '?', 1) AS page
              FROM read_csv(?, delim = ' ', header = false, auto_detect = false, columns = {types}))
        WHERE status IN (200, 304) AND (request LIKE 'GET %' OR request LIKE 'POST %') AND page != '/robots.txt'
          AND NOT regexp_matches(page, '{ASSET}') AND NOT regexp_matches(agent, '{ROBOT}')""",
        [log],
    )
    print(connection.execute("SELECT count(*) FROM views").fetchone()[0])


def goaccess(log):
    """With every panel off but visitors, hosts and requests, and a thread for each CPU where it has threads."""
    panels = "REQUESTS_STATIC NOT_FOUND OS BROWSERS VISIT_TIMES VIRTUAL_HOSTS REFERRERS REFERRING_SITES KEYPHRASES"
    panels += " STATUS_CODES REMOTE_USER CACHE_STATUS GEO_LOCATION MIME_TYPE TLS_TYPE"
    command = ["goaccess", log, "--log-format=COMBINED", "--no-progress", "--no-query-string", "-o", "goaccess.json"]
    if b"--jobs" in subprocess.run(["goaccess", "--help"], capture_output=True).stdout:
        command.append(f"--jobs={os.cpu_count()}")
    subprocess.run([*command, *(f"--ignore-panel={name}" for name in panels.split())], check=True, capture_output=True)


def kmeans(summary, k):
    """Prints the seconds that `KMeans.fit` alone takes on the profile matrix, and its objective."""
    import numpy as np
    from scipy import sparse
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    import timeclust

    counts = timeclust.load(summary).counts
    matrix = normalize(sparse.csr_array((counts.views.astype(np.float32), (counts.user, counts.page))).sqrt())
    start = time.perf_counter()
    model = KMeans(int(k), n_init=5, random_state=0).fit(matrix)
    seconds = time.perf_counter() - start
    # Its own figure is summed in single precision, which is off by more than the target allows.
    members = sparse.csr_array((np.ones(matrix.shape[0]), (model.labels_, np.arange(matrix.shape[0]))))
    sums = (members @ matrix.astype(float)).toarray()
    print(seconds, matrix.astype(float).power(2).sum() - ((sums**2).sum(axis=1) / np.bincount(model.labels_)).sum())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
