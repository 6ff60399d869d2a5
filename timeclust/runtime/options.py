"""How an option is declared. Its flag, its key in a settings file and its Python keyword all follow from that."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from timeclust.errors import OptionError, either, require_choice, require_count
from timeclust.runtime.option_values import several

SETTINGS_FILE = "timeclust.toml"
_WORDS = {bool: "True or False", int: "a whole number", float: "a number", str: "a string", NoneType: "None"}
_WORDS |= {os.PathLike: "a path", Iterable: "a list of strings", Mapping: "a dict"}


class WrongType(OptionError):
    """A value is not of its option's type. The message has Python's words, which a settings file replaces."""


@dataclass(frozen=True)
class Option:
    """One option: its default, its help, and how its values are checked."""

    default: Any
    help: str
    metavar: str | None = None
    short: str | None = None  # A flag of one letter, such as -j.
    shown_default: str | None = None  # What a default of None comes to.
    choices: Sequence[str] = ()
    words: Sequence[str] = ()  # For a path, the values that name no file.
    least: int = 1  # For a whole number.
    tidy: Callable[[Any], Any] | None = None  # Gives the one form of a value that has several.
    also: Any = None  # A type that only Python can give, which `tidy` turns into the declared one.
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

    @property
    def accepted(self) -> Any:
        """The type of the Python keyword."""
        accepted: Any = self.annotation
        if self.repeatable:
            accepted = str | Iterable[str]
        elif self.choices:
            accepted = Literal[tuple(self.choices)]
            accepted = accepted | None if self.default is None else accepted
        return accepted | self.also if self.also else accepted

    def checked(self, value: Any) -> Any:
        """The value as the stages use it. One that is invalid raises OptionError."""
        value = list(value) if isinstance(value, Iterator) else plain(value)
        if self.repeatable:
            require_type(self.name, value, self.accepted)
        if self.tidy and value is not None:
            value = self.tidy(value)
        if self.choices and isinstance(value, str):
            require_choice(self.name, value, self.choices)
        elif not self.repeatable:
            require_type(self.name, value, self.accepted)
        if value is None or (self.takes_auto and value == "auto"):
            return value
        if self.repeatable:
            value = tuple(map(str, several(value)))
        elif self.is_path:
            value = os.fspath(value)
        elif self.kind is int:
            require_count(self.name, value, self.least)
        elif self.kind is float:
            value = float(value)
        if self.check:
            for item in value if self.repeatable else [value]:
                self.check(self.name, item)
        return value


def option(default: Any, help: str, metavar: str | None = None, *, stored: bool = True, **more: Any) -> Any:
    """A field of an `Options` dataclass. Results record the options that are `stored`; `more` is as in `Option`."""
    return field(default=default, metadata={"option": Option(default, help, metavar, **more), "stored": stored})


@dataclass
class Options:
    """A stage's options, which are checked as they are made."""

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            setattr(self, name, declared.checked(getattr(self, name)))

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Each option by name, in the order that help lists them."""
        listed: list[Option] = []
        for own in fields(cls):
            if own.init:
                new = replace(own.metadata["option"], name=own.name, annotation=own.type)
                place = [old.name for old in listed].index(new.before) if new.before else len(listed)
                listed.insert(place, new)
        return {declared.name: declared for declared in listed}


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, for a loop such as `for k in np.arange(2, 9)`."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def require_type(name: str, value: Any, annotation: Any) -> None:
    """Refuse a value that is not of the annotated type."""
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    if not any(_fits(value, kind) for kind in kinds):
        raise WrongType(f"{name} must be {either(map(_in_words, kinds))}; got {reprlib.repr(value)}")


def _fits(value: Any, kind: Any) -> bool:
    origin = get_origin(kind) or kind
    if origin is Literal:
        return isinstance(value, str) and value in get_args(kind)
    if origin in (int, float):
        return isinstance(value, int | origin) and not isinstance(value, bool)
    if origin is Iterable:
        return isinstance(value, Iterable) and all(isinstance(item, str) for item in value)
    return isinstance(value, origin)


def _in_words(kind: Any) -> str:
    origin = get_origin(kind) or kind
    return ", ".join(map(repr, get_args(kind))) if origin is Literal else _WORDS.get(origin, f"a {origin.__name__}")


@dataclass
class WorkOptions(Options):
    """The options that say where work is done, and change no result."""

    scheduler: str | None = option(None, "Run on the Dask cluster at this address.", "ADDRESS", stored=False)
    jobs: int | None = option(None, "Threads to use.", "N", short="-j", shown_default="all CPUs", stored=False)


def key_of(option: str) -> str:
    """An option's name as a settings file spells it."""
    return option.replace("_", "-")


def setting(option: str, value: Any) -> str:
    """The line that gives an option this value. It is one printable line, whatever the value holds."""
    return f"{key_of(option)} = {as_toml(value)}"


def as_toml(value: Any) -> str:
    """A value as a settings file spells it."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'
    return str(value).lower()
