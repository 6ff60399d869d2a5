"""The benchmarks' logs: twenty lines a user, 60% of them assets, from audiences whose interests overlap.

    python benchmarks/logs.py FORM USERS [PARTS] > FILE

Each part has its own users, so that a log of any size can be streamed.
"""

import json
import sys
import time

import numpy as np

START, DAYS, PAGES, AUDIENCES, ASSETS = 1_740_960_000, 56, 2000, 20, 300
SITE = "https://www.example.org"
SYSTEMS = ("Windows NT 10.0; Win64; x64", "Macintosh; Intel Mac OS X 10_15_7", "X11; Linux x86_64", "Linux; Android 14")
BROWSER = "Mozilla/5.0 ({}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{}.0.{}.0 Safari/537.36"
ROBOT = "Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example/)"
OUTSIDE = ["-", "-", "https://www.google.com/", "https://duckduckgo.com/", "https://news.example.net/item?id=4711"]
QUERIES = ["", "?utm_source=newsletter&utm_medium=email&utm_campaign=spring", "?page=2"]
KINDS = ("css", "js?v=3", "png", "jpg", "webp", "svg", "woff2")


def interests():
    """Each audience reads its own hundred pages, two other audiences', and those that everyone reads."""
    rng, section = np.random.default_rng(0), PAGES // AUDIENCES
    shares, zipf = np.zeros((AUDIENCES, AUDIENCES, section)), 1 / np.arange(1, section + 1)
    for audience in range(AUDIENCES):
        for other, weight in zip([audience, *rng.choice(AUDIENCES, 2), 0], (0.5, 0.2, 0.15, 0.15), strict=True):
            shares[audience, other] += weight * zipf / zipf.sum()
    return shares.reshape(AUDIENCES, PAGES).cumsum(axis=1)


def requests(n_users, part):
    """Time, user, URL, query, status and referrer, in order of time. A referrer is a page, or else from OUTSIDE."""
    rng = np.random.default_rng(part)
    audience = rng.choice(AUDIENCES, n_users, p=(sizes := np.arange(3, AUDIENCES + 3) ** -0.7) / sizes.sum())
    visitor = np.repeat(np.arange(n_users), rng.geometric(0.4, n_users))
    hour = rng.normal(audience[visitor] % 4 * 5 + 6, 3) % 24
    starts = START + rng.integers(0, DAYS, len(visitor)) * 86_400 + (hour * 3600).astype(int)
    visit = np.repeat(np.arange(len(visitor)), rng.geometric(1 / 3.2, len(visitor)))
    user, first, elapsed = visitor[visit], np.diff(visit, prepend=-1) > 0, rng.integers(8, 150, len(visit)).cumsum()
    at = starts[visit] + elapsed - np.maximum.accumulate(elapsed * first)
    ladder = (interests() + np.arange(AUDIENCES)[:, None]).ravel()
    page = np.searchsorted(ladder, audience[user] + rng.random(len(user))) % PAGES
    referrer = np.where(first, PAGES + rng.integers(0, len(OUTSIDE), len(user)), np.roll(page, 1))
    query = rng.choice(len(QUERIES), len(user), p=[0.9, 0.05, 0.05])
    views = np.array(
        [at, user, page, query, rng.choice([200, 304, 301, 404], len(user), p=[0.95, 0.02, 0.02, 0.01]), referrer]
    )
    # A visit's first page brings most of the assets.
    of = np.repeat(np.arange(len(user)), np.where(first, 2 + rng.poisson(1.26, len(user)), rng.poisson(0.7, len(user))))
    asset = PAGES + (ASSETS * rng.random(len(of)) ** 3).astype(int)
    assets = np.array([at[of] + 1, user[of], asset, 0 * of, rng.choice([200, 304], len(of), p=[0.8, 0.2]), page[of]])
    lines = np.concatenate([views, assets], axis=1)
    return lines[:, np.argsort(lines[0], kind="stable")].T


def entries(n_users, part, distinct):
    """Lists of requests as text. With `distinct`, each URL or agent occurs once."""
    pages = [f"/section-{page // 100}/how-to-grow-plant-{page % 100}" for page in range(PAGES)]
    urls = pages + [f"/static/build/part-{asset}.{KINDS[asset % len(KINDS)]}" for asset in range(ASSETS)]
    referrers = [SITE + page for page in pages] + OUTSIDE
    agents = [BROWSER.format(system, 100 + n % 36, 6000 + n) for system in SYSTEMS for n in range(250)]
    # Reserved addresses, in no order.
    numbers = (np.arange(n_users) + part * n_users) * 2_654_435_761 % (1 << 28) + (240 << 24)
    users = [".".join(map(str, number.to_bytes(4))) for number in numbers.tolist()]
    lines = requests(n_users, part)
    for start in range(0, len(lines), 50_000):
        chunk = []
        for line, (at, user, url, query, status, referrer) in enumerate(lines[start : start + 50_000].tolist(), start):
            path = f"{pages[url % PAGES]}/item-{line}" if distinct == "urls" else urls[url]
            agent = ROBOT if user % 50 == 0 else agents[user % len(agents)]
            agent += f" Build/{line}" * (distinct == "agents")
            size = 900 + url * 37 % 90_000
            chunk.append((at, users[user], path + QUERIES[query], status, size, referrers[referrer], agent))
        yield chunk


class Clock(dict):
    def __init__(self, form):
        self.form = form

    def __missing__(self, at):
        if len(self) > 100_000:
            self.clear()
        return self.setdefault(at, time.strftime(self.form, time.gmtime(at)))


CLF, ISO, SYSLOG = Clock("%d/%b/%Y:%H:%M:%S +0000"), Clock("%Y-%m-%dT%H:%M:%S"), Clock("%b %e %H:%M:%S")
SLASHED = Clock("%Y/%m/%d %H:%M:%S")


def combined(at, user, url, status, size, referrer, agent):
    return f'{user} - - [{CLF[at]}] "GET {url} HTTP/1.1" {status} {size} "{referrer}" "{agent}"\n'


def docker(at, *rest):
    text = json.dumps(combined(at, *rest)).replace("&", "\\u0026")
    return f'{{"log":{text},"stream":"stdout","time":"{ISO[at]}.{at * 7919 % 10**9:09}Z"}}\n'


def cri(at, *rest):
    return f"{ISO[at]}.{at * 7919 % 10**9:09}Z stdout F {combined(at, *rest)}"


def syslog(at, *rest):
    return f"{SYSLOG[at]} web1 nginx[812]: {combined(at, *rest)}"


def caddy(at, user, url, status, size, referrer, agent):
    """Go writes a map's keys in any order."""
    headers = [f'"User-Agent":["{agent}"]', '"Accept":["text/html,*/*;q=0.8"]', '"Accept-Encoding":["gzip, br"]']
    headers += ['"Accept-Language":["en-GB,en;q=0.9"]', *[f'"Referer":["{referrer}"]'] * (referrer != "-")]
    turn = (at + size) % len(headers)
    return (
        f'{{"level":"info","ts":{at}.{500_000 + size},"logger":"http.log.access.log0","msg":"handled request",'
        f'"request":{{"remote_ip":"{user}","remote_port":"{30_000 + at % 30_000}","client_ip":"{user}",'
        f'"proto":"HTTP/2.0","method":"GET","host":"www.example.org","uri":"{url}",'
        f'"headers":{{{",".join(headers[turn:] + headers[:turn])}}},'
        '"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2","server_name":"www.example.org"}},'
        f'"bytes_read":0,"user_id":"","duration":0.000{size},"size":{size},"status":{status},'
        '"resp_headers":{"Server":["Caddy"],"Content-Type":["text/html; charset=utf-8"]}}\n'
    )


def console(at, *rest):
    """Caddy's form for a terminal, in which only the last part is JSON."""
    fields = json.loads(caddy(at, *rest))
    start = [fields.pop(key) for key in ("ts", "level", "logger", "msg")]
    return f"{SLASHED[at]}.500\tINFO\t{start[2]}\t{start[3]}\t{json.dumps(fields)}\n"


def litespeed(*request):
    return f'"{combined(*request)[:-1]}"\n'


def haproxy(at, user, url, status, size, referrer, agent):
    captures = f"www.example.org|{referrer.strip('-')}|{agent}"
    return (
        f"{SYSLOG[at]} lb1 haproxy[311]: {user}:{30_000 + at % 30_000} [{CLF[at][:-6]}.120] public~ web/node1 "
        f'0/0/1/9/10 {status} {size} - - ---- 3/3/0/0/0 0/0 {{{captures}}} "GET {url} HTTP/1.1"\n'
    )


if __name__ == "__main__":
    form, n_users, n_parts = (*sys.argv[1:], 1)[:3]
    write = combined if form in ("urls", "agents") else globals()[form]
    for part in range(int(n_parts)):
        for chunk in entries(int(n_users), part, form):
            sys.stdout.write("".join([write(*entry) for entry in chunk]))
