"""Deciding what each file's reading means: new lines, a notice, a wait or an error."""

import logging
import os

from timeclust.errors import DataError
from timeclust.logs.inputs import Input, live_name
from timeclust.logs.options import ParseOptions
from timeclust.logs.reader import MOST_EXAMPLES, BadLine
from timeclust.logs.sources import Reading
from timeclust.logs.stream import NotText, Unreadable
from timeclust.runtime.messages import log, printable, storable
from timeclust.store.events import Events, Source

_EXAMPLE = '192.0.2.1 - - [12/Mar/2025:10:00:01 +0000] "GET /about HTTP/1.1" 200 512'


class Review:
    def __init__(self, inputs: list[Input], options: ParseOptions, stored: Events | None, appending: bool) -> None:
        self.named = {os.path.abspath(each.path) for each in inputs if each.named}
        self.options, self.stored, self.appending = options, stored, appending
        self.notices: list[str] = []
        self.unreadable: list[str] = []
        self.skipped: list[Source] = []

    def accept(self, readings: list[Reading]) -> list[tuple[Source, Events]]:
        """The new events that count."""
        for reading in readings:
            if reading.error is None and _is_foreign(reading) and (problem := _not_text(reading)):
                reading.error, reading.events = problem, None
                self.skipped += [reading.source] if reading.source else []
            if reading.error is not None:
                self._handle_error(reading, reading.error)
            elif reading.copy_of and not self.appending:
                same = "was given twice" if reading.copy_of == reading.path else f"repeats {reading.copy_of}"
                self._notice(f"{reading.path} {same}; those lines were read once.")
        self._require_a_log(readings)
        accepted = [reading for reading in readings if reading.events and self._counts(reading)]
        for line in [line for reading in accepted for line in reading.bad_lines][:MOST_EXAMPLES]:
            log.warning("%s:%d: malformed line%s", line.file, line.number, self._quoted(line))
        return [(reading.source, reading.events) for reading in accepted if reading.source and reading.events]

    def _is_named(self, reading: Reading) -> bool:
        return os.path.abspath(reading.path) in self.named

    def _handle_error(self, reading: Reading, error: Exception) -> None:
        if isinstance(error, NotText) and not self._is_named(reading):
            self._notice(f"{error}; skipped.")
        elif self.appending and isinstance(error, Unreadable):
            self._wait_for_archive(reading, error)
        elif self.appending and self._was_rotated_away(reading.path, error):
            log.warning("%s is being rotated; the next run will read it", reading.path)
        elif isinstance(error, OSError):
            raise DataError(f"{reading.path}: {error.strerror or 'cannot be opened'}") from error
        else:
            raise error

    def _was_rotated_away(self, path: str, error: Exception) -> bool:
        """Between the shell's listing and our opening it, as against a name that was never right."""
        if not isinstance(error, FileNotFoundError):
            return isinstance(error, InterruptedError)
        known = {live_name(os.path.abspath(source.name)) for source in (self.stored.sources if self.stored else [])}
        present = {live_name(other) for other in self.named if os.path.exists(other)}
        return live_name(os.path.abspath(path)) in known | present

    def _wait_for_archive(self, reading: Reading, error: Exception) -> None:
        """It may still be being compressed. If it has not changed by the next run, it is damaged."""
        self.unreadable.append(reading.seal)
        if self.stored and reading.seal in self.stored.unreadable:
            notice = f"{error}; its unread lines are not counted."
            self.notices.append(storable(notice))
            self.unreadable.append(f"{reading.seal} reported")
            if f"{reading.seal} reported" not in self.stored.unreadable:
                log.error("%s", notice)
        else:
            self._notice(f"{reading.path} is cut short or still being written; the next run will try it again.")

    def _require_a_log(self, readings: list[Reading]) -> None:
        sources = [*(self.stored.sources if self.stored else []), *(r.source for r in readings if r.source)]
        bad_lines = [line for reading in readings if reading.events for line in reading.bad_lines]
        has_empty_log = any(reading.error is None and not reading.bad_lines for reading in readings)
        only_strays = not any(self._is_named(reading) for reading in readings if reading.bad_lines)
        if any(source.first_time for source in sources) or (has_empty_log and only_strays):
            return
        if not bad_lines:
            if errors := [reading.error for reading in readings if isinstance(reading.error, NotText)]:
                raise errors[0]
            return
        expected = (
            f"a line such as {_EXAMPLE}, or W3C, CloudFront, ALB or JSON; give any other format with --log-format"
            if self.options.log_format == "auto"
            else f"--log-format {self.options.log_format}"
        )
        line = bad_lines[0]
        raise DataError(f"no line could be parsed; {line.file}:{line.number}{self._quoted(line)}; expected {expected}")

    def _counts(self, reading: Reading) -> bool:
        if not _is_foreign(reading):
            return True
        if not self._is_named(reading):
            self._notice(f"{reading.path} is not an access log in a known format; skipped.")
        else:
            self._notice(f"No line of {reading.path} could be parsed; see --log-format.", logging.ERROR)
            if not self.appending:
                return True
        # No position is kept, so that nothing is lost if a later run can read it.
        self.skipped += [reading.source] if reading.source else []
        return False

    def _quoted(self, line: BadLine) -> str:
        # Messages reach cron mail and the journal, and under --pseudonymize no address may.
        text = printable(line.text.strip().decode(errors="backslashreplace"))
        return "" if self.options.key else f": {text[:160]}{'...' * (len(text) > 160)}"

    def _notice(self, notice: str, level: int = logging.WARNING) -> None:
        self.notices.append(storable(notice))
        if not (self.stored and self.notices[-1] in self.stored.notices):
            log.log(level, "%s", notice)


def _is_foreign(reading: Reading) -> bool:
    """Whether the file has lines, and not one of them has ever parsed."""
    return bool(reading.bad_lines and reading.source and not reading.source.first_time)


def _not_text(reading: Reading) -> NotText | None:
    sample = b"".join(line.text for line in reading.bad_lines)
    alternate_nuls = max(sample[0::2].count(0), sample[1::2].count(0))
    if 16 < len(sample) < 3 * alternate_nuls and not _controls(sample):
        return NotText(f"{reading.path} is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`")
    if _controls(sample) + sample.count(0) > len(sample) // 50:
        what = "a zip or .npz file" if sample.startswith(b"PK\x03\x04") else "a binary file"
        return NotText(f"{reading.path} is {what}, not a text log")
    return None


def _controls(sample: bytes) -> int:
    return sum(0 < byte < 32 and byte not in b"\t\r\x1b" for byte in sample)
