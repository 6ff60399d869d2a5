"""What is particular to the report on a table of sequences, which has states and periods but no pages or times."""

from typing import Any

import numpy as np

from timeclust.report import findings as found
from timeclust.report.findings import Findings
from timeclust.store.clusters import Sequences


def add_sequences(findings: Findings, sequences: Sequences) -> None:
    by_window = np.bincount(sequences.states.window, minlength=len(sequences.windows))
    findings.sequences = found.SequenceTable(
        users=len(sequences.users), windows=sequences.windows, by_window=by_window.tolist()
    )
    findings.charts = found.ChartData(page_vectors={}, trajectories={})
    findings.sources = [sequences.source]
    findings.notices += sequences.notices


def name_states(report: dict[str, Any]) -> None:
    """In a JSON report, put each state's own name in place of its id, and null for absent."""
    name = {state["id"]: state["name"] for state in report["states"]}.get
    for flow in report["flows"]:
        flow |= {"source": name(flow["source"]), "target": name(flow["target"])}
    for event in report["state_events"]:
        event |= {"state": name(event["state"]), "others": list(map(name, event["others"]))}
    for group in report.get("metaclusters", []):
        group["representative"] = list(map(name, group["representative"]))
        group["states"] = {name(id_): share for id_, share in group["states"].items()}
    if user := report.get("user"):
        user["trajectory"] = list(map(name, user["trajectory"]))
