"""A report and a digest as Python holds them: each prints as text, and shows itself in a notebook."""

import html
import json
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from timeclust.changes import findings as changes
from timeclust.changes.options import FORMATS as DIGEST_FORMATS
from timeclust.logs.guard import refuse_to_replace_a_log, refuse_to_replace_history
from timeclust.report.options import FORMATS
from timeclust.runtime.files import PathLike
from timeclust.runtime.outputs import format_for, written

if TYPE_CHECKING:
    from timeclust.report.findings import Findings


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `timeclust.report` found. `str` gives its text."""

    findings: "Findings"
    names_users: bool

    def render(self, report_format: str) -> bytes:
        """What the command writes with this --format."""
        from timeclust.report.render import render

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
        from timeclust.report.digest import render_digest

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
