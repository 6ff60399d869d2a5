"""The commands, each a thin layer over a stage. This is the only place that knows click."""
