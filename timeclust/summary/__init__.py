"""Views to counts."""
