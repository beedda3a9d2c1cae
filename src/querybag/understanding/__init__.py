"""What a query means: its spelling, its vector and the bags that it resembles."""
