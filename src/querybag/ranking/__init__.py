"""Features and the ranker."""
