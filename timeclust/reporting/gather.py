"""Gathering the findings from whichever stages' records there are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

import timeclust
from timeclust.changes.digest import digest
from timeclust.changes.options import DigestOptions
from timeclust.clustering.evaluate import STABLE
from timeclust.clustering.names import frame_shares
from timeclust.logs.rules.private_parts import without_private_parts
from timeclust.reporting import findings as found
from timeclust.reporting.findings import Findings
from timeclust.reporting.names import GivenNames, names_digest, read_names
from timeclust.reporting.options import ReportOptions
from timeclust.reporting.sections import states
from timeclust.reporting.sections.clusters import (
    Readership,
    assetless_hints,
    cluster_cards,
    evenly,
    page_vectors,
    related_order,
)
from timeclust.reporting.sections.states import add_sequences
from timeclust.reporting.sections.trends import add_trends
from timeclust.reporting.sections.user import describe_sequence, describe_user
from timeclust.reporting.sections.visits import add_visits
from timeclust.runtime.messages import base_name, counted
from timeclust.runtime.option_values import as_stored
from timeclust.store.advice import Advice, Ranking
from timeclust.store.clusters import Clusters, Metaclusters, Sequences
from timeclust.store.events import Events
from timeclust.store.npz import Stored, load_as, parts_of
from timeclust.store.record import run_starts
from timeclust.store.summary import Summary, line_steps

MOST_SUGGESTIONS = 10
_HOLD_ADDRESSES = ("trusted_proxy", "include_user", "exclude_user")
# What an operator keeps out of a report is often what should not be known, and a pattern for it says as much.
_HOLD_SECRETS = ("exclude_page", "exclude_agent")
_NAME_FILES = ("categories", "names", "costs")

S = TypeVar("S", bound=Stored)


@dataclass(frozen=True)
class Records:
    events: Events | None
    summary: Summary | None
    clusters: Clusters | None
    metaclusters: Metaclusters | None
    advice: Advice | None
    sequences: Sequences | None = None

    @classmethod
    def of(cls, records: Iterable[Stored]) -> "Records":
        parts = [part for record in records for part in parts_of(load_as(type(record), record))]

        def first(kind: type[S]) -> S | None:
            return next((part for part in parts if isinstance(part, kind)), None)

        return cls(first(Events), first(Summary), first(Clusters), first(Metaclusters), first(Advice), first(Sequences))


def gather(records: Records, options: ReportOptions, notices: Sequence[str] = ()) -> Findings:
    given = read_names(options.names)
    findings = Findings(
        schema_version=found.SCHEMA_VERSION, version=timeclust.__version__, notices=[], options={}, hints=[]
    )
    if records.summary:
        _add_summary(findings, records.summary)
    elif records.events:
        _add_events(findings, records.events)
    if fraction := findings.options.get("parse", {}).get("sample"):
        _add_sample(findings, fraction, records)
    if records.clusters:
        _add_clusters(findings, records.clusters, given, options.show_users)
        states.add_states(findings, records.clusters, given)
    if records.sequences:
        add_sequences(findings, records.sequences)
        states.add_states(findings, records.sequences, given)
    if records.metaclusters:
        states.add_metaclusters(findings, records.metaclusters, given, options.show_users)
    if records.summary:
        add_visits(findings, records.summary, records.clusters, records.metaclusters)
        _add_digest(findings, records.summary, records.clusters, given)
    if records.advice:
        add_advice(findings, records.advice)
    if options.user is not None and records.sequences:
        findings.user = describe_sequence(options.user, records.sequences, records.metaclusters)
    elif options.user is not None:
        findings.user = describe_user(options.user, records.summary, records.clusters, records.metaclusters)
    if not options.show_users:
        findings.hints = [hint.without_user() for hint in findings.hints]
    findings.notices += notices
    findings.names_digest = names_digest(given)
    findings.options["report"] = as_stored(options)
    findings.options = shown_options(findings.options, options)
    return findings


def shown_options(stages: dict[str, dict[str, Any]], options: ReportOptions) -> dict[str, dict[str, Any]]:
    """Each stage's options, less the addresses, patterns and folders that some of them hold."""

    def shown(name: str, value: Any) -> Any:
        if value and (name in _HOLD_SECRETS or (name in _HOLD_ADDRESSES and not options.show_users)):
            return f"{counted(len(value), 'value')}, not shown"
        if name in ("include_page", "keep_page", "goal"):
            return list(map(without_private_parts, value))
        return base_name(value) if value and name in _NAME_FILES else value

    return {stage: {name: shown(name, value) for name, value in values.items()} for stage, values in stages.items()}


def _add_events(findings: Findings, events: Events) -> None:
    findings.sources = [base_name(source.name) for source in events.sources]
    findings.parse = found.ParseCounts(lines=events.lines, malformed=events.malformed, views=len(events.views))
    findings.funnel = line_steps(events.lines, events.dropped)
    findings.notices += events.notices
    findings.options["parse"] = events.options


def _add_summary(findings: Findings, summary: Summary) -> None:
    origin = summary.origin
    counts = summary.counts
    findings.sources = list(map(base_name, origin.sources))
    findings.funnel = summary.funnel
    findings.parse = found.ParseCounts(lines=origin.lines, malformed=origin.malformed, views=origin.views)
    readers = np.bincount(counts.page[run_starts(counts.user, counts.page)])
    most_read = np.argsort(-readers, kind="stable")[:10]
    findings.audience = found.Audience(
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
    )
    findings.notices += summary.notices
    findings.hints += summary.hints
    findings.embedded = [each for each in summary.embedded if each.public]
    findings.options |= {"parse": origin.options, "summarize": summary.options}


def _add_sample(findings: Findings, fraction: float, records: Records) -> None:
    if findings.audience:
        counts = findings.audience.users, findings.audience.views
    elif records.events:
        counts = len(np.unique(records.events.views.user)), len(records.events.views)
    # More than two figures would claim more than a sample knows.
    findings.sample = found.Sample(fraction, *(round(float(f"{count / fraction:.2g}")) for count in counts))


def _add_digest(findings: Findings, summary: Summary, clusters: Clusters | None, given: GivenNames) -> None:
    if len(summary.hours):
        told = digest(summary, clusters, DigestOptions.period, given)
        findings.changes = told.changes + told.earlier_gaps
        findings.digest = found.Compared(note=told.note, period=told.period, baseline=told.baseline)


def _add_clusters(findings: Findings, clusters: Clusters, given: GivenNames, show_users: bool) -> None:
    readership = Readership.of_clusters(clusters)
    findings.clusters = cluster_cards(clusters, readership, given, show_users)
    _add_scores(findings, clusters)
    findings.cluster_order = related_order(findings.clusters)
    _add_chart_data(findings, clusters, readership)
    if len(clusters.summary.windows) > 1:
        add_trends(findings, clusters)
    findings.notices += clusters.notices
    findings.hints += assetless_hints(clusters, findings.clusters)
    findings.options["cluster"] = clusters.options


def _add_scores(findings: Findings, clusters: Clusters) -> None:
    trust = clusters.trust
    initial = clusters.initial_objective
    final = clusters.final_objective
    findings.explained = clusters.explained
    findings.silhouette = clusters.silhouette
    findings.k_scores = clusters.k_scores
    findings.objective = found.Objective(
        algorithm=clusters.options["algorithm"],
        alpha=clusters.alpha,
        initial=initial,
        final=final,
        improvement=1 - final / initial if initial else 0.0,
        moved=int(np.count_nonzero(clusters.labels != clusters.initial_labels)),
    )
    assert trust.verdict is not None
    findings.trust = found.TrustFindings(
        verdict=trust.verdict,
        stability=sum(cluster.share * cluster.stability for cluster in findings.clusters or []),
        steady=sum(stability >= STABLE for stability in trust.stability.values()),
        observed=trust.observed,
        shuffled=trust.shuffled,
        held_out=trust.held_out,
        gain=trust.gain,
    )


def _add_chart_data(findings: Findings, clusters: Clusters, readership: Readership) -> None:
    groups = range(min(len(readership.ids), found.MOST_DRAWN))
    telling = [readership.telling_pages(group, max(1, 24 // len(groups))).tolist() for group in groups]
    pages = np.array(list(dict.fromkeys(page for each in telling for page in each)), int)
    shares = np.array([readership.shares(group)[pages] for group in groups])
    if len(pages) < 2:
        pages = np.argsort(-readership.overall, kind="stable")[:10]
    vectors = {}
    for id_ in readership.ids[: len(groups)].tolist():
        rows = page_vectors(clusters.summary, evenly(np.flatnonzero(clusters.labels == id_), 20), pages)
        vectors[id_] = np.sqrt(rows / np.maximum(1, rows.sum(axis=1, keepdims=True))).tolist()
    named = [readership.pages[page] for each in telling for page in each]
    findings.page_shares = dict(zip(dict.fromkeys(named), shares.T.tolist(), strict=True))
    findings.charts = found.ChartData(page_vectors=vectors, trajectories={})


def add_advice(findings: Findings, advice: Advice) -> None:
    def suggestions(ranking: Ranking, subjects: Iterable[int], name: Any) -> list[found.Suggestion]:
        parts = ((subject, ranking.take(ranking.subject == subject)) for subject in subjects)
        return [
            found.Suggestion(
                subject=name(subject),
                pages=dict(zip(map(advice.pages.__getitem__, part.page), part.score.tolist(), strict=True)),
            )
            for subject, part in parts
            if len(part)
        ]

    def by_id(ranking: Ranking, name: Any = str) -> list[found.Suggestion]:
        return suggestions(ranking, np.unique(ranking.subject).tolist(), name)

    # The pages that are worth keeping warm are also the ones whose prefetching matters most.
    likely = advice.prefetch.take(advice.prefetch.score >= found.LEAST_PREFETCH_CHANCE)
    sources = np.unique(likely.subject)
    warmth = np.bincount(advice.cache.page, advice.cache.score, len(advice.pages))
    busiest = sources[np.argsort(-warmth[sources], kind="stable")]
    findings.advice = found.AdviceFindings(
        clusters=by_id(advice.for_clusters),
        metaclusters=by_id(advice.for_metaclusters),
        prefetch=suggestions(likely, busiest[:MOST_SUGGESTIONS].tolist(), advice.pages.__getitem__),
        prefetch_pages=len(busiest),
        cache=by_id(advice.cache, advice.frames.__getitem__),
        restructure=[found.Trouble(**vars(each), share=each.count / each.out_of) for each in advice.restructure],
        backtest=advice.backtest,
        cache_backtest=advice.cache_test,
        prefetch_hit_rate=advice.prefetch_hit_rate,
    )
    findings.options["advise"] = advice.options
