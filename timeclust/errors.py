"""The failures that users are expected to meet. Their messages are shown as they stand."""

import re
from collections.abc import Collection, Iterable, Mapping

_FLAG = re.compile(r"(?<![\w/-])--?[a-z][a-z-]*")


class TimeclustError(Exception):
    """The base of every expected failure."""


class DataError(TimeclustError):
    """The input is missing, damaged or of the wrong kind."""


class TooLittleData(DataError):
    """The input is sound but cannot support this stage, so `run` skips the stage."""


class OptionError(TimeclustError, ValueError):
    """An option is invalid, alone or beside another. Its message names options by their flags."""

    _keywords: Mapping[str, str] = {}

    def spell_as_keywords(self, names: Collection[str]) -> None:
        """From now on, `str` gives these options as a Python caller types them."""
        self._keywords = {flag(name): name for name in names}
        if flags := [each for each in dict.fromkeys(_FLAG.findall(self.args[0])) if each in self._keywords]:
            self.__notes__ = [f"The command's --help and the docs say {', '.join(flags)}."]

    def __str__(self) -> str:
        words, got, value = super().__str__().partition("; got ")
        return _FLAG.sub(lambda found: self._keywords.get(found[0], found[0]), words) + got + value


def flag(option: str) -> str:
    """An option's name as it is typed on the command line."""
    return "-k" if option == "k" else "--" + option.replace("_", "-")


def either(words: Iterable[str]) -> str:
    """For example "a, b or c"."""
    *others, last = dict.fromkeys(words)
    return f"{', '.join(others)} or {last}" if others else last


def require_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise OptionError(f"{flag(option)} must be one of {', '.join(map(str, choices))}; got {value!r}")


def require_count(option: str, value: object, least: int = 1, unless: Collection[object] = ()) -> None:
    if value not in unless and not (isinstance(value, int) and value >= least):
        raise OptionError(f"{flag(option)} must be a whole number of at least {least}; got {value!r}")
