"""Who and what counts: the views that are people's, of pages, within what the operator asked for."""
