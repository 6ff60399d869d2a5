"""Declared options as a function's keywords: in its signature, its annotations, its help and its errors."""

import difflib
import functools
import inspect
import textwrap
from collections.abc import Callable, Collection
from typing import Any, TypeVar, get_type_hints

from timeclust.errors import OptionError
from timeclust.runtime.options import Option, Options, WorkOptions, plain, require_type

F = TypeVar("F", bound=Callable[..., Any])


def keywords_of(*kinds: type[Options], without: Collection[str] = ()) -> Callable[[F], F]:
    """Spells out a function's `**options` as the options of `kinds`, and refuses a wrong keyword with OptionError.

    A parameter that the function names itself wins over an option. Static checkers read the result in __init__.pyi.
    """

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        own = {name: each for name, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD}
        declared = {name: each for kind in kinds for name, each in kind.declared().items()}
        declared = {name: each for name, each in declared.items() if name not in own and name not in without}
        parameters = [*own.values(), *map(_parameter, declared.values())]
        names = [each.name for each in parameters if each.kind is not each.VAR_POSITIONAL]
        described = declared | {name: each for name, each in WorkOptions.declared().items() if name in own}

        @functools.wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            try:
                for name, value in keywords.items():
                    if name not in names:
                        raise OptionError(_unknown(function.__name__, name, names))
                    if name in described:
                        keywords[name] = described[name].checked(value)
                    elif own[name].annotation in ("bool", "int", "float", "str"):
                        keywords[name] = plain(value)
                        require_type(name, keywords[name], get_type_hints(function)[name])
                return function(*arguments, **keywords)
            except OptionError as error:
                error.spell_as_keywords(names)
                raise

        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        call.__annotations__ = {each.name: each.annotation for each in parameters}
        call.__annotations__["return"] = signature.return_annotation
        call.__doc__ = inspect.cleandoc(function.__doc__ or "") + _help(described.values())
        return call

    return spell_out


def _parameter(option: Option) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=option.default, annotation=option.accepted)


def _help(options: Collection[Option]) -> str:
    lines = ["", "", "Keyword Args:"] if options else []
    for each in options:
        default = f" By default, {each.shown_default}." if each.shown_default else ""
        lines += textwrap.wrap(
            f"{each.name}: {each.help}{default}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8
        )
    return "\n".join(lines)


def _unknown(function: str, name: str, names: list[str]) -> str:
    # scikit-learn's and joblib's words, which no likeness of spelling would find.
    meant = {"n_clusters": "k", "n_jobs": "jobs", "random_state": "seed", "n_init": "restarts"}.get(name, name)
    nearest = difflib.get_close_matches(meant.lower().lstrip("-"), names, 1)
    advice = f"did you mean {nearest[0]}?" if nearest else f"help(timeclust.{function}) lists those that it has"
    return f"{function}() has no option {name!r}; {advice}"
