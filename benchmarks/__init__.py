"""Ratios measured in one run. `python -m benchmarks.NAME --help` tells more."""
