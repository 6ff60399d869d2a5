"""Tables of views, which are rewritten as lines that the scanner reads."""
