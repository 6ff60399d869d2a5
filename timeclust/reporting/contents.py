"""The report's sections, in the order of both the text and the HTML.

A section is a module in `sections/`, a template of the same name in `templates/`, and a row of `SECTIONS`.
"""

from typing import NamedTuple, Protocol

from timeclust.reporting.findings import Findings, Found
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.sections import (
    advice,
    clusters,
    evidence,
    funnel,
    goals,
    metaclusters,
    options,
    overview,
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

    @property
    def name(self) -> str:
        """The name of its module, its template and its element in the page."""
        return self.module.__name__.rpartition(".")[2]


SECTIONS = (
    Section(overview),
    Section(user, "{nouns.member}"),
    Section(clusters, "Clusters"),
    Section(visits, "Visits"),
    Section(goals, "Goals"),
    Section(trends, "Over time"),
    Section(states, "States"),
    Section(metaclusters, "Metaclusters"),
    Section(advice, "Advice"),
    Section(funnel, "Funnel"),
    Section(evidence, "Method"),
    Section(options),
)


def shown_sections(findings: Findings) -> list[Section]:
    """The sections that have something to show."""
    return [section for section in SECTIONS if section.module.is_shown(findings)]
