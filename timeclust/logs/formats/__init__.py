"""Log formats, each reduced to a field program for the scanner."""
