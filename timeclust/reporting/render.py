"""The findings as text, JSON or HTML; and a report and a digest as Python holds them."""

import functools
import html
import json
import os
from dataclasses import dataclass
from typing import Any

import msgspec

from timeclust.changes import findings as changes
from timeclust.changes.options import DIGEST_FORMATS
from timeclust.logs.overwrite_check import refuse_to_replace_a_log, refuse_to_replace_history
from timeclust.reporting.findings import CHART_FIELDS, MOST_DRAWN, Findings, recurring
from timeclust.reporting.options import FORMATS
from timeclust.runtime.files import PathLike, format_for, written

# Of the short text, and of each of its lists.
MOST_LINES = 129
MOST_ROWS = 5


def render(findings: Findings, report_format: str) -> bytes:
    """The report in one of `FORMATS`. The sections are imported only here, since every command loads this module."""
    if report_format == "json":
        return msgspec.json.format(msgspec.json.encode(_as_json(findings))) + b"\n"
    if report_format == "html":
        return _as_html(findings).encode()
    return _as_text(findings).encode()


def _as_json(findings: Findings) -> Any:
    from timeclust.reporting.sections.states import name_states

    report = msgspec.to_builtins(msgspec.structs.replace(findings, **dict.fromkeys(CHART_FIELDS)))
    if findings.sequences:
        name_states(report)
    return report


def _as_text(findings: Findings) -> str:
    """The short text's lists lose a row at a time until it fits."""
    for most in range(MOST_ROWS, 0, -1):
        text = _text_with(findings, most)
        if findings.is_full or text.count("\n") <= MOST_LINES:
            break
    return text


def _text_with(findings: Findings, most: int) -> str:
    from timeclust.reporting.contents import shown_sections

    texts = ["\n".join(section.text(findings, most)).strip("\n") for section in shown_sections(findings)]
    if not findings.is_full:
        texts.append("`timeclust report --full` adds each group's pages, advice, and how lines\nbecame people.")
    return "\n\n".join(filter(None, texts)) + "\n"


def _as_html(findings: Findings) -> str:
    from timeclust.charts.colours import state_colours
    from timeclust.charts.time_axis import TimeAxis
    from timeclust.reporting.contents import shown_sections

    return _template().render(
        findings=findings,
        nouns=findings.nouns,
        contents=shown_sections(findings),
        axis=TimeAxis(findings) if findings.windows else None,
        colours=state_colours(findings),
        letters={state.id: state.letter for state in findings.states or []},
    )


@functools.cache
def _template() -> Any:
    import jinja2

    from timeclust.charts import colours, data, svg
    from timeclust.reporting import headlines, markup, sentences
    from timeclust.runtime import rates
    from timeclust.runtime.messages import counted, printable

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
        "percent": rates.percent,
        "rate": rates.rate,
        "number": "{:,}".format,
        "mean": lambda figure: f"{figure:,.1f}".removesuffix(".0"),
        "counted": counted,
        "multiple": rates.multiple,
        "score": "{:z.2f}".format,
        "prose": markup.prose,
        "words": markup.words,
        "name": markup.name,
        "ink": colours.ink_on,
        "binned": svg.binned,
    }
    environment.globals |= {
        "sentences": sentences,
        "headlines": headlines,
        "charts": data,
        "svg": svg,
        "most": MOST_DRAWN,
        "recurring": recurring,
        "other_colour": colours.OTHER_COLOUR,
    }
    return environment.get_template("report.html")


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `timeclust.report` found. `str` gives its text."""

    findings: Findings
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
