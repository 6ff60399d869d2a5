"""The findings in each format."""

import functools
import itertools
from typing import Any

import msgspec

from timeclust.report.findings import MOST_DRAWN, Findings
from timeclust.report.sequences import name_states


def render(findings: Findings, report_format: str) -> bytes:
    if report_format == "json":
        return msgspec.json.format(msgspec.json.encode(_as_json(findings))) + b"\n"
    if report_format == "html":
        return _render_html(findings).encode()
    from timeclust.report.text import render_text

    return render_text(findings).encode()


def _as_json(findings: Findings) -> Any:
    report = msgspec.to_builtins(msgspec.structs.replace(findings, charts=None))
    if findings.sequences:
        name_states(report)
    return report


def _render_html(findings: Findings) -> str:
    from timeclust.report.palette import state_colours

    return str(_template().render(f=findings, colours=state_colours(findings)))


@functools.cache
def _template() -> Any:
    import jinja2
    import numpy as np
    from markupsafe import Markup

    from timeclust.model.numbering import letter_of
    from timeclust.report import charts, headlines, palette, prose, reasons
    from timeclust.runtime.messages import counted, printable, shortened

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("timeclust.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A direction mark in a page's name must not turn the text around it.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "percent": prose.percent,
        "rate": prose.rate,
        "letter": letter_of,
        "number": "{:,}".format,
        "counted": counted,
        # A long URL breaks at its slashes.
        "short": lambda page: Markup("/<wbr>").join(printable(shortened(page, 110)).split("/")),
        "ink": palette.ink_on,
        "runs": lambda states: [(state, len(list(run))) for state, run in itertools.groupby(states)],
        "binned": lambda values: charts.binned(np.array(list(values)), 48).tolist(),
    }
    environment.globals |= {"prose": prose, "charts": charts, "most": MOST_DRAWN}
    environment.globals |= {"headlines": headlines, "reason": reasons.reason, "other_colour": palette.OTHER_COLOUR}
    return environment.get_template("report.html")
