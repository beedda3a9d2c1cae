"""Build and train."""
