"""Options as lines of a settings file."""

from typing import Any

SETTINGS_FILE = "timeclust.toml"


def key_of(option: str) -> str:
    return option.replace("_", "-")


def setting(option: str, value: Any) -> str:
    """The line that gives an option this value. It is one printable line, whatever the value holds."""
    return f"{key_of(option)} = {_written(value)}"


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, str):
        escaped = value.replace("\\", "\\\\").replace('"', '\\"')
        return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'
    return str(value).lower()
