"""Recommendations, prefetching, caching and restructuring, with their backtests."""
