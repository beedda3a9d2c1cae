"""Metrics and reports, for any search function."""
