"""The stages of gpu_check.py. Each has a `run` that takes a `Setup` and yields records."""
