"""Why a line is not a view, and the record of that which is kept line by line."""

import numpy as np

from timeclust.store.record import Bytes, Int64

# In the order in which they apply.
REASONS = (
    "blank lines and headers",
    "too long",
    "malformed",
    "outside --sample",
    "declared robots",
    "other methods",
    "other statuses",
    "static assets",
    "robots.txt",
    "not a path",
    "asked for by a page",
)
BLANK_LINE, LONG_LINE, MALFORMED_LINE, OUTSIDE, ROBOT, METHOD, STATUS = range(7)
ASSET, ROBOTS_TXT, NOT_A_PATH, EMBEDDED = range(7, len(REASONS))
# A record has a byte for each line: its place in REASONS, or VIEW. But so that its memory follows the sample,
# a run of n lines that are outside that is the one byte VIEW + n.
VIEW = len(REASONS)
LONGEST_RUN = 255 - VIEW


def lines_by_reason(record: Bytes) -> Int64:
    """How many lines have each of REASONS, and last how many are views."""
    counts = np.bincount(record, minlength=256)
    counts[OUTSIDE] = counts[VIEW + 1 :] @ np.arange(1, LONGEST_RUN + 1)
    return counts[: VIEW + 1]
