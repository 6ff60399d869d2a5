"""The first paper's synthetic data (Petridou et al., section V-A)."""

from typing import Any

import numpy as np

from timeclust.experiments.options import PaperOptions
from timeclust.runtime.option_values import as_stored
from timeclust.store.record import Floats, Int64, Strings
from timeclust.store.summary import Counts, Halves, Origin, Step, Summary


def paper_model(options: PaperOptions) -> tuple[Summary, dict[str, list[Any]]]:
    """A summary with k/2 page profiles, each split in two by time, and each user's true cluster."""
    rng = np.random.default_rng(options.seed)
    k = options.k
    shares = rng.uniform(0.75, 1.25, k // 2).repeat(2)
    label = rng.choice(k, options.users, p=shares / shares.sum())
    label[:k] = np.arange(k)
    means = rng.integers(0, 100, (k // 2, options.pages))
    by_page = np.rint(rng.normal(means[label // 2], options.sigma)).clip(0).astype(np.int64)
    by_page[:, 0] += by_page.sum(axis=1) == 0
    views = rng.multinomial(by_page, _frame_shares(k, options.frames, rng)[label][:, None, :])
    return _summary(views, options), {"user": _names("user", options.users), "cluster": (label + 1).tolist()}


def _frame_shares(k: int, n_frames: int, rng: np.random.Generator) -> Floats:
    """Each cluster's share of views in each frame.

    The paper says only that times are normal. Here one half of a profile comes early, and the other late.
    """
    centres = (rng.uniform(0.1, 0.4, k) + 0.5 * (np.arange(k) % 2)) * n_frames
    density = np.exp(-0.5 * ((np.arange(n_frames) + 0.5 - centres[:, None]) / (0.1 * n_frames)) ** 2)
    return density / density.sum(axis=1, keepdims=True)


def _summary(views: Int64, options: PaperOptions) -> Summary:
    user, page, frame = (ids.astype(np.int32) for ids in np.nonzero(views))
    total = int(views.sum())
    return Summary(
        origin=Origin(as_stored(options), ["the first paper's model"], total, 0, total),
        options={"frame": f"parts:{options.frames}", "window": "none"},
        funnel=[Step("users", "users", 0, options.users, total)],
        notices=[],
        period=[],
        window_length="none",
        windows=["all"],
        frames=_names("part ", options.frames),
        habit=None,
        users=Strings.of(_names("user", options.users)),
        pages=Strings.of(_names("/page", options.pages)),
        counts=Counts.without_visits(user, page, np.zeros_like(user), frame, views[user, page, frame].astype(np.int32)),
        halves=Halves.zeros(0),
    )


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number:0{len(str(count))}}" for number in range(1, count + 1)]
