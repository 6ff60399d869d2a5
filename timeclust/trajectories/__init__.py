"""The second paper's method: users are grouped by the edit distances between their trajectories.

A trajectory is a user's state in each window, and a group of users with like trajectories is a metacluster.

    metacluster.py       The stage. Start here.
    distance.py          How two trajectories are compared, and which of the next three files does it.
    edit_distance.py     The paper's edit distance (Levenshtein), in which every edit costs 1.
    optimal_matching.py  The same with a cost for each edit, which costs.py finds.
    run_matching.py      The same again, for long trajectories, which runs.py holds.
    sampling.py          The paper's vectors of distances, and the samples that stand for many users.
    algorithms.py        k-means on those vectors or k-medoids (medoids.py), and the choice of k.
    evaluate.py          Their stability and verdict, from refits on halves and how well those predict (prediction.py).
    names.py             Names for metaclusters.
    movement.py          What the report says of trajectories: flows, splits, merges and outliers.
    sequences.py         Reading a table of one's own trajectories; periods.py finds its columns.
"""
