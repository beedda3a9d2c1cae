"""What an index has learned, for other systems."""
