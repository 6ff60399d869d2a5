"""Counts to clusters and states.

    cluster.py             The stage itself: start here.
    methods.py             One interface to all the algorithms.
    mixture/em.py          The default model, with its E step and M step.
    kmeans/objectives.py   The first paper's objective, and its three algorithms.
    kmeans/reassign.py     The first paper's reassignment step.
    place.py               Putting users in groups that are known.
    states.py              Groups within each window, as in the second paper.
    carry_over.py          Keeping an earlier run's groups and ids.
    evaluate.py            Whether the clusters are more than chance.

A *row* is a user, or a user in one window. A *feature* is a page, a frame or a pair of the two. An *aspect* is one
table of features: pages or time. A *group* is a cluster or a state. Its *label* counts from 0 within one fit, and its
*id*, which users see, counts from 1 and outlasts a run.
"""
