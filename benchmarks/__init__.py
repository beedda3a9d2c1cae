"""Relevance and speed of querybag beside its peers: `python -m benchmarks DATA`."""
