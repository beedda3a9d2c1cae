"""Models as judges: cross-encoders, and language models behind an endpoint that the user names."""
