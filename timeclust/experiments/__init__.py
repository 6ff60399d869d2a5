"""Synthetic data and sweeps."""
