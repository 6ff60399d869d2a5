"""Logs in layouts that have no name: the right views, or a refusal that names the cause."""

import json
import random
from datetime import timedelta
from pathlib import Path

import pytest
from helpers import BROWSER, START, events_of, line, views, write_log
from hypothesis import given, settings
from hypothesis import strategies as st

import timeclust
from timeclust import DataError

pytestmark = pytest.mark.kernels

CHROME = (
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Mobile Safari/537.36"
)
ROBOTS = ["Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.example.com/bot.html)", "curl/8.5.0"]
TIMES = [
    *("%d/%b/%Y:%H:%M:%S +0000", "%Y-%m-%dT%H:%M:%S+00:00", "%Y-%m-%dT%H:%M:%S.250Z", "%Y-%m-%d %H:%M:%S"),
    *("%d/%b/%Y %H:%M:%S", "%d/%b/%Y:%H:%M:%S.250", "%Y-%m-%d %H:%M:%S.250 +0000 UTC", "{epoch}", "{epoch}250"),
]
# The names that a field may have. The last of each is one that timeclust does not know.
NAMES = {
    "time": ["time", "timestamp", "eventTime", "when"],
    "client": ["remote_addr", "clientIP", "ip", "from"],
    "forwarded": ["xff", "http_x_forwarded_for", "X-Forwarded-For", "chain"],
    "site": ["host", "http_host", "RequestHost", "where"],
    "request": ["request", "req_line", "what"],
    "method": ["method", "httpMethod", "how"],
    "url": ["uri", "request_uri", "path", "resource"],
    "status": ["status", "statusCode", "result"],
    "referrer": ["referer", "http_referrer", "came"],
    "agent": ["user_agent", "ua", "httpUserAgent", "browser"],
    "size": ["bytes", "body_bytes_sent", "length"],
    "seconds": ["rt", "upstream_response_time"],
    "upstream": ["upstream_addr", "backend"],
    "upstream status": ["upstream_status"],
    "server": ["server_addr", "local_ip"],
    "machine": ["hostname", "node"],
    "script": ["script_name", "handler"],
    "cache": ["cache", "edge_result"],
    "protocol": ["protocol"],
    "tls": ["ssl_protocol"],
    "id": ["request_id", "trace"],
    "port": ["remote_port", "port"],
}
NEEDED = ["time", "client", "status"]


def made_up_requests(rng, is_proxied):
    requests, at = [], 0
    for visit in range(12):
        user = rng.choice([f"203.0.113.{visit + 1}", f"2001:db8::{visit + 1}"])
        site, agent = rng.choice(["www.example.com", "shop.example.com"]), rng.choice([BROWSER, CHROME] * 2 + ROBOTS)
        page, referrer = f"/guides/p{rng.randrange(9)}", rng.choice(["-", "https://search.example.net/"])
        for url in (page + rng.choice(["", "?utm_source=mail&x=1"]), "/site.css", rng.choice(["/", "/tea", "/gone"])):
            at += rng.randint(1, 40)
            status = 404 if url == "/gone" else rng.choice([200, 200, 200, 304, 301])
            requests.append(
                {
                    "time": START + timedelta(seconds=at),
                    "client": "10.0.0.2" if is_proxied else user,
                    "forwarded": rng.choice([user, f"{user}, 10.0.0.9"]) if is_proxied else "-",
                    "site": site,
                    "method": rng.choice(["GET"] * 8 + ["HEAD", "POST"]),
                    "url": url,
                    "status": status,
                    "referrer": referrer,
                    "agent": agent,
                    "size": rng.choice([0, 404, 512, 2048, 70_211]),
                    "seconds": f"0.{rng.randrange(1000):03}",
                    "upstream": rng.choice(["10.1.0.7:8080", "10.1.0.8:8080"]),
                    "upstream status": rng.choice([status, "-"]),
                    "server": "198.51.100.80",
                    "machine": f"web{rng.randint(1, 2)}.example.net",
                    "script": "/index.php",
                    "cache": rng.choice(["HIT", "MISS", "-"]),
                    "protocol": "HTTP/1.1",
                    "tls": "TLSv1.3",
                    "id": f"{rng.getrandbits(64):016x}",
                    "port": rng.randint(1024, 65_000),
                    "user": user,
                }
            )
            referrer = f"https://{site}{page}"
    return requests


def in_random_layout(seed):
    """A log's lines, and the views that its fields show."""
    rng = random.Random(seed)
    requests = made_up_requests(rng, is_proxied=rng.random() < 0.4)
    fields = [*NEEDED, *rng.choice([["request"], ["method", "url"]])]
    optional = [name for name in NAMES if name not in (*NEEDED, "request", "method", "url")]
    fields += [name for place, name in enumerate(optional) if rng.random() < (0.75 if place < 5 else 0.25)]
    if rng.random() < 0.6:
        rng.shuffle(fields)
    names, time_form = {field: rng.choice(NAMES[field]) for field in fields}, rng.choice(TIMES)
    separator, labelled = rng.choice([" ", " ", " ", "\t", "|", " | ", ",", "json", "json", "json"]), rng.random()
    forms = {}
    for field in fields:
        must_quote = separator == "," and field in ("agent", "forwarded")
        form = (
            '"{}"' if must_quote or rng.random() < 0.5 else "[{}]" if field == "time" and rng.random() < 0.5 else "{}"
        )
        forms[field] = f"{names[field]}={form}" if labelled < 0.25 or (labelled < 0.5 and rng.random() < 0.4) else form
    inner = {field for field in fields if labelled < 0.3 and rng.random() < 0.5}

    lines, expected = [], []
    for request in requests:
        time = request["time"]
        values = request | {"request": f"{request['method']} {request['url']} HTTP/1.1"}
        values["time"] = time.strftime(time_form.format(epoch=int(time.timestamp())))
        if separator == "json":
            entry = {names[field]: values[field] for field in fields if field not in inner}
            lines.append(json.dumps(entry | {"http": {names[field]: values[field] for field in sorted(inner)}}) + "\n")
        else:
            lines.append(separator.join(forms[field].format(values[field]) for field in fields) + "\n")
        is_robot = "agent" in fields and request["agent"] in ROBOTS
        if request["method"] != "HEAD" and request["status"] in (200, 304) and not is_robot:
            user = request["user" if "forwarded" in fields else "client"]
            site, page = request["site"] if "site" in fields else "", request["url"].partition("?")[0]
            expected += [(user, f"{time:%Y-%m-%dT%H:%M:%SZ}", site, page)] if page != "/site.css" else []
    return lines, expected


def is_read(seed):
    """Fails on a wrong count, and is False for a refusal."""
    lines, expected = in_random_layout(seed)
    try:
        events = events_of(lines)
    except DataError as error:
        if "could be the" in str(error) or "which no field" in str(error):
            return False
        raise
    assert (views(events), events.malformed) == (expected, 0), lines[0]
    return True


@settings(max_examples=settings.default.max_examples // 4)
@given(st.integers(0, 1 << 32))
@pytest.mark.slow
def test_no_layout_gives_a_wrong_count(seed):
    is_read(seed)


@pytest.mark.slow
def test_nearly_every_layout_is_read():
    assert sum(map(is_read, range(150))) >= 140


LINES = [line(user, f"/p{user % 7}", 60 * user, agent=ROBOTS[0] if user % 5 == 0 else BROWSER) for user in range(900)]


def behind_proxy(text):
    client, rest = text.rstrip().split(" ", 1)
    return f'10.0.0.2 {rest} xff="{client}"\n'


@pytest.mark.parametrize("n_before", [300, 890])
@pytest.mark.parametrize(
    "changed",
    [behind_proxy, lambda text: text.replace('] "', '] "TLSv1.3" "'), lambda text: text.replace(' "-" ', " ")],
    ids=["a forwarded list", "a field before the request", "no referrer"],
)
def test_a_field_that_is_added_partway_is_read(changed, n_before):
    lines = LINES[:n_before] + list(map(changed, LINES[n_before:]))
    assert views(events_of(lines)) == views(events_of(LINES))


def visits_to_two_sites(form):
    """Among more health checks, which give an address as the site."""
    check = {"ip": "10.0.0.9", "site": "10.0.1.4", "url": "/healthz", "referrer": "-", "agent": "ELB-HealthChecker/2.0"}
    requests = []
    for n in range(1, 60):
        page = {"ip": f"192.0.2.{n}", "site": ["www.example.com", "shop.example.com"][n % 2], "agent": BROWSER}
        requests += [*[check] * 5, page | {"url": "/a", "referrer": "-"}]
        requests.append(page | {"url": "/a.css", "referrer": f"https://{page['site']}/a"})
    rest = '"GET {url} HTTP/1.1" 200 5 "{referrer}" "{agent}"'
    form = form.replace("TIME", "[12/Mar/2025:15:00:01 +0000]").replace("REST", rest) + "\n"
    return views(events_of(form.format(**request) for request in requests))


@pytest.mark.parametrize(
    ("form", "has_site"),
    [
        ('{ip} - - TIME REST "-" "{site}"', True),
        ("{ip} - - TIME {site} REST", True),
        ("HIT {ip} - - TIME REST", False),
        ("INFO:gunicorn.access:{ip} - - TIME REST", False),
        ('{ip} - - TIME "GET {url} HTTP/1.1" 395 200 5 "{referrer}" "{agent}"', False),
        ("2025-03-12 03:00:01 PM {ip} REST", False),
    ],
)
def test_a_field_is_not_taken_for_its_neighbour(form, has_site):
    sites = ["www.example.com", "shop.example.com"] if has_site else ["", ""]
    expected = [(f"192.0.2.{n}", "2025-03-12T15:00:01Z", sites[n % 2], "/a") for n in range(1, 60)]
    assert visits_to_two_sites(form) == expected


@pytest.mark.parametrize("request_line", ['"GET {site}{url} HTTP/1.1"', "GET {site}{url}", '"GET {url} a=1 HTTP/1.1"'])
def test_a_referrer_is_not_taken_for_a_url_that_cannot_be_read(request_line):
    with pytest.raises(DataError, match="a URL"):
        visits_to_two_sites("{ip} - - TIME " + request_line + ' 200 5 "{referrer}" "{agent}"')


def test_a_few_new_lines_are_read_as_the_logs_first_were(cli):
    def entry(second, referrer, url):
        return f"HIT|200|{1747215000 + second}250|2048|203.0.113.0|{referrer}|https://example.com{url}|{BROWSER}\n"

    lines = [entry(0, "-", "/a"), entry(1, "https://example.com/a", "/a.css"), entry(9, "https://example.com/a", "/b")]
    for n_lines in (2, 3):
        write_log("cdn.log", lines[:n_lines])
        cli("parse", "cdn.log", "--append", "-o", "events.npz")
    assert [view[3] for view in views(timeclust.load("events.npz"))] == ["/a", "/b"]


def test_a_separator_inside_a_field_shifts_no_other():
    lines = [f"200|{1747215000 + n}|203.0.113.{n}|-|https://example.com/p{n}|{BROWSER}|DE\n" for n in range(1, 400)]
    lines[200] = lines[200].replace("|-|", "|https://fonts.example.net/?family=A|B|")
    events = events_of(lines)
    assert (len(events.views), events.malformed) == (len(lines) - 1, 1)


@pytest.mark.parametrize(
    "text",
    [
        '2025/03/12 10:00:01 [error] 7#7: *1 open() "/var/www/a" failed (2: No such file), client: 192.0.2.1, '
        'server: example.com, request: "GET /a HTTP/1.1", host: "example.com"',
        "[Wed Mar 12 10:00:01 2025] [:error] [client 192.0.2.1] ModSecurity: denied with code 403 (phase 2). /a",
        '[12/Mar/2025:10:00:01 +0000] 192.0.2.1 TLSv1.2 ECDHE-RSA-AES256 "GET /a HTTP/1.1" 7211',
        '127.0.0.1 -  14/May/2025:09:30:01 +0000 "GET /index.php" 200',
        "2025/05/14 09:35:01 [200] send UNKNOWN [192.0.2.9] backup () /srv/f1 9000",
        '{"level":200,"datetime":"2025-05-14T09:30:01Z","extra":{"url":"/cart","ip":"192.0.2.8","http_method":"GET"}}',
    ],
    ids=["nginx's errors", "Apache's errors", "ssl_request_log", "PHP-FPM", "rsyncd", "Monolog"],
)
def test_other_logs_in_the_folder_are_not_access_logs(tmp_path, text):
    write_log(tmp_path / "access.log", LINES)
    write_log(tmp_path / "other.log", [text + "\n"] * 20)
    assert timeclust.parse(tmp_path).lines == len(LINES)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[12/Mar/2025:10:00:01 +0000] "GET /a HTTP/1.1" 200 5 0.1', "no field looks like a client"),
        ('192.0.2.{n} 198.51.100.{n} [12/Mar/2025:10:00:01 +0000] "GET /a HTTP/1.1" 200', "field 1 or field 2"),
        ('192.0.2.{n} - - [12/Mar/2025:10:00:01 +0000] "GET /a HTTP/1.1" 200 5 "h=(' + BROWSER + ')"', "an agent"),
    ],
)
def test_a_refusal_says_what_was_found(text, cause):
    with pytest.raises(DataError, match=f"{cause}.*--log-format"):
        events_of(text.format(n=n) + "\n" for n in range(1, 9))


def test_columns_name_the_keys_of_a_json_log(cli):
    entries = [
        {"a": "192.0.2.1", "b": f"198.51.100.{n}", "t": 1747215000 + n, "p": page, "s": status, "ua": agent}
        for n, (page, status, agent) in enumerate(
            [("/a", 200, BROWSER), ("/a.css", 200, BROWSER), ("/b", 404, BROWSER), ("/c", 200, ROBOTS[0])]
        )
    ]
    Path("log.json").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    for columns, user in {"client=a": "192.0.2.1", "client=b,status=s,time=t,page=p": "198.51.100.0"}.items():
        assert [view[0::3] for view in views(timeclust.parse("log.json", columns=columns))] == [(user, "/a")]
    assert "no field 'c'" in cli("parse", "log.json", "--columns", "client=c", "-o", "e.npz", code=1).stderr


def test_a_table_that_is_given_a_client_is_a_log(tmp_path):
    rows = [("/a?x=1", 200, BROWSER), ("/a.css", 200, BROWSER), ("/b", 404, BROWSER), ("/c", 200, ROBOTS[0])]
    lines = [f'10.0.0.2,192.0.2.1,2025-03-12 10:00:01,GET {url} HTTP/1.1,{code},"{ua}"\n' for url, code, ua in rows]
    write_log(tmp_path / "log.csv", ["peer,via,time,line,status,agent\n", *lines])
    events = timeclust.parse(tmp_path / "log.csv", columns="client=peer,forwarded=via,page=line")
    assert (views(events), len(events.errors)) == ([("192.0.2.1", "2025-03-12T10:00:01Z", "", "/a")], 1)


def test_a_w3c_column_of_the_operators_own_may_be_the_forwarded_list():
    rows = [f"2025-03-12 10:00:0{n} 10.0.0.2 /a 203.0.113.{n}\n" for n in (1, 2)]
    events = events_of(["#Fields: date time c-ip cs-uri-stem Visitor\n", *rows])
    assert events.users.tolist() == ["203.0.113.1", "203.0.113.2"]


def test_one_requests_entries_count_once_across_runs(cli):
    lines = Path(__file__).parents[1].joinpath("cases", "vercel-drain/input.log").read_text().splitlines(keepends=True)
    for n_lines in range(2, len(lines) + 1):
        write_log("drain.log", lines[:n_lines])
        cli("parse", "drain.log", "--append", "-o", "events.npz")
    assert len(timeclust.load("events.npz").views) == 3
