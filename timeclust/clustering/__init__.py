"""Counts to clusters and states."""
