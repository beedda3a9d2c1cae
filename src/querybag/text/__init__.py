"""Normalise and tokenise."""
