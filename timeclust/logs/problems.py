"""What went wrong with each file, or with the log as a whole, and whether that is a notice, a wait or an error."""

import logging
import os
import re

import numpy as np

from timeclust.errors import DataError
from timeclust.logs import reasons as why
from timeclust.logs.inputs import Input, live_name
from timeclust.logs.options import ParseOptions
from timeclust.logs.reader import MOST_EXAMPLES, BadLine
from timeclust.logs.reasons import MALFORMED_LINE, lines_by_reason
from timeclust.logs.resume import FileResult
from timeclust.logs.stream import NotText, Unreadable
from timeclust.runtime.messages import base_name, log, printable, storable
from timeclust.runtime.table_reader import is_table
from timeclust.store.events import FROM_TABLE, MASKED_ADDRESS, PRIVATE_ADDRESS, UNTRUSTED_PROXY, Events, Source
from timeclust.store.hourly import LINES, ROBOTS

_EXAMPLE = '192.0.2.1 - - [12/Mar/2025:10:00:01 +0000] "GET /about HTTP/1.1" 200 512'
_REMEDY = "Give the server's format with --log-format, or name the keys of JSON with --columns"
_HEADER = re.compile(rb"\{.*|(?:[^,;\t:/]*[,;\t]){2,}[^:/]*")

NEARLY_ALL = 0.8
FEWEST_VIEWS = 20
SAMPLED_VIEWS = 200_000
# An intranet's users all have private addresses too, but there are more of them than of proxies.
MOST_PROXIES = 20


class Problems:
    def __init__(self, inputs: list[Input], options: ParseOptions, stored: Events | None, appending: bool) -> None:
        self.named = {os.path.abspath(each.path) for each in inputs if each.named}
        # A file in the place of a log that was read before is expected to be one too.
        self.known = {os.path.abspath(source.name) for source in (stored.sources if stored else [])}
        self.options = options
        self.stored = stored
        self.appending = appending
        self.notices: list[str] = []
        self.unreadable: list[str] = []
        self.skipped: list[Source] = []

    def accept(self, results: list[FileResult]) -> list[FileResult]:
        """The results whose new events count."""
        for result in results:
            if result.error is None and _is_foreign(result) and (problem := _not_text(result)):
                result.error = problem
                result.events = None
                self.skipped += [result.source] if result.source else []
            if result.error is not None:
                self._handle_error(result, result.error)
            elif result.copy_of and not self.appending:
                same = "was given twice" if result.copy_of == result.path else f"repeats {result.copy_of}"
                self.notice(f"{result.path} {same}; those lines were read once.", result.path, result.copy_of)
        self._require_a_log(results)
        accepted = [result for result in results if result.events and self._counts(result)]
        for line in [line for result in accepted for line in result.bad_lines][:MOST_EXAMPLES]:
            log.warning("%s:%d: malformed line%s", line.file, line.number, self._quoted(line))
        return accepted

    def notice(self, notice: str, *paths: str, level: int = logging.WARNING) -> None:
        """Say it once, and keep it for the report, which gives the `paths` in it by their base names."""
        self.notices.append(_for_report(notice, *paths))
        if not (self.stored and self.notices[-1] in self.stored.notices):
            log.log(level, "%s", notice)

    def report_stalled(self, results: list[FileResult]) -> None:
        remedy = "Mend the file or give its --log-format, and those lines will be counted."
        for result in results:
            if result.stopped_parsing:
                lines = lines_by_reason(result.reasons)
                counts = f"{lines[MALFORMED_LINE]:,} of {lines.sum():,} new lines are malformed"
                log.error("%s has stopped parsing: %s. %s", result.path, counts, remedy)
            if result.source and result.source.stalled:
                self.notices.append(_for_report(f"Lines of {result.path} stopped parsing. {remedy}", result.path))

    def _is_named(self, result: FileResult) -> bool:
        return os.path.abspath(result.path) in self.named

    def _handle_error(self, result: FileResult, error: Exception) -> None:
        if isinstance(error, NotText) and not self._is_named(result):
            self.notice(f"{error}; skipped.", result.path)
        elif isinstance(error, OSError) and not self._is_named(result) and _is_dead_end(result.path):
            self.notice(f"{result.path} is a broken link or a folder that cannot be listed; skipped.", result.path)
        elif self.appending and isinstance(error, Unreadable):
            self._wait_for_archive(result, error)
        elif self.appending and self._was_rotated_away(result.path, error):
            log.warning("%s is being rotated; the next run will read it", result.path)
        elif isinstance(error, OSError):
            raise DataError(f"{result.path}: {error.strerror or 'cannot be opened'}") from error
        else:
            raise error

    def _was_rotated_away(self, path: str, error: Exception) -> bool:
        """Whether the file went between the shell's listing and our opening it, as against a mistyped name."""
        if not isinstance(error, FileNotFoundError):
            return isinstance(error, InterruptedError)
        return live_name(os.path.abspath(path)) in map(live_name, [*self.known, *filter(os.path.exists, self.named)])

    def _wait_for_archive(self, result: FileResult, error: Exception) -> None:
        """Note an archive that is cut short. If it has not changed by the next run, report it as damaged."""
        self.unreadable.append(result.seal)
        if self.stored and result.seal in self.stored.unreadable:
            notice = f"{error}; its unread lines are not counted."
            self.notices.append(_for_report(notice, result.path))
            self.unreadable.append(f"{result.seal} reported")
            if f"{result.seal} reported" not in self.stored.unreadable:
                log.error("%s", notice)
        else:
            notice = f"{result.path} is cut short or still being written; the next run will try it again."
            self.notice(notice, result.path)

    def _require_a_log(self, results: list[FileResult]) -> None:
        sources = [*(self.stored.sources if self.stored else []), *(r.source for r in results if r.source)]
        bad_lines = [line for result in results if result.events for line in result.bad_lines]
        has_empty_log = any(result.error is None and not result.bad_lines for result in results)
        only_strays = not any(self._is_named(result) for result in results if result.bad_lines)
        if any(source.first_time for source in sources) or (has_empty_log and only_strays):
            return
        if not bad_lines:
            if errors := [result.error for result in results if isinstance(result.error, NotText)]:
                raise errors[0]
            return
        expected = (
            f"a line such as {_EXAMPLE}, or another known format; give any other with --log-format"
            if self.options.log_format == "auto"
            else f"--log-format {self.options.log_format}"
        )
        line = bad_lines[0]
        if problem := next((each.problem for each in results if line in each.bad_lines), ""):
            where = f"{line.file}:{line.number}{self._quoted(line)}"
            raise DataError(f"no line could be parsed; {where}; {problem}. {_REMEDY}")
        if is_table(line.file) or _HEADER.fullmatch(line.text.strip()):
            expected += ". If it is a table, name its columns, as in --columns user=visitor_id,time=timestamp,page=url"
        raise DataError(f"no line could be parsed; {line.file}:{line.number}{self._quoted(line)}; expected {expected}")

    def _counts(self, result: FileResult) -> bool:
        if not _is_foreign(result):
            return True
        if not self._is_named(result) and os.path.abspath(result.path) not in self.known:
            self.notice(f"{result.path} is not an access log in a known format; skipped.", result.path)
        else:
            cause = f": {result.problem}. {_REMEDY}." if result.problem else "; see --log-format."
            notice = f"No line of {result.path} could be parsed{cause}"
            self.notice(notice, result.path, level=logging.ERROR)
            if not self.appending:
                return True
        # No position is kept, so that nothing is lost if a later run can read it.
        self.skipped += [result.source] if result.source else []
        return False

    def _quoted(self, line: BadLine) -> str:
        # Messages reach cron mail and the journal, and under --pseudonymize no address may.
        text = printable(line.text.strip().decode(errors="backslashreplace"))
        return "" if self.options.key else f": {text[:160]}{'...' * (len(text) > 160)}"


def _for_report(notice: str, *paths: str) -> str:
    for path in sorted(filter(None, paths), key=len, reverse=True):
        notice = notice.replace(path, base_name(path))
    return storable(notice)


def _is_dead_end(path: str) -> bool:
    return os.path.isdir(path) or (os.path.islink(path) and not os.path.exists(path))


def _is_foreign(result: FileResult) -> bool:
    """Whether the file has lines, and not one of them has ever parsed."""
    return bool(result.bad_lines and result.source and not result.source.first_time)


def _not_text(result: FileResult) -> NotText | None:
    sample = b"".join(line.text for line in result.bad_lines)
    alternate_nuls = max(sample[0::2].count(0), sample[1::2].count(0))
    if 16 < len(sample) < 3 * alternate_nuls and not _controls(sample):
        return NotText(f"{result.path} is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`")
    if _controls(sample) + sample.count(0) > len(sample) // 50:
        return NotText(f"{result.path} is a binary file, not a text log")
    return None


def _controls(sample: bytes) -> int:
    return sum(0 < byte < 32 and byte not in b"\t\r\x1b" for byte in sample)


def coverage_notices(events: Events) -> list[str]:
    if notice := _about_sample(events):
        return [notice]
    if len(events.views) < FEWEST_VIEWS:
        return []
    # Shares this large show in any sample.
    step = 1 + len(events.views) // SAMPLED_VIEWS
    events = events.replace(views=events.views.take(slice(None, None, step)))
    return [notice for notice in (_about_users(events), _about_pages(events)) if notice]


def _about_sample(events: Events) -> str:
    """A proxy that falls outside the sample shows only by the lines that the sample lacks."""
    hours = events.hourly.rows
    fraction = events.options["sample"]
    if not fraction or not len(hours):
        return ""
    dropped = {reason: events.dropped.get(name, 0) for reason, name in enumerate(why.REASONS)}
    n_requests = events.lines - dropped[why.BLANK_LINE] - dropped[why.LONG_LINE] - dropped[why.MALFORMED_LINE]
    # One crawler often makes most lines, and that does the sample no harm.
    n_all = n_requests * (1 - hours.lines[hours.kind == ROBOTS].sum() / hours.lines[hours.kind == LINES].sum())
    n_sampled = n_requests - dropped[why.OUTSIDE] - dropped[why.ROBOT]
    if n_all < FEWEST_VIEWS or n_sampled >= (1 - NEARLY_ALL) * fraction * n_all:
        return ""
    return (
        "The sample has far less than its share of the lines, so it is too small or a few addresses, such as a "
        "proxy's, make most of them. Try part of the log without --sample."
    )


def _about_users(events: Events) -> str:
    shares = np.bincount(events.views.user, minlength=len(events.users)) / len(events.views)

    def shares_with(sign: int) -> np.ndarray:
        has_sign = np.zeros(len(shares), bool)
        has_sign[events.evidence.user[events.evidence.signs & sign != 0]] = True
        return shares[has_sign]

    if (share := shares_with(UNTRUSTED_PROXY).sum()) >= NEARLY_ALL:
        return (
            f"{share:.0%} of views came through a proxy with a public address, which is counted as the user. "
            "Name its networks with --trusted-proxy to use the forwarded addresses."
        )
    if shares_with(FROM_TABLE).sum() >= NEARLY_ALL:
        return ""
    private = np.sort(shares_with(PRIVATE_ADDRESS))[-MOST_PROXIES:].sum()
    if private >= NEARLY_ALL or shares.max() >= NEARLY_ALL:
        origin = "one address" if shares.max() >= NEARLY_ALL else "a few private addresses"
        return (
            f"{max(private, shares.max()):.0%} of views came from {origin}, probably a proxy. Log X-Forwarded-For "
            "and give --log-format and --trusted-proxy, or tell users apart with --user-by."
        )
    if (share := shares_with(MASKED_ADDRESS).sum()) >= NEARLY_ALL and events.options["user_by"] == "address":
        return (
            f"{share:.0%} of views have masked addresses, so one user may be many people. "
            "--user-by address+agent tells more of them apart."
        )
    return ""


def _about_pages(events: Events) -> str:
    views = events.views
    by_query = np.bincount(views.page[views.query > 0], minlength=1).max() / len(views)
    share = np.bincount(views.page).max() / len(views)
    if share < NEARLY_ALL or by_query < share / 2:
        return ""
    return (
        f"{share:.0%} of views are of one page, mostly with a query, so the site probably routes by query. "
        "Name the parameters that choose the page with --keep-query."
    )
