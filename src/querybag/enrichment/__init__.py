"""Content understanding: missing and wrong values, duplicates, and bags of queries for unclicked documents."""
