"""JSON logs that give a request an entry for each line that its handler printed, as Vercel's do."""

import re

from timeclust.logs.scanner.scan import BLANK, Batch

# A request's entries are close together, so only this many requests are remembered.
_REMEMBERED = 100_000


class RepeatedEntries:
    def __init__(self, text_before: bytes) -> None:
        """`text_before` is the end of what an earlier run read of the log."""
        self.text_before = text_before
        self.seen: dict[tuple[bytes, bytes, int], None] = {}

    def mark(self, lines: list[bytes], batch: Batch, key: str) -> None:
        """Count as blank each entry with the id, URL and status of an earlier one."""
        request_id = re.compile(rb'"%b": ?"([^"]{2,})"' % re.escape(key.encode()))
        read_before = set(request_id.findall(self.text_before))
        urls = batch.targets.raw()
        rows = batch.rows
        for place, (outcome, url, status) in enumerate(rows[["outcome", "target", "status"]].tolist()):
            if outcome >= 0 and (found := request_id.search(lines[place])):
                request = found[1], urls[url], status
                if request in self.seen or found[1] in read_before:
                    rows["outcome"][place] = BLANK
                self.seen[request] = None
        self.seen = dict.fromkeys(list(self.seen)[-_REMEMBERED:])
