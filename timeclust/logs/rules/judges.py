"""The verdicts on all the strings of a `parse`. Its files share them, since rotated logs have much the same strings."""

from collections.abc import Mapping
from functools import partial

from timeclust.logs import logins
from timeclust.logs.formats.layout import Dialect
from timeclust.logs.options import ParseOptions
from timeclust.logs.rules import pages
from timeclust.logs.rules.agents import AgentJudge, judge_referrer
from timeclust.logs.rules.memo import Judge, Judged, one_by_one
from timeclust.logs.scanner.scan import Batch
from timeclust.store.events import UNKNOWN_HOST
from timeclust.store.record import Int32, Int64, Strings


class Judges:
    def __init__(self, options: ParseOptions) -> None:
        self.options = options
        self.targets = Judged()
        self.agents = Judged()
        self.referrers = Judged(UNKNOWN_HOST)
        self.referrer_paths = Judged()
        self.logins = Judged()
        self._judge_agents = AgentJudge()

    def __reduce__(self) -> tuple[type, tuple[ParseOptions]]:
        """A worker on another machine starts with no verdicts."""
        return Judges, (self.options,)

    def verdicts(self, batch: Batch, dialect: Dialect, wanted: Mapping[str, Int64]) -> dict[str, Int32]:
        """For each of a batch's kinds of string but visitors. Where `wanted` has a kind, only for those strings."""

        def judge_login(login: bytes) -> tuple[int, str]:
            return logins.short_code(dialect.escapes.header(login), self.options), ""

        kinds: dict[str, tuple[Judged, Strings, Judge]] = {
            "targets": (self.targets, batch.targets, partial(pages.judge_targets, dialect=dialect)),
            "agents": (self.agents, batch.agents, partial(self._judge_agents, escapes=dialect.escapes)),
            "referrers": (self.referrers, batch.referrers, partial(one_by_one, judge_referrer)),
            "referrer_paths": (
                self.referrer_paths,
                batch.referrer_paths,
                partial(pages.judge_referrer_paths, dialect=dialect),
            ),
            "logins": (self.logins, batch.logins, partial(one_by_one, judge_login)),
        }
        return {
            kind: judged.look_up(keys, judge, wanted.get(kind), dialect)
            for kind, (judged, keys, judge) in kinds.items()
        }
