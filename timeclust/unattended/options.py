"""The options of `run`: those of every stage."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from timeclust.advice.options import AdviceOptions
from timeclust.changes.options import DigestOptions
from timeclust.clustering.options import ClusterOptions
from timeclust.logs.options import PSEUDONYM, ParseOptions
from timeclust.people.options import USER_OPTIONS
from timeclust.reporting.options import ReportOptions
from timeclust.runtime.option_values import options_from, seconds
from timeclust.runtime.options import Options, WorkOptions, option
from timeclust.summary.options import SummaryOptions
from timeclust.trajectories.options import MetaclusterOptions

# -k is the number of clusters wherever both stages take options.
META_K = replace(MetaclusterOptions.declared()["k"], name="meta_k")


@dataclass
class FollowOptions(Options):
    """The options of `run --follow`."""

    every: str | None = option(
        None, "How often --follow refreshes.", "TIME", shown_default="10m", check=seconds, stored=False
    )


@dataclass(frozen=True)
class RunOptions:
    """Each stage's options."""

    parse: ParseOptions
    summarize: SummaryOptions
    cluster: ClusterOptions
    metacluster: MetaclusterOptions
    advise: AdviceOptions
    report: ReportOptions

    @classmethod
    def of(cls, meta_k: Any = "auto", **values: Any) -> "RunOptions":
        own = {MetaclusterOptions: {"k": META_K.checked(meta_k)}}
        parse = options_from(ParseOptions, values)
        values |= hidden_users(values, parse)
        return cls(parse, *(options_from(kind, values | own.get(kind, {})) for kind in _STAGES[1:]))


_STAGES: list[Any] = [field.type for field in fields(RunOptions)]
_KINDS: list[type[Options]] = [*_STAGES, DigestOptions, FollowOptions, WorkOptions]
# What a settings file may hold. Of two options with one name, the earlier stage's counts.
SETTINGS = {META_K.name: META_K} | {
    name: declared for kind in reversed(_KINDS) for name, declared in kind.declared().items() if declared.in_file
}


def hidden_users(values: Mapping[str, Any], parse: ParseOptions) -> dict[str, list[str]]:
    """The options that name users, as they must read for events that were pseudonymized by `parse`."""
    return {name: [_hidden(user, parse) for user in values.get(name, ())] for name in USER_OPTIONS if parse.key}


def _hidden(user: str, parse: ParseOptions) -> str:
    """The pseudonym of one whole user. Anything else stays as it is."""
    # Here, so that --help loads no NumPy.
    from timeclust.logs.rules.users import read_address, user_name

    if PSEUDONYM.fullmatch(user) or set(user.removesuffix("/64")) & set("*?[/"):
        return user
    address = read_address(user)
    return parse.pseudonym((user if address.number is None else user_name(address)).encode())
