"""The section that says what the report was made from, and with which options."""

from typing import Any

from timeclust.errors import flag
from timeclust.logs.rules.private_parts import without_private_parts
from timeclust.reporting.findings import Findings, Found
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.names import names_digest
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.text import Lines
from timeclust.runtime.messages import base_name, counted
from timeclust.runtime.option_values import as_stored

_HOLD_ADDRESSES = ("trusted_proxy", "include_user", "exclude_user")
# What an operator keeps out of a report is often what should not be known, and a pattern for it says as much.
_HOLD_SECRETS = ("exclude_page", "exclude_agent")
_NAME_FILES = ("categories", "names", "costs", "titles")


def find(inputs: Inputs) -> Found:
    records = {
        "summarize": inputs.summary,
        "cluster": inputs.clusters,
        "metacluster": inputs.metaclusters,
        "advise": inputs.advice,
    }
    stages = {"parse": inputs.parse_options} if inputs.summary or inputs.events else {}
    stages |= {stage: record.options for stage, record in records.items() if record}
    stages["report"] = as_stored(inputs.options)
    return {
        "options": shown_options(stages, inputs.options),
        "sources": _sources(inputs),
        "names_digest": names_digest(inputs.given_names),
    }


def _sources(inputs: Inputs) -> list[str] | None:
    if inputs.sequences:
        return [inputs.sequences.source]
    if inputs.summary:
        return [base_name(name) for name in inputs.summary.origin.sources]
    if inputs.events:
        return [base_name(source.name) for source in inputs.events.sources]
    return None


def shown_options(stages: dict[str, dict[str, Any]], options: ReportOptions) -> dict[str, dict[str, Any]]:
    """Each stage's options, less the addresses, patterns and folders that some of them hold."""

    def shown(name: str, value: Any) -> Any:
        if value and (name in _HOLD_SECRETS or (name in _HOLD_ADDRESSES and not options.show_users)):
            return f"{counted(len(value), 'value')}, not shown"
        if name in ("include_page", "keep_page", "goal"):
            return list(map(without_private_parts, value))
        return base_name(value) if value and name in _NAME_FILES else value

    return {stage: {name: shown(name, value) for name, value in values.items()} for stage, values in stages.items()}


def is_shown(findings: Findings) -> bool:
    return True


def text(findings: Findings) -> Lines:
    """Only the HTML report has this section."""
    yield from ()


def as_typed(values: dict[str, Any]) -> list[str]:
    """One stage's options as they would be typed."""
    words = []
    for name, value in values.items():
        if value is True:
            words.append(flag(name))
        elif isinstance(value, list):
            words += [f"{flag(name)} {item}" for item in value]
        elif value is not None and value is not False:
            words.append(f"{flag(name)} {value}")
    return words
