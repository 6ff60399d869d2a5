"""A real browser is the witness: the pages that are counted are those that Chromium showed."""

from collections import Counter

import pytest
from browsed_site import browse
from conftest import find_program
from helpers import counts

import timeclust


@pytest.fixture(scope="module")
def browsed(tmp_path_factory):
    return browse(tmp_path_factory.mktemp("browsed"), find_program("chromium"), find_program("nginx"))


def leaves_no_trace(shown, place):
    """Whether a prefetched page ended its visit with all its images in the cache, which a second showing has."""
    page, own = shown[place], [each for each in shown[place + 1 :] if each.address == shown[place].address]
    ends_visit = not own or own[0].how == "typed"
    return page.how == "prefetched" and ends_visit and page in shown[:place]


@pytest.mark.end_to_end
def test_the_pages_counted_are_the_pages_shown(browsed):
    shown = browsed.shown
    seen = [each for place, each in enumerate(shown) if each.how != "back" and not leaves_no_trace(shown, place)]
    assert {each.how for each in seen} >= {"link", "prefetched", "worker", "script", "redirect"}
    for log in (browsed.combined, browsed.headers):
        counted = Counter()
        for user, page, _, _, n_views in counts(timeclust.summarize(timeclust.parse(log), min_page_users=1)):
            counted[user, page] += n_views
        assert counted == Counter((each.address, each.path) for each in seen)
