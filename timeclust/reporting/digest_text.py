"""A digest from stored results, and its text: a few plain lines, fit for a mail."""

import msgspec

from timeclust.changes.digest import digest
from timeclust.changes.findings import Digest
from timeclust.changes.options import DigestOptions
from timeclust.reporting.inputs import Records
from timeclust.reporting.names import read_names
from timeclust.reporting.text import wrap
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
    note = found.note
    if found.baseline and not found.changes:
        note += " Nothing changed beyond chance."
    lines = list(wrap(note))
    for change in found.changes[:MOST_LINES]:
        lines += ["", *wrap(change.text, 2, "-")]
    if rest := found.changes[MOST_LINES:]:
        lines += ["", f"--format json has {counted(len(rest), 'more change')}."]
    if found.baseline and (gaps := [gap for gap in found.earlier_gaps if str(gap.end) > found.baseline[0]]):
        lines += ["", *wrap(f"Left out of the earlier days: {counted(len(gaps), 'gap')} in the log.")]
    return "".join(line + "\n" for line in lines).encode()
