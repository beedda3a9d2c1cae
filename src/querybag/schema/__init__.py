"""Errors, settings and result types."""
