"""A report can be shared."""

import random
import string
from pathlib import Path

import pytest
from helpers import DAY, audiences, events_of, line, write_log

import timeclust
from timeclust.logs.rules.private_parts import without_private_parts
from timeclust.store.record import Strings

PRIVATE = {
    "/account/alice@example.com": "/account/:email",
    "/u/bob.smith+news%40mail.example.org/settings": "/u/:email/settings",
    "/ban/203.0.113.9": "/ban/:ip",
    "/whois/2001:db8::7.html": "/whois/:ip.html",
    "/order/3F2504E0-4F89-11D3-9A0C-0305E82C3301/receipt": "/order/:id/receipt",
    "/invoice-3f2504e0-4f89-11d3-9a0c-0305e82c3301.pdf": "/:id.pdf",
    "/reset/9f8b7c6d5e4f3a2b1c0d9e8f7a6b5c4d": "/reset/:id",
    "/cart;jsessionid=1A530637289A03B07199A44E8D531427": "/cart;jsessionid=:id",
    "/in/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiI3In0.dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk": "/in/:id",
    "/s?to=carol@example.com&page=2&key=Zk3Qw9XbT7mLp2Vc": "/s?to=:email&page=2&key=:id",
    "/~Ann/notes?ann=1&by=ann": "/:login/notes?ann=1&by=:login",
}
ORDINARY = [
    *("/blog/2025/03/10-tips-for-k8s-vs-nginx-php-fpm", "/item/123456789012345678901234", "/@mastodon", "/pkg@1.2.3"),
    *("/docs/AnnualReport2024Final.pdf", "/api/XMLHttpRequest", "/wiki/Donaudampfschifffahrt", "/CVE-2021-44228"),
    *("/ubuntu-22.04.3-live-server-amd64", "/std::vector", "/at/10:30:00", "/faq/WINVNFAQ-III-3.html", "/annual"),
    *("/iphone15promax256gb", "/jak-zvysit-vykon-ctvrt", "/日本語のページのタイトルはとても長いです", "192.0.2.80/a"),
]


def test_private_parts_become_placeholders_and_others_keep_their_names():
    assert {page: without_private_parts(page, {"ann"}) for page in PRIVATE} == PRIVATE
    assert [without_private_parts(page, {"ann"}) for page in ORDINARY] == ORDINARY


@pytest.mark.parametrize(
    "alphabet",
    ["abcdef", string.ascii_lowercase, string.ascii_letters + "-_"],
)
def test_nearly_every_random_token_is_seen_to_be_one(alphabet):
    rng = random.Random(0)
    tokens = ["".join(rng.choices(alphabet + string.digits, k=24)) for _ in range(500)]
    assert sum(without_private_parts("/" + token) == "/:id" for token in tokens) >= 485


@pytest.mark.parametrize("option", [[], ["--pseudonymize", "key"], ["--min-page-users", "1"]])
@pytest.mark.slow
def test_no_report_or_advice_names_what_is_private(cli, tmp_path, option):
    Path("key").write_text("a secret of some length")
    (names := tmp_path / "names.txt").write_text("1 Gardeners")
    Path("error.log").write_text("not an access log\n")
    pages = ["/account/alice@example.com", "/reset/9f8b7c6d5e4f3a2b1c0d9e8f7a6b5c4d", "/people/wendy/inbox", "/members"]
    write_log("logs/a.log", [line(page="/login").replace(" - - ", " - Wendy "), *audiences(0, 3, "garden", "forum")])
    command = ("run", tmp_path / "logs", tmp_path / "error.log", "-o", "out", "--names", names, *option)
    cli(*command)
    visits = [(user, day * DAY) for user in range(500, 530) for day in (3, 4)]
    write_log(
        "logs/b.log", [line(user, page, at + 20 * step) for user, at in visits for step, page in enumerate(pages)]
    )
    cli(*command, "--exclude-page", "/merger-plans/*")
    shown = [Path("out", name).read_text() for name in ("report.html", "report.json")]
    shown.append(cli("report", "out/metaclusters.npz", "out/advice.npz").stdout)
    advice = "".join(cli("export", name, "out/advice.npz").stdout for name in ("prefetch", "cache", "recommendations"))
    for secret in ("alice", "9f8b7c6d", "wendy", "merger", tmp_path.name):
        assert not any(secret in text for text in [*shown, advice])
    assert all(name in shown[1] for name in ("/account/:email", "/people/:login/inbox", '"a.log"', "error.log"))
    assert ("/members" in advice, ":email" in advice) == (True, False)


def test_a_name_that_was_only_claimed_is_no_login():
    lines = [line(status=401).replace(" - - ", " - admin "), line(page="/admin")]
    assert events_of(lines).logins_in_pages == []


def test_files_from_before_placeholders_are_reported_with_them(cli, sample):
    def as_of_old(record):
        pages = [f"{page}/dave{number}@example.com" for number, page in enumerate(record.pages.tolist())]
        timeclust.save(record.replace(pages=Strings.of(pages), made_by=None, parents={}), f"{record.kind}.npz")

    for kind in ("summary", "advice"):
        as_of_old(timeclust.load(sample / f"{kind}.npz"))
    shown = cli("report", "summary.npz", "advice.npz", "--format", "json").stdout
    assert (":email" in shown, "dave" in shown) == (True, False)
