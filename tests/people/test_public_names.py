"""Which names a report may show, and that hiding a name merges nothing."""

import re
import uuid
from pathlib import Path

import pytest
from helpers import DAY, HOUR, audiences, line, summary_of, write_log

import timeclust

LINES = audiences(0, 7, "garden", "forum", "shop")


def reports_of(cli, lines):
    write_log("access.log", lines)
    cli("run", "access.log", "-o", "out")
    text = "".join(path.read_text() for path in Path("out").glob("report.*")) + cli("digest", "out").stdout
    assert "/garden/p" in text
    return text + cli("export", "prefetch", "out").stdout


def test_links_that_one_person_opened_from_three_addresses_are_not_shown(cli):
    secrets = ["k7Qp2xZ9", "AbC3xYz9QwE", "739204815562047193", "+447700900123", "xkq-wzpv-jrd", "holiday"]
    opened = [
        line(f"192.0.2.{place}", f"/link{number}/{secret}", day * DAY + 20 * HOUR + 70 * number, referrer="-")
        for place in range(3)
        for day in (1, 2)
        for number, secret in enumerate(secrets)
    ]
    text = reports_of(cli, LINES + opened)
    assert [secret for secret in secrets if secret.lstrip("+") in text] == []


def test_one_logins_pages_and_internal_hosts_are_not_shown(cli):
    opened = [
        line(f"192.0.2.{place}", page, day * DAY + 99 * len(page), referrer="http://wiki.corp.internal/")
        for place in range(15)
        for day in (1, 3, 5)
        for page in ("/office/customers/jane-doe", "/office/payroll")
    ]
    text = reports_of(cli, LINES + [each.replace(" - - ", " - boss ") for each in opened])
    assert not re.findall(r"jane-doe|payroll|corp\.internal", text)


@pytest.mark.parametrize(("referrer", "shown"), [("https://www.google.com/", "/rare/essay"), ("-", "/:page")])
def test_a_page_that_few_read_is_named_if_a_search_led_to_it(referrer, shown):
    summary = summary_of(LINES + [line(900 + user, "/rare/essay", user, referrer=referrer) for user in range(3)])
    assert summary.shown_pages[summary.pages.tolist().index("/rare/essay")] == shown


def test_pages_that_are_named_by_ids_keep_their_audiences():
    def by_id(found):
        return f"GET /article/{uuid.uuid5(uuid.NAMESPACE_URL, found[1])}"

    summary = summary_of(re.sub(r"GET (\S+)", by_id, each) for each in LINES)
    assert summary.matrix().shape[1] >= 24 == len(set(summary.pages.tolist())) == len(set(summary.shown_pages.tolist()))
    assert not re.search(r"\w{8}-\w{4}", "".join(summary.pages.tolist()))
    by_ids, by_names = (timeclust.cluster(each, k=3).labels for each in (summary, summary_of(LINES)))
    assert len(set(zip(by_ids, by_names, strict=True))) == len(set(by_ids)) == 3


def test_a_login_that_is_a_sections_name_hides_nothing():
    staff = [line("192.0.2.9", "/staff").replace(" - - ", f" - {name}@example.com ") for name in ("shop", "forum")]
    shown = summary_of(LINES + staff).shown_pages.tolist()
    assert [sum(page.startswith(f"/{topic}/p") for page in shown) for topic in ("garden", "forum", "shop")] == [8, 8, 8]
