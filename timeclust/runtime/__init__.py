"""What every stage runs on: compiled kernels, workers and messages."""
