"""Evidence to weighted bags; their statistics; splits."""
