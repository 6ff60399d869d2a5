"""What changed: in the last whole period, over the whole log, and among the states.

`digest.py` puts the findings together. `detector.py` compares any two spans of days: `finder.py` picks the subjects
that moved, by the test in `regression.py`, and `fields.py` keeps out what a change in logging could feign. `news.py`
chooses the spans for a period, and `trends.py` those for the whole log. `incidents.py` has the gaps and spikes.
"""
