"""The `assign` stage for clusters: places new users in a stored model's clusters and states, without refitting."""

import numpy as np

from timeclust.errors import TooLittleData
from timeclust.model.options import ClusterOptions
from timeclust.model.place import place
from timeclust.model.search import Search
from timeclust.model.states import StateRows
from timeclust.model.study import explained_by, method_for, silhouette_of
from timeclust.runtime.messages import log
from timeclust.store.clusters import Clusters, Groups, States
from timeclust.store.events import Events
from timeclust.store.summary import Summary
from timeclust.summary.alike import summarize_like


def assign(model: Clusters, events: Events, jobs: int = 1) -> Clusters:
    summary, unseen = summarize_like(events, model.summary)
    if not len(summary.users):
        raise TooLittleData(
            "there are no users to place: `timeclust summarize | timeclust report` shows where they went"
        )
    options = ClusterOptions(**model.options)
    groups, state_groups = (_in_frames(each, model.summary, summary) for each in (model.groups, model.state_groups))
    method, states = method_for(summary, options, jobs, model.alpha), States.zeros(0)
    labels, probability = place(groups, method.tables, jobs)
    if len(state_groups.ids):
        task = StateRows(summary, options, Search())
        states = task.rows.replace(state=state_groups.ids[place(state_groups, task.tables, jobs)[0]])
    notice = (
        f"These users were placed in the groups of an earlier fit on {model.chosen_for:,} users, and {unseen:.1%} of "
        "their views were of pages that the model has not seen."
    )
    log.info("%s", notice)
    return Clusters(
        parents=summary.ancestry() | {"model": model.digest},
        summary=summary,
        options=model.options,
        notices=[notice],
        alpha=model.alpha,
        k_scores=model.k_scores,
        chosen_for=model.chosen_for,
        initial_objective=model.final_objective,
        final_objective=model.final_objective,
        explained=explained_by(labels, method.measured),
        silhouette=silhouette_of(labels, method),
        trust=model.trust,
        labels=groups.ids[labels],
        initial_labels=groups.ids[labels],
        probability=probability,
        states=states,
        groups=groups,
        state_groups=state_groups,
    )


def _in_frames(groups: Groups, old: Summary, new: Summary) -> Groups:
    """`groups` with its weights moved from the old summary's frames to the new one's, by name.

    `--frame parts:N` cuts up a log's own period, so those frames match only if the periods do.
    """
    if not len(groups.ids):
        return groups
    comparable = not old.options["frame"].startswith("parts:") or old.period == new.period
    place_of = {name: place for place, name in enumerate(new.frames) if comparable}
    k, frame_of = len(groups.ids), np.array([place_of.get(name, -1) for name in old.frames], np.int32)
    if len(groups.of_frame):
        old_table, table = groups.of_frame.reshape(-1, k), np.zeros((len(new.frames) + 1, k))
        table[frame_of[: len(old_table)]] = old_table
        groups = groups.replace(of_frame=table[:-1].ravel())
    kept = frame_of[groups.pair_frame] >= 0
    return groups.replace(
        of_pair=groups.of_pair.reshape(-1, k)[kept].ravel(),
        pair_page=groups.pair_page[kept],
        pair_frame=frame_of[groups.pair_frame[kept]],
    )
