"""What changed in the last whole period, against the periods before it."""
