"""Counts to clusters and states: `mixture/` and `kmeans/` fit groups, and `place` puts users in them."""
