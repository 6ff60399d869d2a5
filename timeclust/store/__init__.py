"""The .npz files: typed records, checks and safe writes.

events.py, summary.py, clusters.py and advice.py declare what each stage writes, field by field. They are built from
record.py, and npz.py reads and writes them.
"""
