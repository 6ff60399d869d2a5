"""One findings object, and the text, JSON and HTML drawn from it."""
