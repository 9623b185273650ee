"""Whole commands timed beside their peers: `python -m benchmarks --help`."""
