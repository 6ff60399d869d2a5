"""How often the digest cries wolf on steady sites, and how often it finds and names a planted change."""

import argparse
import sys
from pathlib import Path

import timeclust

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from changing_site import CHANGES, GOAL, Site
from helpers import events_of


def changes_on(site):
    """The digest's changes and trends. States would take most of the time, and add a thousandth to its risk."""
    summary = timeclust.summarize(events_of(site.lines, jobs=1), goal=GOAL, window="none")
    found = timeclust.digest(timeclust.cluster(summary, jobs=1))
    return found.changes + [trend for trend in found.trends if not trend.is_among(found.changes)]


def verdicts_on(site, change):
    """Whether each finding is the planted change. Incidents that were planted beside it are not counted."""
    told = [each for each in changes_on(site) if not (change == "lost day and growth" and each.start)]
    return [site.is_told(change, each) for each in told]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steady", type=int, default=100, help="steady sites")
    parser.add_argument("--trials", type=int, default=50, help="sites for each change")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--weeks", type=int, default=9)
    parser.add_argument("--visits", type=int, default=500, help="on a usual day")
    parser.add_argument("--unrest", type=float, default=0.07, help="each audience's own daily spread")
    options = parser.parse_args()

    def sites(change, count):
        shape = {"weeks": options.weeks, "visits": options.visits, "unrest": options.unrest}
        return (Site([options.seed, (None, *CHANGES).index(change), each], change, **shape) for each in range(count))

    alarms = sum(bool(changes_on(site)) for site in sites(None, options.steady))
    print(f"steady: {alarms} of {options.steady} digests report anything", flush=True)
    for change in CHANGES:
        verdicts = [verdicts_on(site, change) for site in sites(change, options.trials)]
        found, alone = sum(map(any, verdicts)), verdicts.count([True])
        print(f"{change}: {found} of {options.trials} found and named, {alone} with nothing else", flush=True)


if __name__ == "__main__":
    main()
