"""The searchable catalog and its lanes."""
