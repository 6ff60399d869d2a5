"""Counts to a model: `fit/` solves for a given k, `choose/` picks k and α, and `place` puts users in its groups."""
