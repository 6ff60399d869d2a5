"""The report's sections, in the order of both the text and the HTML.

A section is a module in `sections/`, a template of the same name in `templates/`, and a row of `SECTIONS`.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from timeclust.reporting.findings import Findings, Found
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.sections import (
    advice,
    clusters,
    funnel,
    goals,
    metaclusters,
    method,
    movement,
    options,
    overview,
    pages,
    problems,
    robots,
    states,
    trends,
    user,
    visits,
)
from timeclust.reporting.text import Lines


class SectionModule(Protocol):
    """What the module of a section defines. Its template knows the module as `section`."""

    __name__: str

    def find(self, inputs: Inputs) -> Found:
        """The section's fields of `Findings`, by name. It sees no other section's, so their order cannot matter."""

    def is_shown(self, findings: Findings) -> bool:
        """Whether the text and HTML reports have the section."""

    def text(self, findings: Findings) -> Lines:
        """Its lines in the text report."""


class Section(NamedTuple):
    """A section's module, and its link in the HTML's menu, if it has one. A link may use `{nouns}`."""

    module: SectionModule
    link: str = ""
    # Its lines in the short text, by the most rows that a list may have there, if they are not its whole `text`.
    brief: Callable[[Findings, int], Lines] | None = None
    is_detail: bool = False  # Whether only --full has it in the text, and the HTML folds it.

    @property
    def name(self) -> str:
        """The name of its module, its template and its element in the page."""
        return self.module.__name__.rpartition(".")[2]

    def text(self, findings: Findings, most: int) -> Lines:
        """Its lines in the full text, or in the short one, whose lists have at `most` so many rows."""
        if self.brief and not findings.is_full:
            yield from self.brief(findings, most)
        elif findings.is_full or not self.is_detail:
            yield from self.module.text(findings)


SECTIONS = (
    Section(overview),
    Section(user, "{nouns.member}"),
    Section(problems, "Problems", problems.text),
    Section(clusters, "Groups", clusters.brief),
    Section(visits, "Visits"),
    Section(pages, "Pages", pages.text),
    Section(goals, "Goals", goals.brief),
    Section(trends, "Over time", trends.brief),
    Section(movement, "Movement", movement.text),
    Section(robots, "Robots", robots.text),
    Section(states, "States", is_detail=True),
    Section(metaclusters, "Metaclusters", is_detail=True),
    Section(advice, "Advice", is_detail=True),
    Section(funnel, "From lines to people", is_detail=True),
    Section(method, "Method and scores", is_detail=True),
    Section(options, "Options", is_detail=True),
)


def shown_sections(findings: Findings) -> list[Section]:
    """The sections that have something to show."""
    return [section for section in SECTIONS if section.module.is_shown(findings)]
