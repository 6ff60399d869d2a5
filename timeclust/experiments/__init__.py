"""Synthetic data, sweeps and pictures."""
