"""The whole pipeline in one folder, kept current run after run."""
