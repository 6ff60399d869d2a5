"""What a digest says, as plain data. Its JSON is the `Digest`."""

from msgspec import Struct

SCHEMA_VERSION = 1


class Change(Struct, omit_defaults=True, kw_only=True):
    """One finding of a digest, with its sentence."""

    kind: str  # That of its family, or of an incident: errors, robots or gap.
    subject: str
    # Users a day; a goal's rate; or, for an incident, the usual and the actual count in its hours.
    before: float
    after: float
    text: str
    id: int | None = None  # Of a cluster or state.
    cause: dict[str, str] | None = None  # Any of source, referrer, entry, page and robot.
    start: str | None = None  # Of an incident, on the report's clock.
    end: str | None = None


class Digest(Struct, kw_only=True):
    """All that a digest says."""

    schema_version: int = SCHEMA_VERSION
    period: list[str] | None  # The first and last day of the last whole period...
    baseline: list[str] | None  # ...and of those that it was compared with, if it could be.
    note: str  # What was compared, or why nothing was.
    changes: list[Change]  # Most important first.
    earlier_gaps: list[Change]  # Before the period, so no longer news. Longest first.
