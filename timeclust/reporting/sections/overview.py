"""The report's opening: who was counted, the headlines, the verdict, and any notices and hints."""

import numpy as np

from timeclust.clustering.names import frame_shares
from timeclust.reporting import headlines, sentences
from timeclust.reporting.cards import assetless_hints
from timeclust.reporting.findings import Audience, Findings, Found, Sample, SequenceTable
from timeclust.reporting.inputs import Inputs
from timeclust.reporting.readership import largest
from timeclust.reporting.text import WIDTH, Lines, wrap
from timeclust.runtime.messages import counted, printable, shortened
from timeclust.runtime.options import SETTINGS_FILE
from timeclust.runtime.rates import percent
from timeclust.store.clusters import Sequences
from timeclust.store.record import run_starts
from timeclust.store.summary import Hint, Summary
from timeclust.summary.page_names import are_leftovers
from timeclust.trajectories.options import FILLING

_COSTS = {
    "unit": "Swapping two states costs 1",
    "similarity": "Swapping two states costs less the more alike they are",
    "transitions": "Swapping two states costs less the more often one follows the other",
}


def find(inputs: Inputs) -> Found:
    audience = _audience(inputs, inputs.summary) if inputs.summary else None
    stages = (inputs.summary or inputs.events, inputs.clusters, inputs.sequences, inputs.metaclusters)
    return {
        "audience": audience,
        "sequences": _sequence_table(inputs.sequences) if inputs.sequences else None,
        "sample": _sample(inputs, audience),
        "notices": [notice for stage in stages if stage for notice in stage.notices],
        "hints": _hints(inputs),
    }


def _audience(inputs: Inputs, summary: Summary) -> Audience:
    counts = summary.counts
    readers = np.bincount(counts.page[run_starts(counts.user, counts.page)], minlength=len(summary.pages))
    most_read = largest(readers * ~are_leftovers(summary.shown_pages), 10)
    by_window = [card.by_window for card in inputs.cards if card.by_window]
    visiting = inputs.visit_stats.of_everyone() if inputs.visit_stats else {}
    return Audience(
        users=len(summary.users),
        views=int(counts.views.sum()),
        pages=len(summary.pages),
        period=summary.period,
        window=summary.window_length,
        windows=summary.windows,
        frames=summary.frames,
        frame_shares=frame_shares(counts, np.zeros(len(summary.users), np.int32), 1, len(summary.frames))[0].tolist(),
        top_pages={summary.shown_pages[page]: int(readers[page]) for page in most_read},
        left_out=sum(step.removed for step in summary.funnel if step.unit == "users"),
        habit=summary.habit,
        timeline=summary.timeline,
        by_window=np.sum(by_window, axis=0).tolist() if by_window else None,
        **visiting,
    )


def _sequence_table(sequences: Sequences) -> SequenceTable:
    by_window = np.bincount(sequences.states.window, minlength=len(sequences.windows))
    return SequenceTable(users=len(sequences.users), windows=sequences.windows, by_window=by_window.tolist())


def _sample(inputs: Inputs, audience: Audience | None) -> Sample | None:
    fraction = inputs.parse_options.get("sample")
    if not fraction:
        return None

    def scaled(count: int) -> int:
        # More than two figures would claim more than a sample knows.
        return round(float(f"{count / fraction:.2g}"))

    if audience:
        return Sample(fraction, scaled(audience.users), scaled(audience.views))
    assert inputs.events
    views = inputs.events.views
    return Sample(fraction, scaled(len(np.unique(views.user))), scaled(len(views)))


def _hints(inputs: Inputs) -> list[Hint]:
    hints = list(inputs.summary.hints) if inputs.summary else []
    if inputs.clusters:
        hints += assetless_hints(inputs.clusters, inputs.cards)
    return hints if inputs.options.show_users else [hint.without_user() for hint in hints]


def is_shown(findings: Findings) -> bool:
    return True


def text(findings: Findings) -> Lines:
    title = ", ".join(filter(None, [sentences.title(findings), sentences.period(findings)]))
    title = shortened(printable(title), WIDTH)
    yield from (title, "=" * len(title))
    yield from wrap(coverage(findings))
    for lead, (first, *items) in headlines.headlines(findings).items():
        yield from ("", *wrap(first, 2, f"{lead}: "))
        for item in items:
            yield from wrap(item, 4, "  -")
    if findings.trust:
        yield from ("", *wrap(f"{sentences.verdict(findings)}. {trust(findings)}"))
    if findings.sequences:
        if verdict := sentences.path_verdict(findings):
            yield from ("", *wrap(". ".join(verdict)))
        yield from ("", *wrap(matching(findings)))
    for notice in findings.notices:
        yield from ("", *wrap(notice, 8, "Notice:"))
    for hint in findings.hints:
        yield from ("", *wrap(hint_text(hint), 8, "Hint:"))
        if hint.setting:
            # Never wrapped or cut, so that it can be pasted.
            yield " " * 10 + hint.setting


def coverage(findings: Findings) -> str:
    """How much of the log, or of the table, the report rests on."""
    if not (sample := findings.sample):
        return _counted_from(findings)
    if not sample.users:
        return f"Nobody who counts fell in the sample of {100 * sample.fraction:g}% of users. Take a larger one."
    return (
        f"{_counted_from(findings)} This is a sample of {100 * sample.fraction:g}% of users: the whole site had an "
        f"estimated {sample.users:,} users and {sample.views:,} views. Counts of users, visits and views below are the "
        "sample's, and shares and rates are estimates. Lines, errors and floods of robots are counted in full."
    )


def _counted_from(findings: Findings) -> str:
    if sequences := findings.sequences:
        empty = 1 - sum(sequences.by_window) / sequences.users / len(sequences.windows)
        text = f"They pass through {counted(len(findings.states or []), 'state')} in {len(sequences.windows):,} periods"
        if empty > 0:
            text += f", and are absent from {percent(empty)} of those"
        return text + "."
    if not (findings.parse and findings.funnel):
        return ""
    lines = counted(findings.parse.lines, "line")
    audience = findings.audience
    if not audience:
        return f"Of {lines} read, {findings.parse.views:,} were views. `timeclust summarize` counts their users."
    if not audience.users and findings.problems and findings.problems.users:
        return f"Of {lines} read, none was a view that counts, but people met errors."
    if not audience.users:
        return f"The site was quiet: of {lines} read, none came from a person with enough views."
    who = "This user" if audience.users == 1 else "These users"
    text = f"{who} made {counted(audience.views, 'view')}, found in {lines}."
    if audience.left_out:
        text += f" Robot rules and your options left out {counted(audience.left_out, 'other')}."
    return text


def trust(findings: Findings) -> str:
    """What the verdict means for a reader."""
    if not (findings.trust and findings.clusters):
        return ""
    if len(findings.clusters) == 1:
        return "All users are in it, so there is nothing to tell apart."
    return sentences.meaning(findings.trust.verdict, findings.clusters, findings.nouns.member)


def matching(findings: Findings) -> str:
    """How sequences were compared and grouped, and how well."""
    if not (findings.sequences and (meta := findings.metaclustering)):
        return ""
    options = findings.options["metacluster"]
    swaps = _COSTS.get(options["costs"] or "unit", f"Swapping two states costs what {options['costs']} says")
    text = f"{swaps}, and inserting or deleting one costs {options['indel']:g}."
    if min(findings.sequences.by_window) < findings.sequences.users:
        are_filled = options["distance"] in FILLING
        text += " Absences are filled in from the states beside them." if are_filled else " Absences count as a state."
    text += (
        f" The groups are from {meta.algorithm}, and explain {percent(meta.explained)} of the differences (R²). "
        f"The silhouette is {meta.silhouette:.2f}, where 0 means no gap between groups and 0.5 a clear one."
    )
    if meta.k_scores:
        text += f" Their number was chosen by {sentences.k_measure(findings, 'metacluster')}; -k sets it."
    return text


def hint_text(hint: Hint) -> str:
    """The words before a hint's line of settings."""
    text = hint.text
    if hint.option and hint.option not in hint.text:
        text += f" See {hint.option}."
    if hint.setting:
        text += f" In {SETTINGS_FILE}:"
    return text
