"""The options that say where work is done, and change no result."""

from dataclasses import dataclass

from timeclust.runtime.declaration import Options, option


@dataclass
class WorkOptions(Options):
    scheduler: str | None = option(None, "Run on the Dask cluster at this address.", "ADDRESS", stored=False)
    jobs: int | None = option(None, "Threads to use.", "N", shown_default="all CPUs", stored=False)
