"""The failures that users are expected to meet. Their messages are shown as they stand."""

from collections.abc import Collection


class TimeclustError(Exception):
    """The base of every expected failure."""


class DataError(TimeclustError):
    """The input is missing, damaged or of the wrong kind."""


class TooLittleData(DataError):
    """The input is sound but cannot support this stage, so `run` skips the stage."""


class OptionError(TimeclustError, ValueError):
    """An option is invalid, alone or beside another."""


def flag(option: str) -> str:
    """An option's name as it is typed on the command line."""
    return "-k" if option == "k" else "--" + option.replace("_", "-")


def require_choice(option: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise OptionError(f"{flag(option)} must be one of {', '.join(map(str, choices))}; got {value!r}")


def require_count(option: str, value: object, least: int = 1, unless: Collection[object] = ()) -> None:
    if value not in unless and not (isinstance(value, int) and value >= least):
        raise OptionError(f"{flag(option)} must be a whole number of at least {least}; got {value!r}")
