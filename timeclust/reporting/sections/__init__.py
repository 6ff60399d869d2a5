"""One module for each section of the report. `reporting/contents.py` lists them, and says what each defines."""
