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
            values[name] = [_hidden(user, parse) for user in values.get(name, ())]
        kinds: list[Any] = [field.type for field in fields(cls)]
        return cls(
            *(options_from(kind, values | {"k": meta_k} if kind is MetaclusterOptions else values) for kind in kinds)
        )


def _hidden(user: str, parse: ParseOptions) -> str:
    """The pseudonym of one whole user. Anything else stays as it is."""
    # Here, so that --help loads no NumPy.
    from timeclust.logs.rules.users import read_address, user_name

    if PSEUDONYM.fullmatch(user) or set(user.removesuffix("/64")) & set("*?[/"):
        return user
    address = read_address(user)
    return parse.pseudonym((user if address.number is None else user_name(address)).encode())
