"""A digest from stored results, and its text: a few plain lines, fit for a mail."""

import msgspec

from timeclust.changes.digest import digest
from timeclust.changes.findings import Change, Digest
from timeclust.changes.options import DigestOptions
from timeclust.reporting.inputs import Records
from timeclust.reporting.names import read_names
from timeclust.reporting.text import Lines, wrap
from timeclust.runtime.messages import counted
from timeclust.store.npz import Stored, load_as
from timeclust.store.summary import Summary

MOST_LINES = 8


def digest_of(record: Stored, options: DigestOptions) -> Digest:
    """The digest of a summary, or of a later stage's result."""
    given = read_names(options.names)
    records = Records.of([record])
    return digest(records.summary or load_as(Summary, record), records.clusters, options.period, given)


def render_digest(found: Digest, digest_format: str, *, quiet: bool) -> bytes:
    """The digest as text or JSON. With nothing to tell, the quiet text is empty, so that cron sends no mail."""
    if digest_format == "json":
        return msgspec.json.format(msgspec.json.encode(found)) + b"\n"
    if quiet and not found.changes:
        return b""
    lines = [*wrap(f"{found.note} {found.outcome}".rstrip()), *_listed(found.changes, "change"), *_earlier(found)]
    return "".join(line + "\n" for line in lines).encode()


def _listed(changes: list[Change], noun: str) -> Lines:
    for change in changes[:MOST_LINES]:
        yield from ("", *wrap(change.text, 2, "-"))
    if rest := changes[MOST_LINES:]:
        yield from ("", f"--format json has {counted(len(rest), f'more {noun}')}.")


def _earlier(found: Digest) -> Lines:
    """What is no news, but is needed to read the period's figures."""
    told = [part for change in found.changes for part in change.parts()]
    if trends := [trend for trend in found.trends if not trend.is_among(told)]:
        yield from ("", "Over the whole log:", *_listed(trends, "trend"))
    elif found.trends_outcome and not found.baseline:
        yield from ("", *wrap(found.trends_outcome))
    first_day = found.baseline[0] if found.baseline else ""
    incidents = {"gap": found.earlier_gaps, "spike": found.earlier_spikes}
    counts = {noun: sum(str(each.end) > first_day for each in alike) for noun, alike in incidents.items()}
    if had := [counted(count, noun) for noun, count in counts.items() if count]:
        yield from ("", *wrap(f"The earlier days had {' and '.join(had)}, which --format json lists."))
