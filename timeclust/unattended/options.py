"""The options of `run`: those of every stage."""

from dataclasses import dataclass, fields
from typing import Any

from timeclust.advice.options import AdviceOptions
from timeclust.clustering.options import ClusterOptions
from timeclust.errors import require_count
from timeclust.logs.options import ParseOptions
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
        kinds: list[Any] = [field.type for field in fields(cls)]
        return cls(
            *(options_from(kind, values | {"k": meta_k} if kind is MetaclusterOptions else values) for kind in kinds)
        )
