"""Watches a deployed model's limits on production rows, and tests challengers against it."""
