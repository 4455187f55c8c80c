"""A target bound to its table: outcomes, features, protected attributes and duplicates."""
