"""Which visits reached the operator's goals and, where none is given, which forms could be one."""

import itertools
import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from timeclust.errors import OptionError
from timeclust.people.endpoints import is_login
from timeclust.people.filters import page_matcher, page_pattern
from timeclust.people.funnel import Funnel
from timeclust.people.public import Publicity
from timeclust.people.urls import paths_of, patterns_of, sites_of, without_last_slashes, without_queries, without_www
from timeclust.runtime.messages import counted
from timeclust.runtime.sorting import user_and_time
from timeclust.store.events import GET, MACHINE_QUERY, POST, VISIT_GAP, Errors, Events
from timeclust.store.record import Bytes, Int32, Int64, Strings, Table, distinct_rows, run_starts
from timeclust.store.strings import locate, numbered, taken
from timeclust.store.summary import GoalSteps, Hint, Progress, Reached, Visits
from timeclust.summary.options import GoalRule, GoalStep
from timeclust.summary.page_names import Naming

# How a request could reach a goal: as a page that was read, or a form that was answered with a page or without one.
READ, ANSWERED, REDIRECTED = range(3)
# A form that took over half an hour to fill in belongs to the visit that its redirect begins, within this time.
REDIRECT_SECONDS = 60
MOST_CANDIDATES = 3
FEWEST_SENDERS = 3
_PLACEHOLDER = re.compile(r":(?:id|ip|email|login)\b")
_INDEX = re.compile(r"(?<=/)index\.(?:html?|php)$")


class Requests(Table):
    """The views and posts that may reach a goal."""

    user: Int32
    time: Int64
    page: Int32
    how: Bytes


class StepPages(NamedTuple):
    """A step, and which of the events' pages and errors' URLs it matches."""

    step: GoalStep
    pages: NDArray[np.bool_]
    error_urls: NDArray[np.bool_]

    def hits(self, requests: Requests) -> NDArray[np.bool_]:
        """Marks the requests that take this step."""
        return self.pages[requests.page] & ((requests.how != READ) == self.step.posted)

    def failures(self, errors: Errors) -> Errors:
        """The errors that kept users from taking this step."""
        method = POST if self.step.posted else GET
        return errors.take(self.error_urls[errors.url] & (errors.method == method) & (errors.is_asset == 0))


class GoalPages(NamedTuple):
    """A rule's goal, and the pages of its steps."""

    name: str
    steps: list[StepPages]
    n_unknown: int  # As in `GoalSteps`.


def goal_pages(rules: Sequence[GoalRule], funnel: Funnel, errors: Errors) -> list[GoalPages]:
    """The pages that each rule's steps match, and the URLs among those of people's `errors`."""
    lacks_forms = bool(len(funnel.from_table) and funnel.from_table.all())
    wanted = []
    for rule in rules:
        steps = [_step_pages(rule.name, step, funnel, errors) for step in rule.steps]
        from_a_form_on = list(itertools.dropwhile(lambda step: not step.posted, rule.steps))
        wanted.append(GoalPages(rule.name, steps, len(from_a_form_on) if lacks_forms else 0))
    return wanted


def _step_pages(goal: str, step: GoalStep, funnel: Funnel, errors: Errors) -> StepPages:
    """Only a POST can match an endpoint or an embedded URL."""
    pages = pages_matching(step, funnel.events.pages)
    if step.is_event and len(pages) and not funnel.from_table.any():
        raise OptionError(
            f"--goal must have a page pattern, such as {goal}=/thanks*, since a log has paths and no "
            f"names of events; got {step.pattern!r}"
        )
    met = np.unique(errors.url)
    error_urls = np.zeros(len(funnel.events.error_urls), bool)
    error_urls[met] = pages_matching(step, taken(funnel.events.error_urls, met))
    return StepPages(step, pages if step.posted else pages & funnel.is_page, error_urls)


def pages_matching(step: GoalStep, pages: Strings) -> NDArray[np.bool_]:
    """Marks the pages that the step's pattern matches."""
    matches = page_matcher(_INDEX.sub("", step.pattern))
    is_match = np.fromiter((any(map(matches, of_page)) for of_page in _spellings(pages)), bool)
    # An event's name may hold what a pattern takes for wildcards, as in "[Shop] Paid".
    return is_match | (locate(paths_of(pages), Strings.of([step.pattern])) >= 0)


def _spellings(pages: Strings) -> list[set[str]]:
    """Each page as it is, and without its query both with a last slash and without."""
    pairs = zip(pages, without_last_slashes(without_queries(pages)), strict=True)
    return [{page, bare, bare.removesuffix("/") + "/"} for page, bare in pairs]


def requests_for(wanted: Sequence[GoalPages], funnel: Funnel) -> Requests:
    """Accepted posts, and views of the pages that are wanted, even where those pages are not counted.

    With no goal, they are the forms that people sent, of which one could be a goal.
    """
    views = funnel.views
    posts = funnel.events.posts
    is_read = np.zeros(len(funnel.is_page), bool)
    for rule in wanted:
        for step, pages, _ in rule.steps:
            if not step.posted:
                is_read |= pages
    posts = posts.take(funnel.on_site[posts.page])
    parts = [Requests(posts.user, posts.time, posts.page, np.full(len(posts), REDIRECTED, np.uint8))]
    # WordPress's endpoints share the home page's path.
    is_plain = views.query != MACHINE_QUERY
    is_post = views.method == POST
    kinds = {ANSWERED: is_post if wanted else is_post & is_plain}
    if is_read.any():
        kinds[READ] = is_read[views.page] & is_plain
    for how, flags in kinds.items():
        rows = np.flatnonzero(flags & funnel.may_reach_goal)
        parts.append(Requests(views.user[rows], views.time[rows], views.page[rows], np.full(len(rows), how, np.uint8)))
    requests = Requests.concatenate(parts)
    return requests if wanted else requests.take((funnel.is_form & ~funnel.is_endpoint)[requests.page])


def visit_of(requests: Requests, visits: Visits) -> Int64:
    """The visit that each request falls in or just after, or -1. A request's user may be -1 too."""
    if not (len(visits) and len(requests)):
        return np.full(len(requests), -1)
    starts = user_and_time(visits.user, visits.start)
    times = user_and_time(requests.user, requests.time)
    after = np.searchsorted(starts, times, side="right")
    before = np.maximum(after - 1, 0)
    following = np.minimum(after, len(visits) - 1)
    within = (after > 0) & (times <= starts[before] + visits.seconds[before] + VISIT_GAP)
    leads = (after < len(visits)) & (starts[following] - times <= REDIRECT_SECONDS)
    return np.where(within, before, np.where(leads, following, -1))


def reach(
    wanted: Sequence[GoalPages], requests: Requests, visit: Int64, errors: Errors
) -> tuple[list[str], Reached, list[str]]:
    """The goals' names, the visits that reached them, and notices. Rules with one name are one goal."""
    names = list[str]()
    parts = []
    notices = []
    for name in dict.fromkeys(rule.name for rule in wanted):
        rules = [rule for rule in wanted if rule.name == name]
        ends = [rule.steps[-1] for rule in rules if not (rule.n_unknown and rule.steps[-1].step.posted)]
        if not ends:
            notices.append(f'Who reached the goal "{name}" is not known, since a table of views holds no forms.')
            continue
        hits = np.logical_or.reduce([end.hits(requests) for end in ends])
        reached = np.unique(visit[hits]).astype(np.int32)
        parts.append(Reached(reached, np.full_like(reached, len(names))))
        names.append(name)
        notices += _notices(name, requests.take(hits), Errors.concatenate([end.failures(errors) for end in ends]))
    table = Reached.concatenate(parts)
    return names, table.take(np.argsort(table.visit, kind="stable")), notices


def progress_of(
    wanted: Sequence[GoalPages], requests: Requests, errors: Errors, n_users: int
) -> tuple[list[GoalSteps], Progress]:
    """Each rule's steps, and how many of them each user took in order, in one visit or in several."""
    # A form and the page that it redirects to often have the same second.
    requests = requests.take(np.lexsort((requests.how != REDIRECTED, requests.time, requests.user)))
    errors = errors.take(errors.user >= 0)
    parts = []
    for place, rule in enumerate(wanted):
        n_steps, last_row = _steps_taken(rule.steps, requests, n_users)
        has_failed = np.zeros(n_users, np.uint8)
        for n_before, step in enumerate(rule.steps[1:], 1):
            failures = step.failures(errors.take(n_steps[errors.user] == n_before))
            has_failed[failures.user[failures.time >= requests.time[last_row[failures.user]]]] = 1
        users = np.flatnonzero(n_steps).astype(np.int32)
        parts.append(Progress(np.full_like(users, place), users, n_steps[users], has_failed[users]))
    goal_steps = [GoalSteps(rule.name, [str(each.step) for each in rule.steps], rule.n_unknown) for rule in wanted]
    return goal_steps, Progress.concatenate(parts)


def _steps_taken(steps: Sequence[StepPages], requests: Requests, n_users: int) -> tuple[Int32, Int64]:
    """Each user's number of steps, and the request that took the last.

    Each step is taken by the user's first request for it after the one that took the step before.
    """
    n_steps = np.zeros(n_users, np.int32)
    last_row = np.full(n_users, -1)
    for n_before, step in enumerate(steps):
        rows = np.flatnonzero(step.hits(requests) & (n_steps[requests.user] == n_before))
        rows = rows[rows > last_row[requests.user[rows]]]
        rows = rows[run_starts(requests.user[rows])]
        last_row[requests.user[rows]] = rows
        n_steps[requests.user[rows]] += 1
    return n_steps, last_row


def _notices(name: str, hits: Requests, failures: Errors) -> list[str]:
    if not len(hits) and len(failures):
        status = np.bincount(failures.status).argmax()
        return [f'Nobody reached the goal "{name}": everyone who tried met an error, most often {status}.']
    if not len(hits):
        return [
            f'Nobody reached the goal "{name}": its pattern matches no page that people read, or after POST, no form '
            "that they sent. `timeclust export views` lists the pages."
        ]
    # A form that redirects when it succeeds answers 200 when it is shown again with an error.
    doubtful = np.isin(hits.page, hits.page[hits.how == REDIRECTED]) & (hits.how == ANSWERED)
    if not (n_doubtful := len(np.setdiff1d(hits.user[doubtful], hits.user[~doubtful]))):
        return []
    return [
        f'The goal "{name}" counts {counted(n_doubtful, "user")}, of {len(np.unique(hits.user)):,}, whose form was '
        "answered with a page where others were redirected. That is often the form again, with an error. To leave "
        "them out, make the page that follows the form the goal."
    ]


def candidates(events: Events, posts: Requests, publicity: Publicity, shown: Strings) -> list[Hint]:
    """A hint with the forms that most users sent, if they are public by their senders or as `shown` pages."""
    if not len(posts):
        return []
    used, place = np.unique(posts.page, return_inverse=True)
    spelt = without_last_slashes(without_www(taken(events.pages, used)))
    if len(numbered(sites_of(spelt))[1]) == 1:
        spelt = paths_of(spelt)
    patterns = Naming.of(patterns_of(spelt))
    # With a wildcard for each id and private part, a form can be given as a goal.
    forms = patterns.renamed(_PLACEHOLDER.sub("*", publicity.with_placeholders(name)) for name in patterns.names)
    form_of_post = forms.ids[place]
    names = forms.names
    n_users = np.bincount(distinct_rows(form_of_post, posts.user)[0], minlength=len(names))
    is_page = locate(names, without_last_slashes(shown)) >= 0
    is_public = publicity.widely_read(posts.user, form_of_post, len(names)) | (is_page & (n_users >= FEWEST_SENDERS))
    chosen = [form for form in np.argsort(-n_users, kind="stable") if is_public[form] and not is_login(names[form])]
    if not chosen:
        return []
    listed = ", ".join(
        f"POST {names[form]} ({counted(int(n_users[form]), 'user')})" for form in chosen[:MOST_CANDIDATES]
    )
    goal = f"sent=POST {page_pattern(names[chosen[0]])}"
    text = f"The forms that people sent most are {listed}. To see who sends one, add --goal {shlex.quote(goal)}."
    return [Hint.to_set(text, "goal", [goal])]
