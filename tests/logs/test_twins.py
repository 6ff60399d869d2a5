"""A request that two logs hold counts once, however each words it, and two servers' requests all count."""

import random
from collections import Counter
from datetime import timedelta, timezone
from pathlib import Path
from typing import NamedTuple

import pytest
from helpers import BROWSER, DAY, HOUR, START, audiences, events_of, line, views, write_log

import timeclust
from timeclust.summary.combine import combine

PROXY = "10.0.0.1"


class Request(NamedTuple):
    at: int
    user: int | str
    page: str
    status: int = 200
    agent: str = BROWSER

    def line(self):
        return line(self.user, self.page, self.at, status=self.status, agent=self.agent)


def traffic(n_views=600, seconds=2 * DAY, n_pages=20):
    """People's views, a third of them with an image, and then an outage of an hour."""
    rng = random.Random(1)
    requests = []
    for _ in range(n_views):
        view = Request(rng.randrange(seconds), rng.randrange(n_views // 5), f"/p{rng.randrange(n_pages)}")
        requests.append(view)
        if rng.random() < 1 / 3:
            requests.append(view._replace(page="/a.png"))
    requests += [Request(seconds + 30 * number, number, "/p1", 503) for number in range(120)]
    return in_order(requests)


def in_order(requests):
    return sorted(requests, key=lambda request: request.at)


def checks(n_checkers=1, agent="-", every=120):
    return [
        Request(at, f"10.0.1.{n}", "/", agent=agent)
        for at in range(0, 2 * DAY + HOUR, every)
        for n in range(n_checkers)
    ]


def dealt(requests, n_servers, double_clicks=0.0):
    """Each server's share. A double click reaches them all."""
    rng = random.Random(2)
    shares = [[] for _ in range(n_servers)]
    for request in requests:
        for share in shares if rng.random() < double_clicks else [rng.choice(shares)]:
            share.append(request)
    return shares


def earlier(requests):
    """As stamped by a server that does so when a request starts."""
    rng = random.Random(3)
    return [request._replace(at=request.at - (rng.random() < 0.3)) for request in requests]


def skewed(requests, seconds):
    """As stamped by a server whose clock is this far ahead."""
    return [request._replace(at=request.at + seconds) for request in earlier(requests)]


def in_runs(folder, logs, n_runs, wording=None):
    """The events after runs that each find every log longer. No two logs have got equally far."""
    events = None
    end = max(request.at for requests in logs.values() for request in requests) + 1
    for run in range(1, n_runs + 1):
        for lag, (name, requests) in enumerate(logs.items()):
            until = end if run == n_runs else end * run // n_runs + (-1) ** run * 600 * lag
            as_line = (wording or {}).get(name, Request.line)
            write_log(folder / name, [as_line(request) for request in requests if request.at < until])
        events = timeclust.parse(folder, append=True, to=events)
    return events


def facts(events):
    """What must not depend on how many logs hold each request."""
    users = events.users.tolist()
    hours = events.hourly.rows
    return {
        "views": Counter((user, page) for user, _, _, page in views(events)),
        "errors": Counter(users[user] for user in events.errors.user),
        "server errors": hours.lines[hours.kind == 1].sum(),
        "lines by hour": pytest.approx(hours.lines[hours.kind == 0].sum(), rel=0.03),
        "requests": pytest.approx(events.evidence.requests.sum(), rel=0.03),
    }


def assert_counted_once(events, requests):
    due = facts(events_of(request.line() for request in requests))
    for name, found in facts(events).items():
        assert getattr(found, "expected", found) == due[name], name
    events.check()


@pytest.mark.parametrize("n_runs", [1, 5])
@pytest.mark.parametrize(("n_servers", "n_checkers", "agent"), [(2, 1, "-"), (3, 2, BROWSER), (2, 16, "Checker/2.0")])
@pytest.mark.slow
def test_servers_that_get_the_same_health_checks_all_count(tmp_path, n_servers, n_checkers, agent, n_runs):
    checked = checks(n_checkers, agent, every=60 * n_checkers)
    shares = dealt(traffic(200), n_servers, double_clicks=1 / 20)
    logs = {f"web{number}.log": in_order(share + checked) for number, share in enumerate(shares)}
    assert_counted_once(in_runs(tmp_path, logs, n_runs), [each for log in logs.values() for each in log])


def test_servers_that_a_monitor_checks_in_turn_both_count(tmp_path):
    checked = [Request(at, "10.0.1.1", f"/p{page}") for at in range(0, 2 * DAY, 300) for page in range(20)]
    first, second = dealt(traffic(), 2)
    logs = {"a.log": in_order(first + checked), "b.log": in_order(second + skewed(checked, 10))}
    assert_counted_once(in_runs(tmp_path, logs, 1), logs["a.log"] + logs["b.log"])


@pytest.mark.parametrize(("address", "n_runs"), [(None, 6), (PROXY, 1)])
@pytest.mark.parametrize("later", [0, 3 * HOUR])
def test_servers_that_one_crawler_walks_alike_both_count(tmp_path, later, address, n_runs):
    rng = random.Random(4)
    crawl = [Request(DAY + 5 * number + rng.randrange(5), 9999, f"/doc{number}") for number in range(300)]
    first, second = dealt(traffic(4000, n_pages=4), 2)
    logs = {"a.log": first + crawl, "b.log": second + skewed(crawl, later)}
    logs = {name: [each._replace(user=address or each.user) for each in in_order(log)] for name, log in logs.items()}
    assert_counted_once(in_runs(tmp_path, logs, n_runs), logs["a.log"] + logs["b.log"])


@pytest.mark.parametrize("address", [None, PROXY])
@pytest.mark.parametrize("n_scanned", [20, 300])
@pytest.mark.parametrize("n_runs", [1, 5])
def test_servers_with_one_page_that_a_scanner_walks_alike_both_count(tmp_path, address, n_scanned, n_runs):
    scan = [Request(DAY + 3 * n + n % 2, 9999, f"/guess{n}", agent=f"{BROWSER}{n % 5}") for n in range(n_scanned)]
    shares = dealt(traffic(4000, n_pages=1), 2)
    logs = {name: in_order(share + scan) for name, share in zip(("a.log", "b.log"), shares, strict=True)}
    logs = {name: [each._replace(user=address or each.user) for each in log] for name, log in logs.items()}
    assert_counted_once(in_runs(tmp_path, logs, n_runs), logs["a.log"] + logs["b.log"])


def test_servers_that_take_over_from_each_other_both_count(tmp_path):
    requests = traffic()
    logs = {"a.log": in_order(requests[:300] + checks(3)), "b.log": in_order(requests[300:] + checks(3))}
    assert_counted_once(in_runs(tmp_path, logs, 1), logs["a.log"] + logs["b.log"])


def test_servers_with_only_health_checks_for_views_keep_their_errors(tmp_path):
    errors = dealt([request for request in traffic() if request.status == 503], 2)
    logs = {f"web{number}.log": in_order(share + checks()) for number, share in enumerate(errors)}
    assert facts(in_runs(tmp_path, logs, 1))["server errors"] == 120


@pytest.mark.parametrize("seconds", [20, 300, 1200, 3000])
@pytest.mark.parametrize("address", [None, PROXY])
@pytest.mark.slow
def test_busy_servers_are_no_twins_though_most_views_have_an_equal(tmp_path, seconds, address):
    requests = [each._replace(user=address or each.user) for each in traffic(4000, seconds, n_pages=3)]
    logs = dict(zip(("a.log", "b.log"), dealt(requests, 2), strict=True))
    assert len(in_runs(tmp_path, logs, 1).views) == 4000


BACK_ENDS = {
    "alike": Request.line,
    "sees the proxy": lambda request: request._replace(user=PROXY).line(),
    "logs no agent": lambda request: request.line().partition(' "-"')[0] + "\n",
    "does both": lambda request: request._replace(user=PROXY).line().partition(' "-"')[0] + "\n",
    "names its site": lambda request: "example.com:80 " + request.line(),
}


@pytest.mark.parametrize("n_runs", [1, 6])
@pytest.mark.parametrize("n_back_ends", [1, 2])
@pytest.mark.parametrize("back_end", BACK_ENDS)
@pytest.mark.slow
def test_a_proxy_and_its_back_ends_count_once(tmp_path, back_end, n_back_ends, n_runs):
    requests = traffic()
    logs = {f"app{number}.log": earlier(share) for number, share in enumerate(dealt(requests, n_back_ends))}
    events = in_runs(tmp_path, logs | {"proxy.log": requests}, n_runs, dict.fromkeys(logs, BACK_ENDS[back_end]))
    assert_counted_once(events, requests)


@pytest.mark.parametrize("n_runs", [1, 6])
def test_back_ends_that_see_only_the_proxy_and_its_checks_of_a_real_page_count_once(tmp_path, n_runs):
    requests = traffic()
    own = [check._replace(page="/p1") for check in checks()]
    logs = {f"app{number}.log": in_order(share + own) for number, share in enumerate(dealt(requests, 2))}
    events = in_runs(tmp_path, logs | {"proxy.log": requests}, n_runs, dict.fromkeys(logs, BACK_ENDS["does both"]))
    found = facts(events)["views"]
    # A check that one back end logs as the other serves that page can pass for the same request.
    assert found.pop((PROXY, "/p1")) == pytest.approx(2 * len(own), rel=0.01)
    assert found == facts(events_of(map(Request.line, requests)))["views"]


@pytest.mark.parametrize("n_runs", [1, 6])
@pytest.mark.parametrize("skews", [[3], [45], [-20, 7], [HOUR], [-8 * HOUR], [90, 2 * HOUR]])
@pytest.mark.parametrize("back_end", ["alike", "does both"])
@pytest.mark.slow
def test_back_ends_whose_clocks_are_wrong_count_once(tmp_path, back_end, skews, n_runs):
    requests = traffic()
    shares = zip(dealt(requests, len(skews)), skews, strict=True)
    logs = {f"app{number}.log": skewed(share, skew) for number, (share, skew) in enumerate(shares)}
    events = in_runs(tmp_path, logs | {"proxy.log": requests}, n_runs, dict.fromkeys(logs, BACK_ENDS[back_end]))
    assert_counted_once(events, requests)


def test_back_ends_take_their_clocks_from_a_proxy_that_keeps_fewer_days(tmp_path):
    requests = traffic(1500, 10 * DAY)
    first, second = dealt(requests, 2)
    recent = [request for request in requests if request.at > 7 * DAY]
    logs = {"a.log": skewed(first, -20), "b.log": skewed(second, 700), "proxy.log": recent}
    assert len(in_runs(tmp_path, logs, 1).views) == 1500


CHANGING_SKEWS = {
    "put right": lambda at: -30 * (at < 3 * DAY),
    "summer time starts": lambda at: HOUR + HOUR * (at > 4.3 * DAY),
    "summer time ends": lambda at: 2 * HOUR - HOUR * (at > 1.5 * DAY),
}


@pytest.mark.parametrize("n_runs", [1, 6])
@pytest.mark.parametrize("change", CHANGING_SKEWS)
def test_a_clock_that_changes_is_followed(tmp_path, change, n_runs):
    requests = traffic(seconds=6 * DAY)
    stamped = [request._replace(at=request.at + CHANGING_SKEWS[change](request.at)) for request in earlier(requests)]
    logs = {"app.log": stamped, "proxy.log": requests}
    assert_counted_once(in_runs(tmp_path, logs, n_runs, {"app.log": BACK_ENDS["sees the proxy"]}), requests)


@pytest.mark.parametrize("n_runs", [1, 6])
def test_a_clock_that_drifts_is_followed(tmp_path, n_runs):
    requests = [request for request in traffic(seconds=6 * DAY) if request.status == 200]
    stamped = [request._replace(at=request.at + 5 * request.at // DAY) for request in earlier(requests)]
    logs = {"app.log": stamped, "proxy.log": requests}
    assert_counted_once(in_runs(tmp_path, logs, n_runs, {"app.log": BACK_ENDS["sees the proxy"]}), requests)


@pytest.mark.parametrize("n_runs", [1, 4])
@pytest.mark.parametrize(("zone_hours", "seconds"), [(2, 600), (-5, 2 * DAY), (13, 3 * HOUR)])
def test_a_proxy_that_logs_local_time_without_its_zone_counts_once(tmp_path, caplog, zone_hours, seconds, n_runs):
    def local(request):
        return (START + timedelta(seconds=request.at)).astimezone(timezone(timedelta(hours=zone_hours)))

    def by_haproxy(request):
        client = request.line().split()[0]
        timings = f"public~ web/node1 0/0/1/9/10 {request.status} 512 - - ---- 3/3/0/0/0 0/0"
        return f'{client}:5001 [{local(request):%d/%b/%Y:%H:%M:%S}.120] {timings} "GET {request.page} HTTP/1.1"\n'

    requests = [each._replace(agent=f"{BROWSER} v{each.user % 3}") for each in traffic(seconds=seconds, n_pages=60)]
    wording = {"proxy.log": by_haproxy, "app.log": lambda request: request._replace(at=local(request)).line()}
    events = in_runs(tmp_path, {"proxy.log": requests, "app.log": requests}, n_runs, wording)
    assert_counted_once(events, requests)
    assert f"by clocks that are {60 * abs(zone_hours)} minutes apart" in caplog.text
    # The back end logs more, so the views and the counts by hour all follow its clock.
    alone = events_of(map(Request.line, requests))
    assert sorted(events.views.time) == sorted(alone.views.time)
    assert set(events.hourly.rows.hour) == set(alone.hourly.rows.hour)


@pytest.mark.parametrize(("n_pages", "monitor"), [(2, []), (20, checks(agent="Monitor/1.0", every=30))])
def test_a_skew_is_found_on_few_pages_and_among_health_checks(tmp_path, n_pages, monitor):
    requests = in_order(traffic(n_pages=n_pages) + [check._replace(page="/p1") for check in monitor])
    logs = {"app.log": skewed(requests, 3 * HOUR), "proxy.log": requests}
    assert_counted_once(in_runs(tmp_path, logs, 1, {"app.log": BACK_ENDS["sees the proxy"]}), requests)


@pytest.mark.parametrize(
    ("requests", "later", "first_user"),
    [
        (traffic(), 40, 1000),
        (traffic(seconds=HOUR), 3 * HOUR, 0),
        ([Request(10 * number, number % 7, f"/p{number % 20}") for number in range(400)], 5, 0),
    ],
    ids=["by other users", "after the first has ended", "at regular intervals"],
)
def test_a_script_that_runs_again_on_another_server_counts_twice(tmp_path, requests, later, first_user):
    again = [request._replace(at=request.at + later, user=request.user + first_user) for request in requests]
    assert_counted_once(in_runs(tmp_path, {"a.log": requests, "b.log": again}, 1), requests + again)


@pytest.mark.parametrize("order", [1, -1])
def test_the_proxys_users_are_kept_whichever_log_comes_first(tmp_path, order):
    requests = traffic()
    write_log(tmp_path / "proxy.log", map(Request.line, requests))
    write_log(tmp_path / "app.log", map(BACK_ENDS["does both"], earlier(requests)))
    first, second = sorted(tmp_path.iterdir())[::order]
    appended = timeclust.parse(second, to=timeclust.parse(first))
    assert "log the same requests" in appended.notices[0]
    assert_counted_once(appended, requests)
    assert_counted_once(combine([timeclust.parse(first), timeclust.parse(second)], ["1", "2"]), requests)


@pytest.mark.parametrize("back_end", ["alike", "sees the proxy"])
def test_slow_requests_count_once_too(tmp_path, back_end):
    requests = traffic()
    started = [each._replace(at=each.at - 25) if each.page == "/p3" else each for each in earlier(requests)]
    events = in_runs(tmp_path, {"app.log": started, "proxy.log": requests}, 3, {"app.log": BACK_ENDS[back_end]})
    assert_counted_once(events, requests)


def test_each_twin_keeps_what_the_other_never_saw(tmp_path):
    requests = traffic()
    uncached = [each for number, each in enumerate(requests) if number % 3 and each.page != "/a.png"]
    logs = {"app.log": in_order(earlier(uncached) + checks(every=30)), "proxy.log": requests}
    events = in_runs(tmp_path, logs, 1)
    assert_counted_once(events, requests + checks(every=30))
    assert events.dropped["static assets"] == sum(each.page == "/a.png" for each in requests)


@pytest.mark.parametrize("skew", [0, 12, 2 * HOUR])
def test_twins_are_known_after_rotation_and_through_an_outage(tmp_path, skew):
    requests = traffic()
    later = [Request(3 * DAY, 7, "/p1")]
    outage = [Request(3 * DAY + 99 * number, number, "/p1", 502) for number in range(1, 30)]
    events = None
    for suffix, written in ((".1", requests), ("", later), ("", later + outage)):
        write_log(tmp_path / f"proxy.log{suffix}", map(Request.line, written))
        write_log(tmp_path / f"app.log{suffix}", map(BACK_ENDS["sees the proxy"], skewed(written, skew)))
        events = timeclust.parse(tmp_path, append=True, to=events)
    assert_counted_once(events, requests + later + outage)


@pytest.mark.parametrize("skew", [0, 15, -15, 900])
def test_busy_twins_that_rotate_at_different_times_count_once(tmp_path, skew):
    requests = [request for request in traffic(3000, HOUR) if request.status == 200]
    logs = {"proxy.log": requests}
    for number, share in enumerate(dealt(requests, 2)):
        logs[f"app{number}.log"] = [request._replace(user=PROXY) for request in skewed(share, skew)]
    for size, (name, log) in enumerate(logs.items(), 430):
        for start in range(0, len(log), size):
            write_log(tmp_path / f"{name}.{start}", map(Request.line, log[start : start + size]))
    assert len(timeclust.parse(tmp_path).views) == 3000


@pytest.mark.parametrize("n_runs", [1, 4])
def test_two_hosts_that_each_have_a_proxy_keep_their_own_errors(tmp_path, n_runs):
    requests = traffic() + [Request(2 * DAY + HOUR + at, at, "/p1", 503) for at in range(400)]
    logs = {}
    for host, share in enumerate(dealt(requests, 2)):
        logs[f"app{host}.log"] = [request._replace(user=PROXY) for request in earlier(share)]
        logs[f"proxy{host}.log"] = share
    found = facts(in_runs(tmp_path, logs, n_runs))
    assert (found["views"].total(), found["server errors"]) == (600, 520)


MASKS = {
    "last byte": lambda user: user.rpartition(".")[0] + ".0",
    "one for all": lambda user: "0.0.0.0",
    "another for each": lambda user: "2001:db8::" + user.rpartition(".")[2],
    "only some": lambda user: "198.18.0.0" if user.endswith("7") else user,
}


@pytest.mark.parametrize("name", ["access.log-20250304.gz", "old/week-9.gz"])
@pytest.mark.parametrize("mask", MASKS)
def test_a_log_that_is_masked_as_it_is_compressed_counts_once(cli, mask, name):
    requests = traffic()
    lines = list(map(Request.line, requests))
    write_log("logs/access.log-20250304", lines[:-20])
    write_log("logs/access.log", later := audiences(3, 4, "garden"))
    cli("parse", "logs", "--append", "-o", "events.npz")
    Path("logs/access.log-20250304").unlink()
    write_log(Path("logs", name), [MASKS[mask](each.split()[0]) + each[each.index(" ") :] for each in lines])
    cli("parse", "logs", "--append", "-o", "events.npz")
    events = timeclust.load("events.npz")
    assert views(events) == views(events_of(lines + later))
    assert (len(events.errors), facts(events)["server errors"]) == (120, 120)
