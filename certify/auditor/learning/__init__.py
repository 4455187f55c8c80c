"""Strategies that learn from judged cases which unlabelled ones are likely to be errors."""
