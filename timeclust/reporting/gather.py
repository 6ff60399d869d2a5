"""Gathering the findings from whichever stages' records there are."""

from typing import Any

import msgspec

import timeclust
from timeclust.reporting.contents import SECTIONS
from timeclust.reporting.findings import SCHEMA_VERSION, Findings, Found
from timeclust.reporting.inputs import Inputs, Records
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.sections.advice import advice_findings
from timeclust.reporting.titles import Titles, named_in, with_titles
from timeclust.store.advice import Advice


def gather(records: Records, options: ReportOptions, titles: Titles | None = None) -> Findings:
    """What every section finds in these records. `titles` are those of --titles, if the caller has read them."""
    inputs = Inputs(records, options, titles)
    found: Found = {}
    for section in SECTIONS:
        found |= section.module.find(inputs)
    findings = Findings(schema_version=SCHEMA_VERSION, version=timeclust.__version__, **found)
    if inputs.titles:
        _put_titles_in_names(findings, inputs)
        findings.titles = named_in(msgspec.to_builtins(findings), inputs.titles)
    return findings


def _put_titles_in_names(findings: Findings, inputs: Inputs) -> None:
    """This comes last, since the sections find a group's pages by its name. The operator's own names stay."""
    kinds = {"cluster": findings.clusters, "state": findings.states, "metacluster": findings.metaclusters}
    groups: dict[tuple[str, int], Any] = {
        (kind, each.id): each for kind, alike in kinds.items() for each in alike or []
    }
    names = {key: group.name for key, group in groups.items() if key not in inputs.given_names}
    for key, name in with_titles(names, inputs.titles).items():
        groups[key].name = name


def with_advice(findings: Findings, advice: Advice, titles: Titles) -> Findings:
    """The findings with advice that was made while they were gathered."""
    options = findings.options | {"advise": advice.options}
    findings = msgspec.structs.replace(findings, advice=advice_findings(advice), options=options)
    if titles:
        findings.titles = named_in(msgspec.to_builtins(findings), titles)
    return findings
