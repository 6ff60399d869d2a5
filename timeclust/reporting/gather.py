"""Gathering the findings from whichever stages' records there are."""

import msgspec

import timeclust
from timeclust.reporting.contents import SECTIONS
from timeclust.reporting.findings import SCHEMA_VERSION, Findings, Found
from timeclust.reporting.inputs import Inputs, Records
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.sections.advice import advice_findings
from timeclust.store.advice import Advice


def gather(records: Records, options: ReportOptions) -> Findings:
    """What every section finds in these records."""
    inputs = Inputs(records, options)
    found: Found = {}
    for section in SECTIONS:
        found |= section.module.find(inputs)
    return Findings(schema_version=SCHEMA_VERSION, version=timeclust.__version__, **found)


def with_advice(findings: Findings, advice: Advice) -> Findings:
    """The findings with advice that was made while they were gathered."""
    options = findings.options | {"advise": advice.options}
    return msgspec.structs.replace(findings, advice=advice_findings(advice), options=options)
