"""The .npz files: typed records, checks and safe writes."""
