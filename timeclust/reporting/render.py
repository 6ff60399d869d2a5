"""The findings in each format.

A report and a digest as Python holds them: each prints as text, and shows itself in a notebook.
"""

import functools
import html
import itertools
import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec

from timeclust.changes import findings as changes
from timeclust.changes.options import DIGEST_FORMATS
from timeclust.logs.overwrite_check import refuse_to_replace_a_log, refuse_to_replace_history
from timeclust.reporting.findings import MOST_DRAWN, Findings
from timeclust.reporting.options import FORMATS
from timeclust.reporting.sections.states import name_states
from timeclust.runtime.files import PathLike, format_for, written


def render(findings: Findings, report_format: str) -> bytes:
    if report_format == "json":
        return msgspec.json.format(msgspec.json.encode(_as_json(findings))) + b"\n"
    if report_format == "html":
        return _render_html(findings).encode()
    from timeclust.reporting.text import render_text

    return render_text(findings).encode()


def _as_json(findings: Findings) -> Any:
    report = msgspec.to_builtins(msgspec.structs.replace(findings, charts=None))
    if findings.sequences:
        name_states(report)
    return report


def _render_html(findings: Findings) -> str:
    from timeclust.charts.svg import state_colours

    return str(_template().render(f=findings, colours=state_colours(findings)))


@functools.cache
def _template() -> Any:
    import jinja2
    import numpy as np
    from markupsafe import Markup

    from timeclust.charts import svg
    from timeclust.clustering.ids import letter_of
    from timeclust.reporting import headlines, sentences
    from timeclust.runtime.messages import counted, printable, shortened

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("timeclust.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # A direction mark in a page's name must not turn the text around it.
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "percent": sentences.percent,
        "rate": sentences.rate,
        "letter": letter_of,
        "number": "{:,}".format,
        "counted": counted,
        # A long URL breaks at its slashes.
        "short": lambda page: Markup("/<wbr>").join(printable(shortened(page, 110)).split("/")),
        "ink": svg.ink_on,
        "runs": lambda states: [(state, len(list(run))) for state, run in itertools.groupby(states)],
        "binned": lambda values: svg.binned(np.array(list(values)), 48).tolist(),
    }
    environment.globals |= {"prose": sentences, "charts": svg, "most": MOST_DRAWN}
    environment.globals |= {"headlines": headlines, "reason": sentences.reason, "other_colour": svg.OTHER_COLOUR}
    return environment.get_template("report.html")


if TYPE_CHECKING:
    from timeclust.reporting.findings import Findings


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `timeclust.report` found. `str` gives its text."""

    findings: "Findings"
    names_users: bool

    def render(self, report_format: str) -> bytes:
        """What the command writes with this --format."""

        return render(self.findings, report_format)

    def json(self) -> dict[str, Any]:
        """The JSON report, as dicts and lists."""
        return json.loads(self.render("json"))

    def html(self) -> str:
        """The whole page."""
        return self.render("html").decode()

    def save(self, path: PathLike) -> None:
        """Write text, JSON or HTML, as the name's suffix says."""
        _save(self.render(format_for(path, FORMATS)), path, private=self.names_users)

    def __repr__(self) -> str:
        return self.render("text").decode().rstrip("\n")

    def _repr_html_(self) -> str:
        """In a frame, so that its styles stay its own. Without a base, its links would load the notebook there."""
        page = self.html().replace("<head>", '<head>\n<base href="about:srcdoc">', 1)
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe title="timeclust report" sandbox style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Digest(changes.Digest):
    """What `timeclust.digest` found. `str` gives its text."""

    def render(self, digest_format: str, *, quiet: bool = False) -> bytes:
        """What the command writes with this --format."""
        from timeclust.reporting.digest_text import render_digest

        return render_digest(self, digest_format, quiet=quiet)

    def json(self) -> dict[str, Any]:
        """The JSON digest, as dicts and lists."""
        return json.loads(self.render("json"))

    def save(self, path: PathLike) -> None:
        """Write text or JSON, as the name's suffix says."""
        _save(self.render(format_for(path, DIGEST_FORMATS)), path, private=False)

    def __repr__(self) -> str:
        return self.render("text").decode().rstrip("\n")

    def _repr_html_(self) -> str:
        # A notebook would otherwise set what lies between two $ in pages' names as mathematics.
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</pre>'


def _save(content: bytes, path: PathLike, *, private: bool) -> None:
    refuse_to_replace_a_log(os.fspath(path))
    refuse_to_replace_history(os.fspath(path))
    with written(path, private=private) as file:
        file.write(content)
