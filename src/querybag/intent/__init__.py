"""What is read off a query's bag: specificity, categories, entities, equivalents, a hint, suggestions."""
