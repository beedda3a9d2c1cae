"""The small writes to a published index."""
