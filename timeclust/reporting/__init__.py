"""One findings object, and the text, JSON and HTML drawn from it.

contents.py   The table of sections. Start here.
inputs.py     What a section can read.
findings.py   What the sections found, which is also the JSON.
sections/     For each section, the code that finds its figures and writes its text.
templates/    For each section, its HTML. parts.html has the pieces that they share, as text.py has for text.
"""
