"""Measure any search function, and read a log."""
