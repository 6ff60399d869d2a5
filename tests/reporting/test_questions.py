"""The six tables that answer an owner's questions, against a generator's own count."""

import gzip
import itertools
from collections import Counter, defaultdict
from datetime import timedelta, timezone
from pathlib import Path

import pytest
from helpers import DAY, START, address, line, report_in, summary_of, table, write_log
from shop_site import GOAL, PROBES, SEARCH, SITE, STEPS, Shop

import timeclust
from timeclust.errors import DataError, OptionError
from timeclust.export.tables import TABLES
from timeclust.summary.options import GoalRule
from timeclust.summary.robot_costs import kind_of

NAMES = ("problems", "robots", "pages", "periods", "steps", "retention")
STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def shop():
    return Shop()


def stamp(time):
    return (START + timedelta(seconds=time)).strftime("%Y-%m-%dT%H:%M:%SZ")


def day_name(day):
    return stamp(day * DAY)[:10]


def grouped(rows, key):
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


class Expected:
    """The tables by plain counting. Only the users in `cluster_of` count, and only what came from `start` on."""

    def __init__(self, shop, cluster_of, start=0, errors_of=lambda user: True):
        self.shop, self.start, self.errors_of = shop, start, errors_of
        self.members = {"": set(cluster_of)} | {
            id_: set(users) for id_, users in grouped(cluster_of, cluster_of.get).items()
        }
        self.views = {
            id_: [view for view in shop.views if view.user in users and view.time >= start]
            for id_, users in self.members.items()
        }
        self.days = sorted({view.time // DAY for view in self.views[""]})

    def problems(self):
        errors = [error for error in self.shop.errors if error.time >= self.start and self.errors_of(error.user)]
        for key, met in grouped(errors, lambda error: (error.status, error.method, error.page, error.kind)).items():
            links = Counter(link for link, _ in {(error.linked_from, error.user) for error in met})
            link = min(links, key=lambda link: (-links[link], link))
            times = [error.time for error in met]
            yield (*key, len({error.user for error in met}), len(met), link, stamp(min(times)), stamp(max(times)))

    def robots(self):
        requests = [request for request in self.shop.robots if request.time >= self.start]
        for key, made in grouped(requests, lambda request: request[:2]).items():
            yield (*key, len(made), sum(request.size for request in made))

    def pages(self):
        for id_, views in self.views.items():
            visits = grouped(views, lambda view: view.visit).values()
            entries, exits = (Counter(visit[end].page for visit in visits) for end in (0, -1))
            for page, read in grouped(views, lambda view: view.page).items():
                yield (page, "", id_, len({view.user for view in read}), len(read), entries[page], exits[page])

    def _days_of_users(self, id_):
        by_user = grouped(self.views[id_], lambda view: view.user)
        return [{view.time // DAY for view in views} for views in by_user.values()]

    def periods(self):
        for (id_, views), day in itertools.product(self.views.items(), self.days):
            today = [view for view in views if view.time // DAY == day]
            n_new = sum(min(days) == day for days in self._days_of_users(id_))
            n_users, n_visits = len({view.user for view in today}), len({view.visit for view in today})
            yield (day_name(day), id_, n_users, n_new, n_visits, len(today))

    def steps(self):
        n_taken = Counter()
        for user, time, action in self.shop.actions:
            if time >= self.start and STEPS[n_taken[user] :][:1] == [action]:
                n_taken[user] += 1
        for (id_, users), (place, step) in itertools.product(self.members.items(), enumerate(STEPS)):
            n_users = sum(n_taken[user] > place for user in users)
            yield ("buy", place + 1, step, id_, n_users, f"{n_users / len(users):.6g}")

    def retention(self):
        for id_ in self.members:
            for first, cohort in grouped(self._days_of_users(id_), min).items():
                for day in self.days[self.days.index(first) :]:
                    n_users = sum(day in days for days in cohort)
                    yield (day_name(first), day - first, id_, n_users, f"{n_users / len(cohort):.6g}")


def exported(cli, name, folder="out"):
    return table(cli("export", name, folder).stdout)


def clusters_in(cli):
    return {row["user"]: row["cluster"] for row in exported(cli, "users")}


def assert_equal(cli, expected, names=NAMES):
    for name in names:
        rows = sorted(tuple(row.values()) for row in exported(cli, name))
        assert rows == sorted(tuple(map(str, row)) for row in getattr(expected, name)()), name
        assert rows


@pytest.mark.slow
def test_every_figure_is_the_generators_own(cli, shop):
    write_log("access.log", shop.lines)
    cli("run", "access.log", "-o", "out", "--goal", GOAL)
    cluster_of = clusters_in(cli)
    assert (set(cluster_of), len(set(cluster_of.values()))) == ({view.user for view in shop.views}, 3)
    assert_equal(cli, Expected(shop, cluster_of))
    users = [int(row["users"]) for row in exported(cli, "problems")]
    assert users == sorted(users, reverse=True)

    report = report_in("out")
    assert report["goals"]["buy"]["users"] == len({user for user, _, action in shop.actions if action == STEPS[-1]})
    assert report["steps"][0]["users"] == [int(row["users"]) for row in exported(cli, "steps") if not row["cluster"]]
    assert report["problems"]["users"] == len({error.user for error in shop.errors})
    assert report["robots"]["requests"] == len(shop.robots)
    later = [row for row in exported(cli, "retention") if (row["later"], row["cluster"]) == ("2", "")]
    assert report["retention"]["later"]["2"]["count"] == sum(int(row["users"]) for row in later)
    text = " ".join(Path("out/report.txt").read_text().split())
    assert "the form /contact failed (500)" in text
    assert "the file /img/sale.jpg was not found (404), on /boots/sale" in text


@pytest.mark.slow
def test_the_same_after_daily_runs_with_rotation(cli, shop):
    Path("logs").mkdir()
    # Rotation comes at noon, so that it cuts users' days in two.
    for turn, timed in grouped(shop.timed_lines, lambda timed: (timed[0] + DAY // 2) // (2 * DAY)).items():
        if turn:
            Path("logs/access.log.1.gz").write_bytes(gzip.compress(Path("logs/access.log").read_bytes()))
        write_log("logs/access.log", [text for _, text in timed])
        cli("run", "logs", "-o", "out", "--goal", GOAL, "--window", "1d")
    assert_equal(cli, Expected(shop, clusters_in(cli)))


@pytest.mark.slow
def test_they_obey_retain(cli, shop):
    write_log("access.log", shop.lines)
    start = 4 * DAY
    seconds = max(view.time for view in shop.views) - start
    cli("run", "access.log", "-o", "out", "--goal", GOAL, "--retain", f"{seconds}s")
    assert_equal(cli, Expected(shop, clusters_in(cli), start))


@pytest.mark.slow
def test_they_obey_since(cli, shop):
    write_log("access.log", shop.lines)
    cli("run", "access.log", "-o", "out", "--goal", GOAL, "--since", day_name(4))
    assert_equal(cli, Expected(shop, clusters_in(cli), 4 * DAY))


@pytest.mark.slow
def test_they_obey_sample(cli, shop):
    write_log("access.log", shop.lines)
    cli("run", "access.log", "-o", "out", "--goal", GOAL, "--sample", 0.6)
    sampled = set(timeclust.load("out/events.npz").users)
    expected = Expected(shop, clusters_in(cli), errors_of=sampled.__contains__)
    assert 200 < len(expected.members[""]) < 400
    assert_equal(cli, expected, [name for name in NAMES if name != "robots"])
    declared = {row[0]: row[2] for row in expected.robots() if row[0] != "probed for exploits"}
    assert declared.items() < {row["robot"]: int(row["requests"]) for row in exported(cli, "robots")}.items()


@pytest.mark.slow
def test_pseudonyms_change_no_figure(cli, shop):
    write_log("access.log", shop.lines)
    Path("key").write_text("a long and secret key for the tests")
    cli("run", "access.log", "-o", "out", "--goal", GOAL, "--pseudonymize", "key")
    expected = Expected(shop, dict.fromkeys({view.user for view in shop.views}, ""))
    for name in NAMES:
        rows = sorted(tuple(row.values()) for row in exported(cli, name) if not row.get("cluster"))
        assert rows == sorted(tuple(map(str, row)) for row in getattr(expected, name)())


def readers(n_users=30, page="/docs/intro", first=0):
    return [each for user in range(first, first + n_users) for each in reading(user, page, 60 * user)]


def reading(user, page, at):
    return [line(user, page, at), line(user, "/site.css", at, referrer=SITE + page)]


def problems(lines, **options):
    return [row[:7] for row in TABLES["problems"][0](summary_of(lines, **options))][1:]


def test_a_url_that_few_people_asked_for_is_not_named_and_nor_is_the_page_that_led_there():
    secrets = [line(user, f"/docs/merger-plan-{name}", 5000, status=404) for user, name in enumerate("abc")]
    secrets += reading(4, "/drafts/layoffs", 6000)
    secrets.append(line(4, "/u/ann@example.org/photo.png", 6001, status=404, referrer=f"{SITE}/drafts/layoffs"))
    secrets.append(line(5, "/docs/intro", 7000, status=500, referrer="https://intranet.corp.example.com/x"))
    tokens = [line(user, f"/reset/{user:02}f3a9c1e7b24d58a6c0e1f29b7d4", 8000, status=410) for user in range(12)]
    assert problems(readers() + secrets + tokens) == [
        (410, "GET", "/reset/:id", "page", 12, 12, None),
        (404, "GET", "/docs/:page", "page", 3, 3, None),
        (404, "GET", "/:page", "asset", 1, 1, "/:page"),
        (500, "GET", "/docs/intro", "page", 1, 1, None),
    ]
    assert ("/docs/merger-plan-a", "page") in [row[2:4] for row in problems(readers() + secrets, min_page_users=1)]


def test_a_search_engines_referrer_makes_public_only_what_was_served():
    served = "/article/5f4dcc3b5aa765d61d8327deb882cf99"
    lines = readers() + [line(user, served, 4000, referrer=SEARCH) for user in range(12)]
    lines.append(line(1, "/patients/jane-doe", 5000, status=404, referrer=SEARCH))
    lines.append(line(2, served, 6000, status=500))
    assert {row[2] for row in problems(lines)} == {"/:page", served}


def test_a_link_is_on_the_site_that_the_referrer_names():
    lines = [
        f"{site}:443 {each}" for site, n_users in (("a.example", 40), ("b.example", 15)) for each in readers(n_users)
    ]
    dead = [line(user, "/gone", 5000, status=404, referrer="https://www.b.example/docs/intro") for user in range(10)]
    (row,) = problems(lines + [f"b.example:443 {each}" for each in dead])
    assert (row[2], row[6]) == ("b.example/gone", "b.example/docs/intro")


@pytest.mark.parametrize(("tz", "day"), [(None, "2025-03-04"), ("America/Los_Angeles", "2025-03-03")])
def test_the_report_dates_a_problem_by_its_own_clock(tz, day):
    morning = (START + timedelta(hours=21)).astimezone(timezone(timedelta(hours=11)))
    summary = summary_of([line(1, "/a", morning), line(1, "/a", morning, status=500)], tz=tz)
    assert f"failed (500), on {day}" in " ".join(str(timeclust.report(summary)).split())
    assert timeclust.report(summary).json()["problems"]["rows"][0]["first"] == "2025-03-03T21:00:00Z"


def test_a_site_that_only_failed_was_not_quiet():
    lines = [line(user, "/a", 600 * user, status=503) for user in range(12)]
    summary = summary_of([*lines, line(99, "/", 50, status=503, agent="Googlebot/2.1")])
    assert timeclust.table(summary, "problems").users.tolist() == [12]
    assert timeclust.table(summary, "robots").robot.tolist() == ["Googlebot"]
    text = " ".join(str(timeclust.report(summary)).split())
    assert ("quiet" in text, "For them, the page /a failed (503)" in text) == (False, True)
    assert b"For 12 users" in timeclust.digest(summary).render("text", quiet=True)


@pytest.mark.parametrize(
    ("lines", "options", "n_robots"),
    [
        ([], {}, 0),
        ([line(1, "/a")], {"since": "2026-01-01"}, 0),
        ([line(1, "/", agent="Googlebot/2.1"), *(line(2, url, status=404) for url in PROBES)], {}, 2),
    ],
    ids=["an empty log", "an empty period", "only robots"],
)
def test_a_log_with_no_people_lacks_no_evidence(cli, lines, options, n_robots):
    timeclust.save(summary_of(lines, **options), "summary.npz")
    for name, n_rows in (("problems", 0), ("robots", n_robots)):
        result = cli("export", name, "summary.npz")
        assert (len(table(result.stdout)), result.stderr) == (n_rows, "")
    assert "The site was quiet" in cli("report", "summary.npz").stdout


def test_those_whom_an_error_stopped_did_not_give_up():
    failed = [line(user, "/send", 5000, status=500, method="POST") for user in range(18)]
    # These met the error before they took the first step.
    failed += [line(user, "/send", 0, status=500, method="POST") for user in (28, 29)]
    report = timeclust.report(summary_of(readers() + failed, goal="ask=/docs/intro > POST /send"))
    assert report.json()["steps"][0]["stopped_by_errors"] == [18, 0]
    text = " ".join(str(report).split())
    assert "gave up here stopped by an error 1. /docs/intro 30 12 (40%) 18 (60%)" in text
    assert "everyone who tried met an error, most often 500" in text


def test_forms_are_unknown_in_a_table_of_views(tmp_path):
    (path := tmp_path / "views.csv").write_text("user,time,page\nann,2025-03-03T10:00:00Z,/a\n")
    summary = timeclust.summarize(timeclust.parse(path), goal="buy=/a > POST /pay")
    assert [row[4] for row in TABLES["steps"][0](summary)][1:] == [1, None]
    report = timeclust.report(summary)
    assert "goals" not in report.json()
    assert "2. POST /pay unknown" in " ".join(str(report).split())
    assert "This user made" in str(report)
    for text in (str(report), report.html()):
        assert ("is not known" in text, "unknown" in text, "up here" in text) == (True, True, False)


def test_a_form_that_many_have_sent_is_named_when_it_fails_for_few():
    sent = [line(user, "/send", 4000 + user, status=302, method="POST") for user in range(12)]
    failed = [line(user, "/send", 9000, status=500, method="POST") for user in (20, 21)]
    assert problems(readers() + sent + failed) == [(500, "POST", "/send", "form", 2, 2, None)]


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, {"/docs/a", "/admin/b"}),
        ({"exclude_user": address(1)}, {"/admin/b"}),
        ({"exclude_page": "/admin/*"}, {"/docs/a"}),
        ({"until": stamp(DAY)}, {"/docs/a"}),
    ],
)
def test_the_operators_filters_apply_to_problems(options, left):
    errors = [line(1, "/docs/a", 5000, status=404), line(2, "/admin/b", 2 * DAY, status=404)]
    assert {row[2] for row in problems(readers() + errors, min_page_users=1, **options)} == left


def test_errors_keep_their_site_only_where_pages_do():
    def on(site, lines):
        return [f"{site}:443 {each}" for each in lines]

    one = on("a.example", readers() + [line(user, "/gone", 5000, status=404) for user in range(10)])
    other = on("b.example", readers(first=100))
    assert [[row[2] for row in problems(lines)] for lines in (one, one + other)] == [["/gone"], ["a.example/gone"]]
    assert problems(one + other, site="b.example") == []


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("buy=/a > /b > POST /c", ["/a", "/b", "POST /c"]),
        (" buy = /a>/b>post/c ", ["/a", "/b", "POST /c"]),
        ("buy=re:^/(?P<n>a) > /b", ["re:^/(?P<n>a)", "/b"]),
        ("buy=view item > Cart [>] Paid", ["view item", "Cart [>] Paid"]),
    ],
)
def test_steps_as_they_are_typed(text, steps):
    assert list(map(str, GoalRule.of(text).steps)) == steps


@pytest.mark.parametrize("text", ["buy=/a >", "buy=> /a", "buy=/a > > /b", "buy=/a > GET /b"])
def test_a_step_that_is_empty_or_odd_is_refused(text):
    with pytest.raises(OptionError, match="several steps"):
        GoalRule.of(text)


def test_one_request_takes_one_step_and_a_redirect_comes_before_its_page():
    lines = [line(1, "/a", 0), line(2, "/a", 0), line(2, "/a", 50)]
    lines += [line(2, "/done", 90), line(2, "/pay", 90, status=303, method="POST")]
    summary = summary_of(lines, goal="g=/a > /a > POST /pay > /done", keep_robots=True)
    assert timeclust.table(summary, "steps").users.tolist() == [2, 1, 1, 1]


def test_kinds_of_robot():
    names = ["Google-Extended", "Googlebot-Image", "OAI-SearchBot", "SemrushBot", "Twitterbot", "Pingdom", "Wget"]
    assert list(map(kind_of, names)) == ["ai", "search", "ai", "seo", "social", "monitor", "other"]


def test_sizes_that_are_not_logged_are_not_zero():
    crawler = [line(99, "/", 50, agent="Googlebot/2.1")]
    unsized = [each.replace(" 512 ", " - ") for each in readers() + crawler]
    assert [summary_of(lines).robots[0].bytes for lines in (readers() + crawler, unsized)] == [512, None]


@pytest.mark.parametrize("version", ["1", "2"])
def test_files_that_lack_the_evidence_say_so(cli, version):
    summary = next((STORED / version).rglob("summary.npz"))
    events = next((STORED / version).rglob("events.npz"))
    for record in (timeclust.load(summary), timeclust.summarize(events)):
        with pytest.raises(DataError, match="older timeclust"):
            timeclust.table(record, "problems")
        report = timeclust.report(record)
        assert "problems" not in report.json()
        assert "Errors are not known" in " ".join(str(report).split())
        assert not any(robot.bytes is not None for robot in record.robots or [])
    assert len(exported(cli, "periods", summary)) > 1


def test_a_history_that_began_without_the_evidence_says_from_when_it_has_it(cli):
    old = timeclust.load(next((STORED / "2").rglob("events.npz")))
    later = int(old.views.time.max() - START.timestamp()) // DAY + 2
    lines = [each for user in range(12) for each in reading(user, "/a", later * DAY + user)]
    write_log("new.log", lines + [line(user, "/b", later * DAY + 99, status=404) for user in range(12)])
    timeclust.save(timeclust.summarize(old, timeclust.parse("new.log")), "summary.npz")
    result = cli("export", "problems", "summary.npz")
    assert (table(result.stdout)[0]["users"], f"only from {day_name(later)}" in result.stderr) == ("12", True)
    assert f"since {day_name(later)}" in " ".join(cli("report", "summary.npz").stdout.split())
