"""The section on the most read pages, with how often visits begin and end there."""

import itertools

from timeclust.reporting import questions, sentences
from timeclust.reporting.findings import MOST_DRAWN, Findings, Found, PageFigures
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines, heading, table
from timeclust.summary.page_names import are_leftovers


def find(inputs: Inputs) -> Found:
    if not (inputs.summary and len(inputs.summary.users)):
        return {}
    rows = itertools.islice(questions.pages(inputs.summary), 1, None)
    pages = (PageFigures(page, *figures) for page, _, _, *figures in rows if not are_leftovers([page])[0])
    return {"pages": list(itertools.islice(pages, MOST_DRAWN))}


def is_shown(findings: Findings) -> bool:
    return bool(findings.pages)


def text(findings: Findings, most: int = 10) -> Lines:
    assert findings.pages
    yield from heading("Most read pages")
    headers = ["page", "users", "views"]
    if findings.pages[0].entries is not None:
        headers += ["entries", "exits"]
    rows = []
    for page in findings.pages[:most]:
        figures = [f"{figure:,}" for figure in (page.users, page.views, page.entries, page.exits) if figure is not None]
        rows.append([sentences.page(findings, page.page), *figures])
    yield from table(rows, headers)
