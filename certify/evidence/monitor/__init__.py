"""Sequential tests on production rows: of a model's limits, and of candidates against it."""
