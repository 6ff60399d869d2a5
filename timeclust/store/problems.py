"""What a summary keeps of the requests that are not people's views: the errors that people met, and robots' costs."""

from dataclasses import dataclass, field
from typing import Annotated

from timeclust.store.events import POST, Time
from timeclust.store.hourly import Hour
from timeclust.store.record import Bytes, IdOf, Int16, Int32, Record, Strings, Table, Within

NameId = Annotated[Int32, IdOf("names")]


class ProblemRows(Table):
    """One row for each status, method and URL, with the most users first."""

    status: Int16
    method: Annotated[Bytes, Within(0, POST + 1)]
    is_asset: Bytes
    page: NameId
    linked_from: NameId  # The page or the other site that led most of its users there, or the empty string.
    users: Int32
    requests: Int32
    first: Time
    last: Time


class Meetings(Table):
    """One row for each problem and each of its users, with the hour in which they first met it."""

    problem: Annotated[Int32, IdOf("rows")]
    hour: Hour


class Problems(Record):
    """The 4xx and 5xx that people met. URLs and hosts have the names that a report may show."""

    rows: ProblemRows = field(default_factory=ProblemRows.empty)
    names: Strings = field(default_factory=Strings.empty)
    n_users: int = 0  # Those who met any.
    n_errors: int = 0  # Of all the log's lines, robots' too.
    meetings: Meetings = field(default_factory=Meetings.empty)


@dataclass(frozen=True)
class Robot:
    """A declared robot by its name, or the undeclared ones that a rule took, by the rule's."""

    robot: str
    kind: str  # search, ai, seo, monitor, social or other.
    requests: int
    bytes: int | None  # None where sizes were not logged or stored.
    declared: bool
