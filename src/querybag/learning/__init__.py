"""Feedback to a model: fit it, choose among the options, and report on what was held out."""
