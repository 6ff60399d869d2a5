"""Views to counts.

summarize.py is the stage. It has `people/` choose the views, page_names.py name their pages, and periods.py put them in
frames and windows. Then counting.py makes the counts, and visits.py the table of visits.
"""
