"""The findings of each section of the report."""
