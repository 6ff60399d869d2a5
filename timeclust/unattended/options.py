"""The options of `run`: those of every stage."""

from dataclasses import dataclass, fields
from typing import Any

from timeclust.advice.options import AdviceOptions
from timeclust.errors import require_count
from timeclust.logs.options import PSEUDONYM, ParseOptions
from timeclust.model.options import ClusterOptions
from timeclust.report.options import ReportOptions
from timeclust.runtime.settings import options_from
from timeclust.summary.options import SummaryOptions
from timeclust.trajectories.options import MetaclusterOptions


@dataclass(frozen=True)
class RunOptions:
    parse: ParseOptions
    summarize: SummaryOptions
    cluster: ClusterOptions
    metacluster: MetaclusterOptions
    advise: AdviceOptions
    report: ReportOptions

    @classmethod
    def of(cls, meta_k: Any = "auto", **values: Any) -> "RunOptions":
        require_count("meta_k", meta_k, unless=["auto"])
        parse = options_from(ParseOptions, values)
        for name in ("include_user", "exclude_user") if parse.key else ():
            values[name] = [
                user if PSEUDONYM.fullmatch(user) or set(user) & set("*?[/") else parse.pseudonym(user.encode())
                for user in values.get(name, ())
            ]
        kinds: list[Any] = [field.type for field in fields(cls)]
        return cls(
            *(options_from(kind, values | {"k": meta_k} if kind is MetaclusterOptions else values) for kind in kinds)
        )
