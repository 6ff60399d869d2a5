"""Where `run --fresh` keeps the events that its logs can no longer give back."""

import itertools
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from timeclust.logs.merge import merge_once
from timeclust.logs.options import ParseOptions
from timeclust.logs.retention import expire, retention_start
from timeclust.people.urls import without_queries
from timeclust.runtime import option_values
from timeclust.runtime.files import remove_drafts
from timeclust.runtime.messages import counted, log
from timeclust.store.events import Events
from timeclust.store.hashes import Codes, mixed, string_codes, unmatched
from timeclust.store.npz import load_as, save
from timeclust.store.record import Strings

# Under other values of these options, the same line is another user's.
_ABOUT_USERS = ("user_by", "trusted_proxy", "pseudonymize", "log_format")


class SetAside:
    """The set-aside folder. It has an events file for each set of parse options that the old events had."""

    def __init__(self, folder: Path, options: ParseOptions) -> None:
        self.folder = folder / "set-aside"
        self.options = options

    def add(self, old: Events, new: Events) -> None:
        """Keep `old` if it has a view that is neither in `new` nor already set aside."""
        old = self._as_required(old, new)
        kept = {path: load_as(Events, path) for path in self._files()}
        lost = np.ones(len(old.views), bool)
        for other in (new, *kept.values()):
            lost &= _lacking(old, other)
        if not lost.any():
            return
        names = itertools.chain(["events.npz"], (f"events-{number}.npz" for number in itertools.count(2)))
        paths = (self.folder / name for name in names)
        path = next(path for path in paths if path not in kept or _parsed_with(kept[path]) == _parsed_with(old))
        self.folder.mkdir(exist_ok=True)
        save(merge_once([kept[path], old])[0] if path in kept else old, path)
        n_lost = counted(int(lost.sum()), "stored view")
        log.error("these logs cannot give back %s, so the old events are set aside in %s", n_lost, path)

    def keep_up_with(self, current: Events) -> None:
        """Apply --retain and --pseudonymize here too."""
        remove_drafts(self.folder)
        for path in self._files() if self.options.retain or self.options.key else []:
            old = load_as(Events, path)
            new = self._as_required(old, current)
            if not len(new.views):
                path.unlink()
            elif (len(new.views), new.options) != (len(old.views), old.options):
                save(new, path)
        with suppress(OSError):
            self.folder.rmdir()

    def notices(self) -> list[str]:
        """A notice for the report about each file."""
        return [
            f"Older views, which the logs no longer held at a --fresh run, are set aside in {self.folder.name}/"
            f"{path.name}. They are not counted here."
            for path in self._files()
        ]

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob("events*.npz"))

    def _as_required(self, old: Events, current: Events) -> Events:
        """`old` under today's --retain and --pseudonymize."""
        options = self.options
        if options.retain:
            old = expire(old, retention_start(current, option_values.age("retain", options.retain)))
        if not options.key or old.options["pseudonymize"]:
            return old
        # An address could be guessed from a digest of its line that was taken without the key.
        blank = {"fingerprint": "", "marks": [], "end_mark": "", "waiting": "", "seals": []}
        return old.replace(
            options=old.options | {"pseudonymize": options.stored()["pseudonymize"]},
            sources=[replace(source, **blank) for source in old.sources],  # type: ignore[arg-type]
            unreadable=[],
            logins=old.logins.take(slice(0)),
            evidence=old.evidence.replace(network=0 * old.evidence.network, login=0 * old.evidence.login),
            users=Strings.of(map(options.pseudonym, old.users.raw())),
        )


def _parsed_with(events: Events) -> dict[str, object]:
    """The options that two sets of events must share to be merged."""
    return events.options | {"retain": None, "content_queries": events.content_queries}


def _lacking(old: Events, new: Events) -> np.ndarray:
    """Marks the views of `old` that `new` has no equal left for, whatever options each was parsed with."""
    by_user = all(old.options[name] == new.options[name] for name in _ABOUT_USERS)
    return unmatched(_codes(old, by_user), _codes(new, by_user))


def _codes(events: Events, by_user: bool) -> Codes:
    """A code for each view that --log-tz and --keep-query cannot change: of its clock as logged, and its path."""
    views = events.views
    paths = without_queries(events.pages)
    clock = views.time + 60 * views.offset.astype(np.int64)
    return mixed(clock, string_codes(paths)[views.page], string_codes(events.users)[views.user] * by_user)
