"""The section on how visits begin and end."""

from timeclust.reporting.findings import Findings, Found
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.text import Lines


def find(inputs: Inputs) -> Found:
    """Its figures are part of the audience, which the overview finds."""
    return {}


def is_shown(findings: Findings) -> bool:
    return bool(findings.audience and findings.audience.visits)


def text(findings: Findings) -> Lines:
    """Only the HTML report has this section."""
    yield from ()
