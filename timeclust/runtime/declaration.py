"""How an option is declared. Its flag, its key in a settings file and its Python keyword all follow from that."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeVar, get_args, get_origin

from timeclust.errors import require_choice, require_count
from timeclust.runtime.settings import several

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Option:
    default: Any
    help: str
    metavar: str | None = None
    shown_default: str | None = None  # What a default of None comes to.
    choices: Sequence[str] = ()
    least: int = 1  # For a whole number.
    tidy: Callable[[Any], Any] | None = None  # Gives the one form of a value that has several.
    check: Callable[[str, Any], object] | None = None  # Given the name and each value, it raises OptionError.
    in_file: bool = True  # False for what is asked once, which a settings file may not hold.
    before: str | None = None  # Where help lists it, if not in the order of the fields, which is the stored order.
    # These come from the field.
    name: str = ""
    annotation: Any = None

    @property
    def repeatable(self) -> bool:
        return get_origin(self.annotation) is tuple

    @property
    def takes_auto(self) -> bool:
        return Literal["auto"] in get_args(self.annotation)

    @property
    def is_path(self) -> bool:
        return os.PathLike[str] in get_args(self.annotation)

    @property
    def kind(self) -> type:
        """The type of one value: bool, int, float or str."""
        return (get_args(self.annotation) or [self.annotation])[0]

    def checked(self, value: Any) -> Any:
        """The value as the stages use it. One that is invalid raises OptionError."""
        if (value is None and self.default is None) or (self.takes_auto and value == "auto"):
            return value
        if self.tidy:
            value = self.tidy(value)
        if self.repeatable:
            value = several(value)
        elif self.is_path:
            value = os.fspath(value)
        elif self.choices:
            require_choice(self.name, value, self.choices)
        elif self.kind is int:
            require_count(self.name, value, self.least)
        if self.check:
            for each in value if self.repeatable else [value]:
                self.check(self.name, each)
        return value


def option(default: Any, help: str, metavar: str | None = None, *, stored: bool = True, **more: Any) -> Any:
    """A field of an `Options` dataclass. Results record the options that are `stored`; `more` is as in `Option`."""
    return field(default=default, metadata={"option": Option(default, help, metavar, **more), "stored": stored})


@dataclass
class Options:
    """A stage's options, which are checked as they are made."""

    def __post_init__(self) -> None:
        for name, each in self.declared().items():
            setattr(self, name, each.checked(getattr(self, name)))

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Each option by name, in the order that help lists them."""
        listed: list[Option] = []
        for each in (each for each in fields(cls) if each.init):
            new = replace(each.metadata["option"], name=each.name, annotation=each.type)
            listed.insert([old.name for old in listed].index(new.before) if new.before else len(listed), new)
        return {each.name: each for each in listed}


def keywords_of(kind: type[Options]) -> Callable[[F], F]:
    """Spells out a function's `**options` in its signature, for help() and completion."""

    def spell_out(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [each.replace(kind=each.KEYWORD_ONLY) for each in inspect.signature(kind).parameters.values()]
        function.__signature__ = signature.replace(parameters=[*own, *keywords])
        return function

    return spell_out
