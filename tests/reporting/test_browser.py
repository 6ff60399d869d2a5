"""The HTML report as Chromium shows it: on a desktop and a phone, light and dark, folded and opened."""

import itertools
import re
from pathlib import Path

import pytest
from conftest import find_program
from helpers import DAY, address, audiences, events_of, line
from playwright.sync_api import sync_playwright

import timeclust
from timeclust.reporting.contents import SECTIONS

pytestmark = pytest.mark.end_to_end

ROOT = Path(__file__).parents[2]
DESKTOP = 1280
PHONE = 360
HOSTILE = ["/<script>alert(1)</script>", "/%E2%80%AEgnp", "/" + "日本語" * 60, "/" + "w" * 900, "/{{7*7}}'`a`"]
TITLE = '<img src="x"> Roses & "thorns"'
REPORTS = ["shop", "one group", "twenty groups", "hostile", "gap", "sequences", "old"]

# Calls `check` with each piece of visible text, its element and its place, and lists the texts for which that is true.
TEXTS_WHERE = """check => {
    const found = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
        const text = walker.currentNode, range = document.createRange();
        if (!text.data.trim() || !text.parentElement.checkVisibility()) continue;
        range.selectNode(text);
        if (check(text, text.parentElement, range)) found.push(text.data);
    }
    return found;
}"""
TOO_SMALL_OR_OUTSIDE = """(text, parent, range) => {
    const own = range.getBoundingClientRect();
    const room = (parent.closest("td, th, .card") || document.body).getBoundingClientRect();
    const isSmall = parseFloat(getComputedStyle(parent).fontSize) < 12;
    return isSmall || own.left < room.left - 1 || own.right > room.right + 1;
}"""
# Only short words, since one that no line can hold has to break.
BROKEN_WORD = """(text, parent, range) => [...text.data.matchAll(/[\\w/-]+/g)].some(word => {
    range.setStart(text, word.index);
    range.setEnd(text, word.index + word[0].length);
    return word[0].length <= 14 && range.getClientRects().length > 1;
})"""
# As WCAG measures it, against the backgrounds of the text's element and of those around it.
LOW_CONTRAST = """(text, parent) => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const over = ([red, green, blue, alpha = 1], below) =>
        [red, green, blue].map((value, at) => alpha * value + (1 - alpha) * below[at]);
    const paperOf = element => element
        ? over(channels(getComputedStyle(element).backgroundColor), paperOf(element.parentElement))
        : [255, 255, 255];
    const linear = value => value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4;
    const light = ([red, green, blue]) => 0.2126 * linear(red) + 0.7152 * linear(green) + 0.0722 * linear(blue) + 0.05;
    const paper = paperOf(parent), ratio = light(over(channels(getComputedStyle(parent).color), paper)) / light(paper);
    return Math.max(ratio, 1 / ratio) < 4.5;
}"""
OVERLAPPING_LABELS = """() => [...document.querySelectorAll(".values, .dates")].filter(row => {
    const boxes = [...row.querySelectorAll("b, i")].filter(label => label.checkVisibility() && label.textContent)
        .map(label => {
            const range = document.createRange();
            range.selectNodeContents(label);
            return (label.matches("b") ? label : range).getBoundingClientRect();
        });
    return boxes.some((box, at) => at && box.left < boxes[at - 1].right - 0.5);
}).map(row => row.textContent)"""
IS_DARK = "getComputedStyle(document.body).backgroundColor.match(/\\d+/g).every(channel => channel < 128)"


def with_advice(events, result, **options):
    return timeclust.report(result, timeclust.advise(events, result), **options)


def grouped(summary, k):
    return timeclust.metacluster(timeclust.cluster(summary, k=k, window_k=max(2, k), window_algorithm="pages"), k=k)


@pytest.fixture(scope="module")
def reports():
    events = timeclust.parse(ROOT / "sample_logs")
    summary = timeclust.summarize(events, goal="buy=/basket > /checkout > POST /checkout")
    shop = with_advice(events, timeclust.metacluster(timeclust.cluster(summary)), user="198.18.0.7")
    shop.findings.titles = dict.fromkeys(["/garden/pruning-roses", "/contact", "/basket"], TITLE)
    twenty = timeclust.report(grouped(summary, 20))
    for cluster in twenty.findings.clusters:
        cluster.recurs = True
    visits = itertools.product(range(70), range(4))
    hostile = events_of([line(user, page, day * DAY) for user, day in visits for page in (HOSTILE[user % 5], "/")])
    with_gap = events_of(audiences(0, 3, "garden", "forum") + audiences(4, 9, "garden", "forum"))
    return {
        "shop": shop,
        "one group": timeclust.report(grouped(summary, 1)),
        "twenty groups": twenty,
        "hostile": with_advice(hostile, grouped(timeclust.summarize(hostile), 5), user=address(4), show_users=True),
        "gap": timeclust.report(grouped(timeclust.summarize(with_gap), 2), user=address(4), full=True),
        "sequences": timeclust.report(ROOT / "tests/stored/2/sequences.npz"),
        "old": timeclust.report(ROOT / "tests/stored/1/metaclusters.npz"),
    }


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_program("chromium"))


@pytest.fixture
def show(browser, reports, tmp_path):
    """Opens a report from a file. It must raise no error, and ask for nothing else."""
    page = browser.new_page()
    errors = []
    requests = []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda error: errors.append(error))
    page.on("request", lambda request: requests.append(request.url))
    path = tmp_path / "report.html"

    def opened(name, width=DESKTOP):
        reports[name].save(path)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert (errors, [url for url in requests if not url.startswith("data:")]) == ([], [path.as_uri()])


def unfold(page):
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")


def texts_where(page, check):
    return page.evaluate(f"({TEXTS_WHERE})({check})")


def cells(page, selector):
    return page.eval_on_selector_all(selector, "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
@pytest.mark.parametrize("name", REPORTS)
def test_all_text_fits_and_can_be_read(show, name, width):
    page = show(name, width)
    assert page.locator("script, img, a:not([href^='#'])").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert texts_where(page, TOO_SMALL_OR_OUTSIDE) == []
    assert texts_where(page, BROKEN_WORD) == []
    assert page.evaluate(OVERLAPPING_LABELS) == []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(IS_DARK) == (scheme == "dark")
        assert texts_where(page, LOW_CONTRAST) == []


def test_those_checks_can_fail(show):
    page = show("gap", PHONE)
    page.add_style_tag(content="h1 { color: #888 } .whole { display: inline } .period { width: 60px; font-size: 11px }")
    page.add_style_tag(content=".dates .minor { display: block }")
    assert texts_where(page, LOW_CONTRAST) == [page.inner_text("h1")]
    assert "2025-03-03" in texts_where(page, BROKEN_WORD)
    assert "2025-03-03" in texts_where(page, TOO_SMALL_OR_OUTSIDE)
    assert page.evaluate(OVERLAPPING_LABELS)


def test_the_unfolded_part_is_plain_and_the_rest_is_tidy(show):
    page = show("shop")
    plain = page.inner_text("main")
    assert not re.findall(r"(?i)silhouette|R²|\bbits?\b|\blift\b|interval", plain)
    unfold(page)
    everything = page.inner_text("main")
    assert "silhouette" in everything
    assert not re.findall(r"`|-0\.00\b|\b0\.0×", everything)


def test_links_and_print_reach_the_folded_sections(show):
    page = show("shop")
    folded = [page.locator(f"#{section.name}") for section in SECTIONS if section.is_detail]
    assert not any(section.is_visible() for section in folded)
    page.emulate_media(media="print")
    assert all(section.evaluate("section => section.checkVisibility()") for section in folded)
    page.emulate_media(media="screen")
    for target in ("#went-2", "#metacluster-1", "#method"):
        page.click(f"a[href='{target}']")
        page.locator(target).wait_for()
    assert page.eval_on_selector_all("a", "all => all.filter(link => !document.querySelector(link.hash))") == []


def test_a_full_report_is_open(show):
    page = show("gap")
    assert page.locator(".fold[open]").count() == page.locator(".fold").count() > 3


def test_names_and_titles_stay_text(show):
    page = show("hostile")
    words = page.inner_text("main")
    assert (HOSTILE[0] in words, HOSTILE[4] in words, "\u202e" in words) == (True, True, False)


def test_a_page_has_its_title_wherever_it_is_shown(show):
    page = show("shop")
    for place in ("#problems", "#cluster-1 .facts", "#cluster-1 table", ".heat", "#visits", "#pages", ".steps"):
        assert TITLE in page.inner_text(place), place


def test_charts_show_each_bars_value_above_their_table(show, reports):
    page = show("gap")
    users = [str(period.users) for period in reports["gap"].findings.periods]
    chart = page.locator("#trends .chart").first
    assert chart.locator(".values b").all_inner_texts() == [*users[:3], "", *users[3:]]
    rows = cells(page, "#trends .by-time >> nth=0 >> tbody tr")
    assert [row[1] for row in rows] == [*users[:3], "no view in the log", *users[3:]]
    assert [row[0] for row in rows[5:7]] == ["Sat 2025-03-08", "Sun 2025-03-09"]


def test_every_chart_over_time_has_the_same_columns(show):
    page = show("gap")
    for section in ("overview", "user", "trends", "movement", "states", "metaclusters"):
        drawn = page.eval_on_selector_all(
            f"#{section} :is(.plot svg, .paths)",
            """all => all.map(chart => [
                chart.viewBox.baseVal.width,
                ...[".missing", ".weekend"].map(mark => Math.floor(chart.querySelector(mark).getBBox().x)),
            ])""",
        )
        assert set(map(tuple, drawn)) == {(9, 3, 5)}, section


def test_on_a_phone_a_bar_shows_its_value_when_touched(show, reports):
    bar = show("shop", PHONE).locator("#trends .values span").nth(3)
    assert not bar.locator("b").is_visible()
    bar.hover()
    assert bar.locator("b").is_visible()
    assert bar.inner_text() == str(reports["shop"].findings.periods[3].users)


def test_groups_by_page_is_on_a_phone_with_names_and_the_most_read_page(show, reports):
    page = show("twenty groups", PHONE)
    findings = reports["twenty groups"].findings
    assert page.is_visible("#clusters .heat")
    headings, *rows = cells(page, ".heat tr")
    assert headings[1:] == [f"{group.id}. {group.name}" for group in findings.drawn_clusters()]
    assert findings.pages[0].page in [row[0] for row in rows]
    assert f"{len(rows)} of {findings.audience.pages} pages" in page.inner_text("#clusters")


def test_problems_steps_robots_and_retention_show_their_figures(show, reports):
    page = show("shop")
    findings = reports["shop"].findings
    assert [row[1] for row in cells(page, "#problems tbody tr")] == [str(row.users) for row in findings.problems.rows]
    first, second, last = findings.steps[0].users
    gave_up = [row[2].partition(" ")[0] for row in cells(page, ".steps tbody tr")]
    assert gave_up == [str(first - second), str(second - last), ""]
    assert cells(page, "#robots tbody tr")[0][1] == f"{findings.robots.rows[0].requests:,}"
    week = findings.retention.later[7]
    assert cells(page, "#movement tbody tr")[6][:2] == ["7 days later", f"{week.count:,} of {week.out_of:,}"]


def test_what_an_old_file_lacks_is_said_and_has_no_figure(show):
    page = show("old")
    assert cells(page, "#pages thead tr")[0] == ["Page", "Users", "Views"]
    assert "Visits" not in page.locator("#trends h3").all_inner_texts()
    assert "Errors are not known" in page.inner_text("#overview")
    assert all("not stored" in page.inner_text(section) for section in ("#overview", "#pages", "#trends"))


def test_a_groups_members_can_be_followed_into_states_and_paths(show, reports):
    page = show("shop")
    unfold(page)
    findings = reports["shop"].findings
    for id_, went in findings.cluster_paths.items():
        state = findings.state(next(iter(went.states)))
        path, n_members = next(iter(went.metaclusters.items()))
        words = page.inner_text(f"#went-{id_}")
        assert f'in {state.letter} "{state.name}"' in words
        assert f"{n_members} on the path M{path}" in words


def test_the_funnel_shows_the_views_that_went_with_each_user(show, reports):
    rows = [row for row in cells(show("shop"), "#funnel tbody tr") if row[-1].endswith(" views")]
    removed = [int(re.search(r"users?(\d+) view", row[1])[1]) for row in rows[1:]]
    first, *_, last = (int(re.search(r"users([\d,]+)", row[2])[1].replace(",", "")) for row in rows)
    assert first - sum(removed) == last == reports["shop"].findings.audience.views
